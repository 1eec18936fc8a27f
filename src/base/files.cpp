#include "base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/reads.hpp"

namespace jostle {
namespace {

void write_in_place(const fs::path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file.write(contents.data(), static_cast<std::streamsize>(contents.size()));
  file.close();
  if (!file) throw SystemError("{}: cannot write: {}", path.string(), std::strerror(errno));
}

fs::path temporary_beside(const fs::path& path) {
  // Hosts that share a file system, and containers, have processes of the same number.
  static const unsigned salt = std::random_device()();
  fs::path temporary =
      path.parent_path() / fmt::format(".{}.{}-{:x}.tmp", path.filename().string(), getpid(), salt);
  // A link that someone left under that name must not be written through.
  std::error_code absent;
  fs::remove_all(temporary, absent);
  return temporary;
}

}  // namespace

std::ifstream open_to_read(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error))
    throw InputError("{}: {}", path.string(), error ? error.message() : "not a regular file");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("{}: cannot read: {}", path.string(), std::strerror(errno));
  note_read(path);
  return file;
}

std::string read_file(const fs::path& path, std::uintmax_t limit) {
  std::ifstream file = open_to_read(path);
  const std::uintmax_t size = fs::file_size(path);
  if (size > limit) throw InputError("{}: its {} bytes exceed the limit of {}", path.string(), size, limit);
  std::string contents(size, '\0');
  if (!file.read(contents.data(), static_cast<std::streamsize>(size))) {
    throw InputError("{}: cannot read: {}", path.string(), std::strerror(errno));
  }
  return contents;
}

std::string fingerprint_of(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string chunk(1 << 20, '\0');
  std::uint64_t hash = 0;
  while (stream.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
    hash = Random(hash, stable_hash(std::string_view(chunk).substr(0, stream.gcount()))).bits();
  }
  return fmt::format("{:016x}", hash);
}

Files read_folder(const fs::path& path) {
  Files files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path, error)) {
    if (entry.is_regular_file(error)) files[entry.path().lexically_relative(path)] = read_file(entry.path());
  }
  return files;
}

void write_file(const fs::path& path, std::string_view contents) {
  const fs::path temporary = temporary_beside(path);
  write_in_place(temporary, contents);
  fs::rename(temporary, path);
}

void write_folder(const fs::path& path, const Files& files) {
  const fs::path temporary = temporary_beside(path);
  for (fs::path made; const auto& [name, contents] : files) {
    const fs::path file = temporary / name;
    if (file.parent_path() != made) fs::create_directories(made = file.parent_path());
    write_in_place(file, contents);
  }
  // A swap leaves no moment at which the folder is missing. Not every file system has it.
  if (renameat2(AT_FDCWD, temporary.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0) {
    fs::remove_all(temporary);
    return;
  }
  fs::remove_all(path);
  fs::rename(temporary, path);
}

void require_unused_folder(const fs::path& path) {
  std::error_code error;
  if (path.empty()) throw InputError("the output folder has an empty name");
  if (!fs::exists(fs::symlink_status(path, error))) return;
  if (!fs::is_directory(path, error)) throw InputError("{}: exists and is not a folder", path.string());
  if (!fs::is_empty(path, error)) {
    throw InputError("{}: the output folder holds something else; name a new or empty one", path.string());
  }
}

void write_output_files(const fs::path& path, const Files& files) {
  for (const auto& [name, contents] : files) {
    create_output_folder((path / name).parent_path());
    write_file(path / name, contents);
  }
}

void create_output_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw InputError("{}: cannot create the folder: {}", path.string(), error.message());
  if (access(path.c_str(), W_OK) != 0) throw InputError("{}: {}", path.string(), std::strerror(errno));
}

}  // namespace jostle

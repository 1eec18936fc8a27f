#include "graph/byte_stream.hpp"

#include <zip.h>
#include <zlib.h>

#include <cstring>

#include "base/errors.hpp"
#include "base/reads.hpp"

namespace jostle {
namespace {

class FileStream final : public ByteStream {
 public:
  explicit FileStream(const fs::path& path) : ByteStream(path), file_(nullptr, gzclose) {
    open_to_read(path);
    file_.reset(gzopen(path.c_str(), "rbe"));
    if (!file_) throw InputError("{}: {}", name(), std::strerror(errno));
    // Once zlib knows that a file is plain, it seeks in place of reading through.
    gzdirect(file_.get());
  }

  std::size_t read_some(std::int64_t offset, std::span<char> to) override {
    if (gztell(file_.get()) != offset && gzseek(file_.get(), offset, SEEK_SET) != offset) return 0;
    const std::size_t count = gzfread(to.data(), 1, to.size(), file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_DATA_ERROR) throw InputError("{}: the compressed data is damaged", name());
    return count;
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

Archive open_archive(const fs::path& path) {
  note_read(path);
  int status = 0;
  Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &status), zip_discard);
  if (archive) return archive;
  throw InputError("{}: {}", path.string(),
                   status == ZIP_ER_NOENT ? std::strerror(ENOENT) : "not an .npz file, or a truncated one");
}

class ZipStream final : public ByteStream {
 public:
  ZipStream(const fs::path& path, const std::string& member)
      : ByteStream(fmt::format("{}: {}", path.string(), member)),
        archive_(open_archive(path)),
        member_(member) {}

  std::size_t read_some(std::int64_t offset, std::span<char> to) override {
    if (!file_ || offset < position_) {
      file_.reset(zip_fopen(archive_.get(), member_.c_str(), 0));
      if (!file_) throw InputError("{}: {}", name(), zip_strerror(archive_.get()));
      position_ = 0;
    }
    if (offset > position_ && zip_file_is_seekable(file_.get()) == 1 &&
        zip_fseek(file_.get(), offset, SEEK_SET) == 0)
      position_ = offset;
    for (std::array<char, 1 << 16> skipped; position_ < offset;) {
      if (next(std::span(skipped).first(std::min(offset - position_, std::ssize(skipped)))) == 0) return 0;
    }
    return next(to);
  }

 private:
  std::size_t next(std::span<char> to) {
    const zip_int64_t count = zip_fread(file_.get(), to.data(), to.size());
    if (count < 0) throw InputError("{}: {}", name(), zip_file_strerror(file_.get()));
    position_ += count;
    return count;
  }

  Archive archive_;
  std::string member_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_{nullptr, zip_fclose};
  std::int64_t position_ = 0;
};

}  // namespace

void ByteStream::read(std::int64_t offset, std::span<char> to) {
  if (read_some(offset, to) != to.size()) throw InputError("{}: the file is truncated", name_);
}

std::string ByteStream::peek(std::int64_t offset, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(read_some(offset, bytes));
  return bytes;
}

std::unique_ptr<ByteStream> open_stream(const fs::path& path) { return std::make_unique<FileStream>(path); }

std::vector<std::string> list_zip(const fs::path& path) {
  const Archive archive = open_archive(path);
  std::vector<std::string> members;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive.get(), i, 0)) members.emplace_back(name);
  }
  return members;
}

std::unique_ptr<ByteStream> open_in_zip(const fs::path& path, const std::string& member) {
  return std::make_unique<ZipStream>(path, member);
}

}  // namespace jostle

#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <string_view>

namespace jostle {

namespace fs = std::filesystem;

/// The contents of a folder, by relative path.
using Files = std::map<std::string, std::string>;

inline constexpr std::uintmax_t max_file_bytes = (std::uintmax_t{1} << 31) - 1;  // protobuf's own limit

/// Throws InputError unless `path` is a readable regular file.
std::ifstream open_to_read(const fs::path& path);
/// The same if it has more than `limit` bytes.
std::string read_file(const fs::path& path, std::uintmax_t limit = max_file_bytes);

/// A hash of the file's contents.
std::string fingerprint_of(const fs::path& file);

/// Every file under `path`. Throws InputError.
Files read_folder(const fs::path& path);

/// Replaces the file, so that a reader sees the old contents or the new, never a part. Throws SystemError.
void write_file(const fs::path& path, std::string_view contents);

/// Writes the folder under a hidden name beside `path`, then renames it. Replaces what was there.
void write_folder(const fs::path& path, const Files& files);

/// Throws InputError unless `path` is absent or an empty folder, so that nothing of the user's is
/// overwritten.
void require_unused_folder(const fs::path& path);

/// Creates a folder that the user named, and its parents. Throws InputError.
void create_output_folder(const fs::path& path);
/// Writes them into such a folder.
void write_output_files(const fs::path& path, const Files& files);

/// Where Jostle keeps what it can recompute: $JOSTLE_CACHE, or `jostle` in the user's cache folder.
fs::path cache_folder();

}  // namespace jostle

#pragma once

#include "base/errors.hpp"
#include "base/files.hpp"
#include "model/data/image.hpp"

namespace jostle::model {

inline constexpr std::int64_t max_image_pixels = std::int64_t{1} << 26;

/// One image cannot be decoded. The message is the cause alone.
using CorruptImage = Error<struct CorruptImageTag>;

/// Whether the extension is one of JPEG's or PNG's, in any letter case.
bool has_image_extension(const fs::path& path);

/// Whether it is that of any image, also one that Jostle cannot read, such as WebP.
bool names_image(const fs::path& path);

/// Whether it is that of a camera's or an editor's own file, which is often kept beside a copy as JPEG or
/// PNG.
bool names_original(const fs::path& path);

enum class ImageKind : std::uint8_t { none, readable, unreadable };
/// By the extension, or else by the first bytes.
ImageKind image_kind_of(const fs::path& file);
/// Whether a file that is `readable` by its extension starts as an image of another format.
bool is_misnamed(const fs::path& file);

/// A JPEG or PNG file, turned as its EXIF data says. Its transparency is dropped, as Pillow and OpenCV drop
/// it. The contents decide the format. Throws CorruptImage, or InputError for an image of another format or
/// past `max_image_pixels`.
Image read_image(const fs::path& path);

/// `read_image` takes the file for one that `is_fitted`.
std::string encode_png(const Image& image);

}  // namespace jostle::model

#pragma once

#include "base/errors.hpp"
#include "base/files.hpp"
#include "model/data/image.hpp"

namespace jostle::model {

/// One image cannot be decoded. The message is the cause alone.
using CorruptImage = Error<struct CorruptImageTag>;

/// By the extension, in any letter case.
bool names_jpeg_or_png(const fs::path& path);
/// Those, and WebP, TIFF, BMP, GIF and Netpbm.
bool names_readable_image(const fs::path& path);
/// Any image, also one that Jostle cannot read, such as HEIC.
bool names_image(const fs::path& path);

/// A camera's or an editor's own file, which is often kept beside a copy as JPEG or
/// PNG.
bool names_original(const fs::path& path);

enum class ImageKind : std::uint8_t { none, readable, unreadable };
/// By the extension, or else by the contents.
ImageKind image_kind_of(const fs::path& file);

/// The first frame as Pillow decodes it, turned as its EXIF data says. Its transparency is dropped. The
/// contents decide the format. Throws CorruptImage, or InputError for an image that is too large or whose
/// values have no fixed range.
Image read_image(const fs::path& path);

/// `read_image` takes the file for one that `is_fitted`.
std::string encode_png(const Image& image);

}  // namespace jostle::model

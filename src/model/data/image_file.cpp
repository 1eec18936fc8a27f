#include "model/data/image_file.hpp"

#include <png.h>
#include <turbojpeg.h>

#include <fstream>

#include "base/text.hpp"

namespace jostle::model {
namespace {

using namespace std::string_view_literals;

constexpr std::uintmax_t max_image_bytes = 1 << 30;
/// A PNG chunk with its length and checksum, which follows the header in the files that Jostle writes.
constexpr std::string_view own_mark = "\0\0\0\x0ftEXtSoftware\0Jostle\xba\x5f\xe8\x8f"sv;
constexpr std::size_t png_header_bytes = 33;
/// So many at its start show the format of a file.
constexpr std::size_t telling_bytes = 512;

void check_size(const fs::path& path, std::int64_t width, std::int64_t height) {
  if (width * height <= max_image_pixels) return;
  throw InputError("{}: an image of {} by {} pixels is past the limit of {} pixels", path.string(), width,
                   height, max_image_pixels);
}

/// The unsigned number at `offset`, or 0 past the end.
std::size_t number_at(std::string_view bytes, std::size_t offset, int width, bool big_endian) {
  std::size_t number = 0;
  for (int i = 0; i < width && offset + width <= bytes.size(); ++i)
    number = number << 8 | static_cast<std::uint8_t>(bytes[offset + (big_endian ? i : width - 1 - i)]);
  return number;
}

/// The image turned upright by tag 274 of its EXIF data, which is laid out as a TIFF file.
Image upright(Image image, std::string_view exif) {
  const auto number = [&](std::size_t offset, int width) {
    return number_at(exif, offset, width, exif.starts_with("MM"));
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    const std::size_t orientation = number(entry + 8, 2);
    if (number(entry, 2) != 274 || orientation < 2 || orientation > 8) continue;
    at::Tensor values = orientation >= 5 ? view_of(image).transpose(0, 1) : view_of(image);
    if (contains(std::array<std::size_t, 4>{2, 3, 6, 7}, orientation)) values = values.flip(1);
    if (contains(std::array<std::size_t, 4>{3, 4, 7, 8}, orientation)) values = values.flip(0);
    return image_of(values);
  }
  return image;
}

/// What follows `name` in the first JPEG segment that has this `marker` and starts so.
std::string_view jpeg_segment(std::string_view bytes, std::size_t marker, std::string_view name) {
  constexpr std::size_t start_of_scan = 0xffda;
  for (std::size_t next = 2; next + 4 <= bytes.size() && number_at(bytes, next, 2, true) != start_of_scan;) {
    const std::size_t length = std::max<std::size_t>(number_at(bytes, next + 2, 2, true), 2);
    const std::string_view contents = bytes.substr(next + 4, length - 2);
    if (number_at(bytes, next, 2, true) == marker && contents.starts_with(name))
      return contents.substr(name.size());
    next += 2 + length;
  }
  return {};
}

/// Adobe's CMYK files hold how much light each ink lets through, and others how much ink there is.
Image from_inks(const Image& image, bool holds_light) {
  const auto light = [&](std::size_t i) { return holds_light ? image.values[i] : 255 - image.values[i]; };
  Image colours(image.height, image.width, 3);
  std::uint8_t* next = colours.values.data();
  for (std::size_t i = 0; i < image.values.size(); i += 4) {
    for (int ink = 0; ink < 3; ++ink) *next++ = (light(i + ink) * light(i + 3) + 127) / 255;
  }
  return colours;
}

Image decode_jpeg(const fs::path& path, std::string_view bytes) {
  const std::unique_ptr<void, void (*)(void*)> owner(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  void* decoder = owner.get();
  const auto check = [&](int status) {
    // Cameras leave stray bytes and odd markers that do no harm. Missing data does.
    const std::string_view message = tj3GetErrorStr(decoder);
    const bool harmless = tj3GetErrorCode(decoder) == TJERR_WARNING &&
                          (mentions(message, "extraneous bytes") || !mentions(message, "remature"));
    if (status != 0 && !harmless) throw CorruptImage("{}", message);
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  tj3Set(decoder, TJPARAM_SCANLIMIT, 500);
  check(tj3DecompressHeader(decoder, data, bytes.size()));
  const int width = tj3Get(decoder, TJPARAM_JPEGWIDTH);
  const int height = tj3Get(decoder, TJPARAM_JPEGHEIGHT);
  if (width <= 0 || height <= 0) throw CorruptImage("the JPEG file holds no image");
  check_size(path, width, height);
  const int space = tj3Get(decoder, TJPARAM_COLORSPACE);
  const TJPF format =
      space == TJCS_GRAY ? TJPF_GRAY : (space == TJCS_CMYK || space == TJCS_YCCK ? TJPF_CMYK : TJPF_RGB);
  Image image(height, width, tjPixelSize[format]);
  check(tj3Decompress8(decoder, data, bytes.size(), image.values.data(), 0, format));
  if (format == TJPF_CMYK) image = from_inks(image, !jpeg_segment(bytes, 0xffee, "Adobe").empty());
  return upright(std::move(image), jpeg_segment(bytes, 0xffe1, "Exif\0\0"sv));
}

/// libpng's simpler interface would take 16-bit values for linear light, and brighten them.
class PngDecoder {
 public:
  PngDecoder() = default;
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Image decode(const fs::path& path, std::string_view bytes) {
    png_set_read_fn(png_, &bytes, [](png_structp png, png_bytep to, std::size_t count) {
      auto& unread = *static_cast<std::string_view*>(png_get_io_ptr(png));
      if (count > unread.size()) throw CorruptImage("the PNG file is truncated");
      unread.remove_prefix(unread.copy(reinterpret_cast<char*>(to), count));
    });
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png_, info_);
    const auto width = static_cast<int>(png_get_image_width(png_, info_));
    const auto height = static_cast<int>(png_get_image_height(png_, info_));
    check_size(path, width, height);
    png_set_expand(png_);
    png_set_scale_16(png_);
    png_set_strip_alpha(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    Image image(height, width, png_get_channels(png_, info_));
    for (int row = 0; row < passes * height; ++row) png_read_row(png_, image.at(row % height, 0), nullptr);
    // EXIF data may follow the pixels.
    if (!bytes.empty()) png_read_end(png_, info_);
    png_uint_32 exif_size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &exif_size, &exif);
    return upright(std::move(image), {reinterpret_cast<const char*>(exif), exif_size});
  }

 private:
  png_structp png_ = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, png_const_charp message) { throw CorruptImage("{}", message); },
      [](png_structp, png_const_charp) {});
  png_infop info_ = png_create_info_struct(png_);
};

/// Whether the first bytes are those of an image that is neither JPEG nor PNG.
bool starts_other_image(std::string_view start) {
  constexpr auto signatures = std::to_array<std::pair<std::size_t, std::string_view>>(
      {{8, "WEBP"},     {0, "II*\0"sv},  {0, "MM\0*"sv},  {0, "GIF8"},
       {4, "ftypheic"}, {4, "ftypheix"}, {4, "ftypmif1"}, {4, "ftypmsf1"},
       {4, "ftypavif"}, {4, "ftypavis"}, {4, "jP  "},     {0, "\xff\x4f\xff\x51"},
       {4, "JXL "},     {0, "\xff\x0a"}, {128, "DICM"},   {0, "8BPS"},
       {0, "qoif"},     {0, "v/1\x01"},  {0, "icns"},     {0, "DDS |"},
       {0, "P5\n"},     {0, "P6\n"},     {0, "<svg"}});
  const auto has = [&](const auto& each) {
    return start.substr(std::min(each.first, start.size())).starts_with(each.second);
  };
  const bool is_bitmap =
      start.starts_with("BM") && number_at(start, 6, 4, false) == 0 && number_at(start, 14, 1, false) != 0;
  // Its first image lies right after the list of them.
  const bool is_icon = start.starts_with("\0\0\1\0"sv) &&
                       number_at(start, 18, 4, false) == 6 + 16 * number_at(start, 4, 2, false);
  const bool is_drawing = start.starts_with("<?xml") && mentions(start.substr(0, telling_bytes), "<svg");
  return is_bitmap || is_icon || is_drawing || std::ranges::any_of(signatures, has);
}

std::string start_of(const fs::path& file) {
  std::string start(telling_bytes, '\0');
  if (std::error_code error; fs::is_regular_file(file, error))
    std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start;
}

}  // namespace

bool has_image_extension(const fs::path& path) {
  return contains(std::array{".jpg", ".jpeg", ".jpe", ".jfif", ".png"},
                  lower_case(path.extension().string()));
}

bool names_original(const fs::path& path) {
  return contains(std::array{".heic", ".heif", ".hif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2",
                             ".raf", ".pef", ".srw", ".psd", ".xcf", ".dcm"},
                  lower_case(path.extension().string()));
}

bool names_image(const fs::path& path) {
  constexpr std::array others{".webp", ".tif", ".tiff", ".bmp", ".dib",  ".gif", ".avif", ".jxl", ".jxr",
                              ".jp2",  ".j2k", ".jpx",  ".ppm", ".pgm",  ".pbm", ".pnm",  ".pam", ".pfm",
                              ".tga",  ".exr", ".hdr",  ".qoi", ".pcx",  ".dds", ".sgi",  ".xbm", ".xpm",
                              ".ico",  ".cur", ".icns", ".svg", ".svgz", ".eps", ".wmf",  ".emf"};
  return has_image_extension(path) || names_original(path) ||
         contains(others, lower_case(path.extension().string()));
}

ImageKind image_kind_of(const fs::path& file) {
  // To open each file of a large data set would take minutes.
  if (has_image_extension(file)) return ImageKind::readable;
  const std::string start = start_of(file);
  if (start.starts_with("\xff\xd8\xff") || start.starts_with("\x89PNG")) return ImageKind::readable;
  return names_image(file) || starts_other_image(start) ? ImageKind::unreadable : ImageKind::none;
}

bool is_misnamed(const fs::path& file) { return starts_other_image(start_of(file)); }

Image read_image(const fs::path& path) {
  std::string bytes;
  try {
    bytes = read_file(path, max_image_bytes);
  } catch (const InputError& error) {
    throw CorruptImage("{}", std::string_view(error.what()).substr(path.native().size() + 2));
  }
  if (bytes.starts_with("\xff\xd8")) return decode_jpeg(path, bytes);
  if (!bytes.starts_with("\x89PNG")) {
    if (starts_other_image(bytes))
      throw InputError(
          "{}: despite its name, it is an image of a format that cannot be read; convert it to JPEG or PNG",
          path.string());
    throw CorruptImage("{}", bytes.empty() ? "the file is empty" : "it is neither JPEG nor PNG");
  }
  Image image = PngDecoder().decode(path, bytes);
  image.is_fitted = std::string_view(bytes).substr(png_header_bytes).starts_with(own_mark);
  return image;
}

std::string encode_png(const Image& image) {
  png_image description{
      .version = PNG_IMAGE_VERSION,
      .width = static_cast<png_uint_32>(image.width),
      .height = static_cast<png_uint_32>(image.height),
      .format = static_cast<png_uint_32>(image.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB),
      .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(description);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&description, bytes.data(), &size, 0, image.values.data(), 0, nullptr) == 0)
    throw SystemError("cannot encode a PNG file: {}", description.message);
  bytes.resize(size);
  return bytes.insert(png_header_bytes, own_mark);
}

}  // namespace jostle::model

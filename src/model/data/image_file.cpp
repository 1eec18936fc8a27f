#include "model/data/image_file.hpp"

#include <png.h>

#include <csignal>
#include <list>
#include <mutex>

#include "base/layout.hpp"
#include "base/text.hpp"
#include "targets/worker.hpp"

namespace jostle::model {
namespace {

using namespace std::string_view_literals;

/// A PNG chunk with its length and checksum, which follows the header in the files that Jostle writes.
constexpr std::string_view own_mark = "\0\0\0\x0ftEXtSoftware\0Jostle\xba\x5f\xe8\x8f"sv;
constexpr std::size_t png_header_bytes = 33;

/// Each thread that asks at the same time gets a worker of its own. Throws CorruptImage if the file ends
/// that.
Message ask_pillow(const fs::path& path, bool decodes) {
  static std::mutex mutex;
  static std::list<Worker> idle;
  std::list<Worker> own;
  std::unique_lock lock(mutex);
  if (idle.empty())
    idle.emplace_back(python_command(bundled_python(), "workers.images"),
                      Limits{.seconds = 60, .memory_mb = 4096});
  own.splice(own.end(), idle, idle.begin());
  lock.unlock();
  Reply reply = own.front().ask({{{"decode", decodes}}, {fs::absolute(path)}});
  lock.lock();
  idle.splice(idle.begin(), own);
  if (const auto* death = std::get_if<Death>(&reply)) {
    if (death->is_by(SIGKILL)) throw SystemError("{}: its decoder was {}", path.string(), death->summary);
    throw CorruptImage("its decoder {}", death->summary);
  }
  return std::get<Message>(std::move(reply));
}

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return contains(extensions, lower_case(path.extension().string()));
}

}  // namespace

bool names_jpeg_or_png(const fs::path& path) {
  return has_extension(path, {".jpg", ".jpeg", ".jpe", ".jfif", ".png"});
}

bool names_readable_image(const fs::path& path) {
  return names_jpeg_or_png(path) ||
         has_extension(path, {".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".pbm", ".pnm"});
}

bool names_original(const fs::path& path) {
  return has_extension(path, {".heic", ".heif", ".hif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf",
                              ".rw2", ".raf", ".pef", ".srw", ".psd", ".xcf", ".dcm"});
}

bool names_image(const fs::path& path) {
  return names_readable_image(path) || names_original(path) ||
         has_extension(path, {".dib", ".avif", ".jxl",  ".jxr", ".jp2",  ".j2k", ".jpx", ".pam", ".pfm",
                              ".tga", ".exr",  ".hdr",  ".qoi", ".pcx",  ".dds", ".sgi", ".xbm", ".xpm",
                              ".ico", ".cur",  ".icns", ".svg", ".svgz", ".eps", ".wmf", ".emf"});
}

ImageKind image_kind_of(const fs::path& file) {
  // To open each file of a large data set would take minutes.
  if (names_readable_image(file)) return ImageKind::readable;
  std::error_code error;
  if (has_extension(file, {".txt", ".json", ".xml", ".csv"}) || !fs::is_regular_file(file, error))
    return ImageKind::none;
  const std::string format = ask_pillow(file, /*decodes=*/false).header.value("format", "");
  if (format.empty()) return names_image(file) ? ImageKind::unreadable : ImageKind::none;
  // A camera's raw file passes for a TIFF file, of which the first image is a thumbnail.
  return format == "TIFF" && file.has_extension() ? ImageKind::unreadable : ImageKind::readable;
}

Image read_image(const fs::path& path) {
  try {
    if (open_to_read(path).peek() == EOF) throw CorruptImage("the file is empty");
  } catch (const InputError& error) {
    throw CorruptImage("{}", std::string_view(error.what()).substr(path.native().size() + 2));
  }
  const auto [answer, pixels] = ask_pillow(path, /*decodes=*/true);
  if (answer.contains("corrupt")) throw CorruptImage("{}", one_line(answer.value("corrupt", "")));
  if (answer.contains("refused")) throw InputError("{}: {}", path.string(), answer.value("refused", ""));
  const auto [height, width, channels] = answer.at("shape").get<std::array<int, 3>>();
  Image image(height, width, channels);
  pixels.at(0).copy(reinterpret_cast<char*>(image.values.data()), image.values.size());
  image.is_fitted = answer.at("is_fitted");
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

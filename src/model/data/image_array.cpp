// Images in one array: IDX, .npy and .npz.
#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "graph/array_file.hpp"
#include "model/data/formats.hpp"
#include "model/data/label_file.hpp"
#include "model/data/names.hpp"

namespace jostle::model {
namespace {

/// The rows whose range tells how pixels are scaled.
constexpr std::int64_t rows_inspected = 64;

class ImageArray final : public Dataset {
 public:
  ImageArray(ArrayFile array, const DataOptions& options)
      : array_(std::move(array)), has_vectors_(options.has_vectors) {
    const Shape& shape = array_.shape();
    if (shape.size() < 2 || shape.size() > 4 || array_.is_text())
      throw InputError("{}: an array of shape [{}] does not hold images", array_.name(),
                       fmt::join(shape, ", "));
    if (contains(shape, 0)) throw InputError("{}: the array is empty", array_.name());
    at::Tensor range;
    for (std::int64_t index = 0; index < std::min(size(), rows_inspected); ++index) {
      const at::Tensor row = array_.rows(index, 1);
      const auto [lowest, highest] = row.to(at::kDouble).aminmax();
      range = index == 0 ? at::stack({lowest, highest}) : at::cat({range, at::stack({lowest, highest})});
      type_ = row.scalar_type();
    }
    lowest_ = range.min().item<double>();
    highest_ = range.max().item<double>();
  }

  std::int64_t size() const override { return array_.size(); }
  std::string name_of(std::int64_t index) const override {
    return fmt::format("{}[{}]", fs::path(array_.name()).filename().string(), index);
  }

  Image read(std::int64_t index) override {
    const at::Tensor row = as_image(array_.rows(index, 1)[0]);
    if (type_ == at::kByte) return image_of(row);
    const at::Tensor values = row.to(at::kFloat);
    const bool is_real = at::isFloatingType(type_) || type_ == at::kBool;
    if (is_real && lowest_ >= 0 && highest_ <= 1) return image_of(values * 255);
    if (is_real && lowest_ >= -1 && highest_ <= 1) return image_of((values + 1) * 127.5);
    if (lowest_ >= 0 && highest_ <= 255) return image_of(values);
    if (type_ == at::kUInt16) return image_of(values / 257);
    throw InputError(
        "{}: its values run from {:.3g} to {:.3g}, so they are no pixels; save the images before normalising "
        "them",
        array_.name(), lowest_, highest_);
  }

  at::Tensor read_tensor(std::int64_t index) override {
    const bool is_normalised = at::isFloatingType(type_) && lowest_ < 0 && (lowest_ < -1 || highest_ > 1);
    return is_normalised || has_vectors_ ? array_.rows(index, 1).to(at::kFloat) : at::Tensor();
  }

 private:
  /// As [height, width, channels].
  at::Tensor as_image(const at::Tensor& row) const {
    if (row.dim() == 2) return row.unsqueeze(2);
    if (row.dim() == 3 && contains(Shape{1, 3}, row.size(2))) return row;
    if (row.dim() == 3 && contains(Shape{1, 3}, row.size(0))) return row.permute({1, 2, 0});
    if (row.dim() == 3 && row.size(2) == 4) return row.slice(2, 0, 3);
    // Flattened colour images come as planes, as in CIFAR.
    for (const std::int64_t channels : {1, 3}) {
      const std::int64_t side =
          std::llround(std::sqrt(static_cast<double>(row.numel()) / static_cast<double>(channels)));
      if (row.dim() == 1 && side * side * channels == row.numel())
        return row.view({channels, side, side}).permute({1, 2, 0});
    }
    throw InputError("{}: rows of shape [{}] are no grey or RGB images", array_.name(),
                     fmt::join(row.sizes(), ", "));
  }

  ArrayFile array_;
  bool has_vectors_;
  at::ScalarType type_ = at::kByte;
  double lowest_ = 0;
  double highest_ = 0;
};

/// Whether two names differ only as those of images and their labels do, such as x_test and y_test.
bool are_partners(const std::string& images, const std::string& labels) {
  constexpr std::array image_words{"x", "images", "image", "imgs", "data", "inputs", "idx3"};
  constexpr std::array label_words{"y", "labels", "label", "targets", "target", "class", "classes", "idx1"};
  const auto rest = [](const std::string& name, const auto& words) {
    std::vector<std::string> all = words_of(name);
    std::erase_if(all, [&](const std::string& word) {
      return contains(words, word) || contains(std::array{"gz", "npy", "csv", "tsv", "idx", "ubyte"}, word);
    });
    return all;
  };
  const bool says_labels = rest(labels, label_words) != rest(labels, std::array{""});
  return says_labels && rest(images, image_words) == rest(labels, label_words);
}

/// The partner among `names`, or else one that is plainly called "labels".
std::optional<std::string> find_labels(const std::string& images, const std::vector<std::string>& names) {
  for (const std::string& partner : {images, std::string("x")}) {
    const auto found =
        std::ranges::find_if(names, [&](const std::string& name) { return are_partners(partner, name); });
    if (found != names.end()) return *found;
  }
  return std::nullopt;
}

std::unique_ptr<Dataset> open_npz(const fs::path& file, const DataOptions& options) {
  std::vector<std::string> names = list_arrays(file);
  std::map<std::string, Shape> shapes;
  std::erase_if(names, [&](const std::string& name) {
    try {
      shapes[name] = open_array(file, name).shape();
      return false;
    } catch (const InputError&) {
      // An array of Python objects matters only if it is the one that is needed.
      if (names.size() <= 2) throw;
      return true;
    }
  });
  std::vector<std::string> images;
  for (const std::size_t rank : {3, 2}) {
    if (!images.empty()) break;
    std::ranges::copy_if(names, std::back_inserter(images), [&](const std::string& name) {
      return shapes[name].size() >= rank && !find_labels(name, {name});
    });
  }
  if (images.empty()) throw InputError("{}: none of its arrays holds images", file.string());
  const std::string chosen = of_part(images, options.part).front();
  auto data = std::make_unique<ImageArray>(open_array(file, chosen), options);
  data->part = part_hinted(chosen);
  std::optional<std::string> labels = find_labels(chosen, names);
  // Arrays that were saved without names have their labels next to them.
  const auto fits = [&](const std::string& name) {
    return !contains(images, name) && shapes[name].front() == data->size();
  };
  const auto next = std::ranges::find(names, chosen) + 1;
  if (!labels && std::ranges::count_if(names, fits) == 1) labels = *std::ranges::find_if(names, fits);
  if (!labels && next != names.end() && chosen.starts_with("arr_") && fits(*next)) labels = *next;
  if (labels && options.labels.empty()) {
    ArrayFile array = open_array(file, *labels);
    data->labels = labels_of(array, data->size());
  }
  return data;
}

}  // namespace

std::unique_ptr<Dataset> open_image_array(const fs::path& file, const DataOptions& options) {
  const bool is_npz = lower_case(file.extension().string()) == ".npz";
  std::unique_ptr<Dataset> data =
      is_npz ? open_npz(file, options) : std::make_unique<ImageArray>(ArrayFile(open_stream(file)), options);
  data->files = {file};
  fs::path labels = options.labels;
  if (labels.empty() && !is_npz) {
    const fs::path folder = fs::absolute(file).parent_path();
    std::vector<std::string> siblings;
    for (const fs::path& entry : visible_entries(folder)) siblings.push_back(entry.filename());
    if (const auto found = find_labels(file.filename(), siblings)) labels = folder / *found;
  }
  if (!labels.empty()) data->labels = read_ordered_labels(labels, data->size(), options);
  return data;
}

}  // namespace jostle::model

// The binary files of CIFAR-10 and CIFAR-100. A record is one or two label bytes, then a plane of each
// colour.
#include "base/errors.hpp"
#include "base/text.hpp"
#include "graph/byte_stream.hpp"
#include "model/data/formats.hpp"
#include "model/data/label_file.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t cifar_side = 32;
constexpr std::int64_t image_bytes = 3 * cifar_side * cifar_side;
constexpr std::int64_t coarse_classes = 20;

class Cifar final : public Dataset {
 public:
  void add(const fs::path& file, const DataOptions& options) {
    Batch batch{open_stream(file), size()};
    const auto bytes = static_cast<std::int64_t>(fs::file_size(file));
    const bool fits_ten = bytes % (image_bytes + 1) == 0;
    if (bytes == 0 || (!fits_ten && bytes % (image_bytes + 2) != 0))
      throw InputError("{}: {} bytes are not whole records of CIFAR-10 or CIFAR-100; it may be truncated",
                       file.string(), bytes);
    batch.label_bytes = fits_ten && (bytes % (image_bytes + 2) != 0 || options.classes == 10) ? 1 : 2;
    const bool coarse = options.label_column.empty() ? options.classes == coarse_classes
                                                     : lower_case(options.label_column) == "coarse";
    for (std::int64_t offset = coarse ? 0 : batch.label_bytes - 1; offset < bytes;
         offset += image_bytes + batch.label_bytes)
      labels.add(std::to_string(static_cast<std::uint8_t>(batch.stream->peek(offset, 1).at(0))));
    const char* list = batch.label_bytes == 1 ? "batches.meta.txt"
                                              : (coarse ? "coarse_label_names.txt" : "fine_label_names.txt");
    class_lists = {file.parent_path() / list};
    labels.source = file;
    files.push_back(file);
    batches_.push_back(std::move(batch));
  }

  std::int64_t size() const override { return labels.size(); }
  std::string name_of(std::int64_t index) const override {
    const Batch& batch = batch_of(index);
    return fmt::format("{}[{}]", fs::path(batch.stream->name()).filename().string(), index - batch.first);
  }

  Image read(std::int64_t index) override {
    const Batch& batch = batch_of(index);
    const at::Tensor planes = at::empty({3, cifar_side, cifar_side}, at::kByte);
    batch.stream->read((index - batch.first) * (image_bytes + batch.label_bytes) + batch.label_bytes,
                       {static_cast<char*>(planes.data_ptr()), planes.nbytes()});
    return image_of(planes.permute({1, 2, 0}));
  }

 private:
  struct Batch {
    std::unique_ptr<ByteStream> stream;
    std::int64_t first;
    std::int64_t label_bytes = 1;
  };

  const Batch& batch_of(std::int64_t index) const {
    return *std::prev(std::ranges::upper_bound(batches_, index, {}, &Batch::first));
  }

  std::vector<Batch> batches_;
};

}  // namespace

std::unique_ptr<Dataset> open_cifar(const std::vector<fs::path>& files, const DataOptions& options) {
  auto data = std::make_unique<Cifar>();
  for (const fs::path& file : files) data->add(file, options);
  if (!options.labels.empty()) data->labels = read_ordered_labels(options.labels, data->size(), options);
  return data;
}

}  // namespace jostle::model

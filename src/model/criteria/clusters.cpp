// CC: the centres of each layer's activations.
#include "model/criteria/centres.hpp"
#include "model/criteria/families.hpp"

namespace jostle::model {
namespace {

const Setting cluster_distance{"squared_distance_threshold", "10|1000",
                               "cc: a row this far from every centre is one"};

class Clusters final : public Criterion {
 public:
  Clusters(const CriterionSetup& setup, double threshold)
      : sizes_(setup.sizes),
        pool_(setup.pool),
        memory_limit_(setup.memory_limit()),
        layers_(sizes_.size(), Centres(threshold)) {}

  double count() const override {
    std::int64_t centres = 0;
    for (const Centres& layer : layers_) centres += layer.size();
    return static_cast<double>(centres);
  }

  bool is_full() const override {
    std::size_t bytes = 0;
    for (std::size_t layer = 0; layer < layers_.size(); ++layer)
      bytes += layers_[layer].size() * sizes_[layer] * sizeof(float);
    return static_cast<double>(bytes) >= memory_limit_;
  }

 private:
  double gain_of(const Rows& rows) const override {
    const std::vector<at::Tensor> parts = rows.neurons.split_with_sizes(sizes_, 1);
    std::int64_t gain = 0;
    for (std::size_t layer = 0; layer < layers_.size() && !is_full(); ++layer)
      gain += std::ranges::count(layers_[layer].find_new(parts[layer]), true);
    return static_cast<double>(gain);
  }

  std::vector<bool> take_each(const Rows& rows) override {
    if (is_full()) return std::vector<bool>(rows.size());
    const std::vector<at::Tensor> parts = rows.neurons.split_with_sizes(sizes_, 1);
    std::vector<std::vector<bool>> added(layers_.size());
    pool_.for_each(std::ssize(layers_),
                   [&](std::int64_t layer) { added[layer] = layers_[layer].add_new(parts[layer]); });
    return in_any_layer(added);
  }

  Shape sizes_;
  ThreadPool& pool_;
  double memory_limit_;
  std::vector<Centres> layers_;
};

}  // namespace

static std::unique_ptr<Criterion> make_cc(const CriterionSetup& setup) {
  return std::make_unique<Clusters>(setup,
                                    setup.tunables.number(cluster_distance.for_size(setup.has_large_images)));
}
const CriterionKind cc_criterion{make_cc};

}  // namespace jostle::model

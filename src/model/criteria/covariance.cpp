// NLC: the size of each layer's covariance.
#include <cstring>
#include <numeric>

#include "model/criteria/families.hpp"

namespace jostle::model {
namespace {

const Setting gated_layers{"gated", "true", "nlc: a layer takes a batch only if its score rises"};

using Lanes = float __attribute__((vector_size(32)));
using LaneBits = std::uint32_t __attribute__((vector_size(32)));
constexpr std::int64_t lane_count = sizeof(Lanes) / sizeof(float);
/// The rows of a band. Sizes are padded to a multiple of it with neurons that are always zero.
constexpr std::int64_t band_rows = 4 * lane_count;

/// One pass over a row of the matrix, whose `length` is a multiple of `band_rows`. It first adds the update
/// that is due, `a` times `u`, if there is one. It returns the sum of magnitudes that the row would have with
/// `b` times `v` added too, where what lies past the diagonal block counts twice.
__attribute__((target_clones("avx2", "default"))) double sweep(float* row, std::int64_t length, float a,
                                                               const float* u, float b, const float* v) {
  std::array<Lanes, band_rows / lane_count> sums{};
  for (std::int64_t start = 0; start < length; start += band_rows) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const std::int64_t at = start + static_cast<std::int64_t>(i) * lane_count;
      Lanes cells;
      Lanes term;
      std::memcpy(&cells, row + at, sizeof(Lanes));
      if (u != nullptr) {
        std::memcpy(&term, u + at, sizeof(Lanes));
        cells += a * term;
        std::memcpy(row + at, &cells, sizeof(Lanes));
      }
      std::memcpy(&term, v + at, sizeof(Lanes));
      sums[i] += reinterpret_cast<Lanes>(reinterpret_cast<LaneBits>(cells + b * term) & 0x7fffffffU);
      if (start == 0) sums[i] *= 0.5F;
    }
  }
  const Lanes all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  double total = 0;
  for (std::int64_t lane = 0; lane < lane_count; ++lane) total += all[lane];
  return 2 * total;
}

/// The upper half of n times the covariance, which a batch only adds to. It is kept in bands of rows, each
/// from its diagonal block on.
class Scatter {
 public:
  explicit Scatter(std::int64_t size)
      : size_(size), padded_((size + band_rows - 1) / band_rows * band_rows), mean_(size) {
    for (std::int64_t start = 0; start < padded_; start += band_rows)
      bands_.push_back(at::zeros({band_rows, padded_ - start}));
  }

  double score() const { return score_; }

  /// The score after a batch.
  double score_with(const at::Tensor& rows) const {
    const at::Tensor update = update_for(rows);
    double sum = 0;
    for (const at::Tensor& band : bands_) {
      const at::Tensor part = update.slice(1, padded_ - band.size(1));
      const at::Tensor merged = at::addmm(band, part.slice(1, 0, band_rows).t(), part).abs_();
      sum += 2 * merged.sum().item<double>() - merged.slice(1, 0, band_rows).sum().item<double>();
    }
    return normalised(sum, count_ + rows.size(0));
  }

  /// Takes the batch, whose `score_with` is given.
  void merge(const at::Tensor& rows, double score) {
    const at::Tensor update = update_for(rows);
    for (const at::Tensor& band : bands_) {
      const at::Tensor part = update.slice(1, padded_ - band.size(1));
      band.addmm_(part.slice(1, 0, band_rows).t(), part);
    }
    const at::Tensor sum = rows.sum(0, false, at::kDouble);
    count_ += rows.size(0);
    for (std::int64_t i = 0; i < size_; ++i)
      mean_[i] += (sum.const_data_ptr<double>()[i] - static_cast<double>(rows.size(0)) * mean_[i]) /
                  static_cast<double>(count_);
    score_ = score;
  }

  /// Takes in turn each row that raises the score, and returns which did. A row's
  /// update is written during the next row's pass, so each row costs one pass.
  std::vector<bool> merge_each(const at::Tensor& rows) {
    std::vector<bool> raised;
    std::vector<float> due;
    for (std::int64_t index = 0; index < rows.size(0); ++index) {
      const float* values = rows.const_data_ptr<float>() + index * rows.stride(0);
      const double weight = std::sqrt(static_cast<double>(count_) / static_cast<double>(count_ + 1));
      std::vector<float> update(padded_);
      for (std::int64_t i = 0; i < size_; ++i)
        update[i] = static_cast<float>(weight * (values[i] - mean_[i]));
      const double score = normalised(sweep_all(due, update), count_ + 1);
      raised.push_back(score > score_);
      due.clear();
      if (!raised.back()) continue;
      due = std::move(update);
      score_ = score;
      ++count_;
      for (std::int64_t i = 0; i < size_; ++i)
        mean_[i] += (values[i] - mean_[i]) / static_cast<double>(count_);
    }
    if (!due.empty()) sweep_all(due, due);
    return raised;
  }

 private:
  double normalised(double sum, std::int64_t count) const {
    return sum / static_cast<double>(count) / static_cast<double>(size_ * size_);
  }

  double sweep_all(const std::vector<float>& due, const std::vector<float>& update) {
    double sum = 0;
    for (const at::Tensor& band : bands_) {
      const std::int64_t length = band.size(1);
      const std::int64_t start = padded_ - length;
      auto* cells = band.data_ptr<float>();
      for (std::int64_t row = start; row < std::min(start + band_rows, size_); ++row, cells += length)
        sum += sweep(cells, length, due.empty() ? 0 : due[row], due.empty() ? nullptr : &due[start],
                     update[row], &update[start]);
    }
    return sum;
  }

  /// U such that the batch adds UᵀU: its rows less their mean, and one row for the shift of the mean.
  at::Tensor update_for(const at::Tensor& rows) const {
    const auto batch = static_cast<double>(rows.size(0));
    const auto before = static_cast<double>(count_);
    const at::Tensor mean = rows.mean(0, true, at::kDouble);
    const at::Tensor shift = (mean - real_list(mean_)) * std::sqrt(before * batch / (before + batch));
    return at::constant_pad_nd(at::cat({rows - mean.to(at::kFloat), shift.to(at::kFloat)}),
                               {0, padded_ - size_});
  }

  std::int64_t size_;
  std::int64_t padded_;
  std::vector<at::Tensor> bands_;
  std::vector<double> mean_;
  std::int64_t count_ = 0;
  double score_ = 0;
};

class Covariances final : public Criterion {
 public:
  explicit Covariances(const CriterionSetup& setup)
      : sizes_(setup.sizes),
        pool_(setup.pool),
        gated_(setup.tunables.flag(gated_layers)),
        layers_(sizes_.begin(), sizes_.end()) {}

  double count() const override {
    return std::transform_reduce(layers_.begin(), layers_.end(), 0.0, std::plus(),
                                 std::mem_fn(&Scatter::score));
  }

 private:
  double gain_of(const Rows& rows) const override {
    const std::vector<at::Tensor> parts = rows.neurons.split_with_sizes(sizes_, 1);
    double gain = 0;
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      const double rise = layers_[layer].score_with(parts[layer]) - layers_[layer].score();
      gain += gated_ ? std::max(rise, 0.0) : rise;
    }
    return gain;
  }

  void take(const Rows& rows) override {
    const std::vector<at::Tensor> parts = rows.neurons.split_with_sizes(sizes_, 1);
    pool_.for_each(std::ssize(layers_), [&](std::int64_t layer) {
      const double score = layers_[layer].score_with(parts[layer]);
      if (!gated_ || score > layers_[layer].score()) layers_[layer].merge(parts[layer], score);
    });
  }

  std::vector<bool> take_each(const Rows& rows) override {
    if (!gated_) {
      std::vector<bool> gained(rows.size());
      for (std::int64_t row = 0; row < rows.size(); ++row) {
        const Rows single = rows.select({row});
        gained[row] = gain_of(single) > 0;
        if (gained[row]) take(single);
      }
      return gained;
    }
    // Gates are independent, so each layer sees all the rows while its matrix is in the cache.
    const std::vector<at::Tensor> parts = rows.neurons.split_with_sizes(sizes_, 1);
    std::vector<std::vector<bool>> raised(layers_.size());
    pool_.for_each(std::ssize(layers_),
                   [&](std::int64_t layer) { raised[layer] = layers_[layer].merge_each(parts[layer]); });
    return in_any_layer(raised);
  }

  Shape sizes_;
  ThreadPool& pool_;
  bool gated_;
  std::vector<Scatter> layers_;
};

}  // namespace

static std::unique_ptr<Criterion> make_nlc(const CriterionSetup& setup) {
  setup.require_memory("nlc", [](auto sizes) {
    const std::int64_t cells = std::inner_product(sizes.begin(), sizes.end(), sizes.begin(), std::int64_t{0});
    return static_cast<double>(sizeof(float) * cells) / 2;
  });
  return std::make_unique<Covariances>(setup);
}
const CriterionKind nlc_criterion{make_nlc, /*is_warmed=*/true};

}  // namespace jostle::model

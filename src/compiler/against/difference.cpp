#include "compiler/against/difference.hpp"

#include <cmath>

namespace jostle::against {
namespace {

/// What NaN or infinity counts as.
constexpr double gross_error = 1e6;

double error_of(double want, double base, double other, double typical) {
  if (base == other || std::isnan(want) || (std::isnan(base) && std::isnan(other))) return 0;
  const double error = std::abs(other - base) / std::max(std::abs(want), typical);
  return error < gross_error ? error : gross_error;
}

}  // namespace

double typical_size(std::span<const double> values) {
  constexpr double mask_size = 9000;
  double squares = 0;
  double count = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value <= -mask_size) continue;
    squares += value * value;
    ++count;
  }
  return std::sqrt(squares / std::max(count, 1.0)) + std::numeric_limits<float>::min();
}

Yardstick::Yardstick(const Tensor& want, bool excuses_masks)
    : want_(want),
      excuses_masks_(excuses_masks),
      typical_(is_float(want.type) ? typical_size(want.reals()) : 0) {}

Difference Yardstick::between(const Tensor& base, const Tensor& other) const {
  Difference difference;
  const auto note = [&](std::int64_t index, double error) {
    difference.rms += error * error;
    if (error <= difference.peak) return;
    difference.peak = error;
    difference.worst = index;
  };
  const std::int64_t size = want_.size();
  if (is_float(want_.type)) {
    const std::span<const double> want = want_.reals();
    const std::span<const double> from = base.reals();
    const std::span<const double> to = other.reals();
    for (std::int64_t i = 0; i < size; ++i) {
      if (!excuses_masks_ || !are_both_masked(want[i], to[i]))
        note(i, error_of(want[i], from[i], to[i], typical_));
    }
  } else {
    for (std::int64_t i = 0; i < size; ++i) note(i, base.integer_at(i) != other.integer_at(i) ? 1 : 0);
  }
  difference.rms = std::sqrt(difference.rms / static_cast<double>(std::max<std::int64_t>(size, 1)));
  return difference;
}

at::Tensor lost_numbers(const Tensor& want, const Tensor& got) {
  return want.as_real().isfinite() & ~got.as_real().isfinite();
}

std::vector<double> sample_of(const Tensor& value) {
  constexpr std::int64_t most = 256;
  const std::span<const double> all = value.reals();
  if (value.size() <= most) return {all.begin(), all.end()};
  // The golden ratio keeps in step with no axis.
  std::vector<double> sample(most);
  for (std::int64_t i = 0; i < most; ++i) {
    const double place = std::fmod(static_cast<double>(i) * std::numbers::phi, 1);
    sample[i] = all[static_cast<std::size_t>(place * static_cast<double>(all.size()))];
  }
  return sample;
}

double distance_between(std::span<const double> want, std::span<const double> got) {
  // A few large elements of one must not make all small values look like it.
  const double typical = std::min(typical_size(want), 2 * typical_size(got));
  double squares = 0;
  for (std::size_t i = 0; i < want.size(); ++i) {
    if (std::isnan(want[i]) != std::isnan(got[i])) return gross_error;
    const double error = are_both_masked(want[i], got[i]) ? 0 : error_of(want[i], want[i], got[i], typical);
    squares += error * error;
  }
  return std::sqrt(squares / static_cast<double>(std::max<std::size_t>(want.size(), 1)));
}

std::string describe_share(double share) {
  if (share == 0) return "0";
  if (share < 1e-4 || share >= 100) return fmt::format("{:.1e}", share);
  return share < 0.995 ? fmt::format("{:.2g}%", 100 * share) : fmt::format("{:.0f}%", 100 * share);
}

}  // namespace jostle::against

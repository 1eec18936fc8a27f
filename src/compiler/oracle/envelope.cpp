#include "compiler/oracle/envelope.hpp"

#include <cmath>

namespace jostle {
namespace {

/// From `index` on, for integers or bools of one type and shape. It is their size if they do not differ.
std::int64_t next_difference(const Tensor& a, const Tensor& b, std::int64_t index) {
  const auto search = [&](auto left, auto right) {
    return std::ranges::mismatch(left.subspan(index), right.subspan(index)).in1 - left.begin();
  };
  return a.type == Type::boolean ? search(elements_of<bool>(a.data), elements_of<bool>(b.data))
                                 : search(a.integers(), b.integers());
}

}  // namespace

Envelope::Envelope(Tensor rounded) : rounded_(std::move(rounded)) {
  if (!is_float(rounded_.type)) return;
  reals_ = rounded_.reals();
  format_ = &format_of(rounded_.type);
}

void Envelope::include(const Tensor& run) {
  if (run.data.sizes() != rounded_.data.sizes()) {
    shape_varies_ = true;
    return;
  }
  const std::int64_t size = run.size();
  open_.resize(size);
  if (!is_float(run.type)) {
    for (std::int64_t i = 0; (i = next_difference(run, rounded_, i)) < size; ++i) open_[i] = true;
    return;
  }
  const std::span<const double> rounded = rounded_.reals();
  const std::span<const double> values = run.reals();
  if (low_.empty()) low_ = high_ = {rounded.begin(), rounded.end()};
  const FloatFormat& format = format_of(run.type);
  for (std::int64_t i = 0; i < size; ++i) {
    // Rounding only what overflows.
    const double value = std::abs(values[i]) > format.max ? format.round(values[i]) : values[i];
    if (std::isnan(value) || std::isnan(rounded[i])) {
      if (std::isnan(value) != std::isnan(rounded[i])) open_[i] = true;
      continue;
    }
    low_[i] = std::min(low_[i], value);
    high_[i] = std::max(high_[i], value);
    if (low_[i] != high_[i] && (std::isinf(low_[i]) || std::isinf(high_[i]))) open_[i] = true;
  }
}

bool Envelope::is_open(std::int64_t index) const {
  if (shape_varies_ || (!open_.empty() && open_[index])) return true;
  return rounded_.computed && std::isnan(reals_[index]);
}

std::pair<double, double> Envelope::bounds(std::int64_t index) const {
  const double rounded = reals_[index];
  if (!std::isfinite(rounded)) return {rounded, rounded};
  const FloatFormat& format = *format_;
  const double near = format.relative_error * std::abs(rounded);
  if (low_.empty()) return {rounded - near, rounded + near};
  const double margin = 2 * (high_[index] - low_[index]) + format.tiny;
  return {std::min(low_[index] - margin, rounded - near), std::max(high_[index] + margin, rounded + near)};
}

std::int64_t Envelope::next_rejected(const Tensor& actual, std::int64_t index) const {
  const std::int64_t size = actual.size();
  if (format_ != nullptr) {
    for (const std::span<const double> values = actual.reals();
         index < size && accepts(values[index], index);)
      ++index;
    return index;
  }
  while ((index = next_difference(actual, rounded_, index)) < size && is_open(index)) ++index;
  return index;
}

bool Envelope::accepts(double value, std::int64_t index) const {
  const double rounded = reals_[index];
  if (value == rounded || is_open(index)) return true;
  if (!std::isfinite(rounded)) return std::isnan(rounded) && std::isnan(value);
  // A low-bit float that saturates must not overflow.
  if (std::isinf(value) && is_low_bit(rounded_.type)) return false;
  const double largest = format_->max;
  value = std::clamp(value, -largest, largest);
  const auto [low, high] = bounds(index);
  return value >= low && value <= high;
}

}  // namespace jostle

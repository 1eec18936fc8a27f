#include "compiler/oracle/signal.hpp"

namespace jostle {
namespace {

/// Less than this many roundings of 1 may be what is left of a cancellation, or the tail of a softmax.
constexpr double least_signal = 16;
/// Kernels for 16-bit floats compute in float32, and lose no more than float16's subnormals.
constexpr double highest_floor = 0x1p-14;
/// What is left of a number that is as good as erased.
constexpr double vanished = 0x1p-20;
/// A chance meeting of values seldom has this many elements.
constexpr std::int64_t several = 4;
/// One part in this many may be erased, if each erased element is `noise_margin` times the rest's error.
constexpr std::int64_t smallest_part = 8;
constexpr double noise_margin = 4;

/// A float64 may have been a float32 on its way.
double resolution_of(Type type) {
  return is_float(type)
             ? least_signal * format_of(type == Type::float64 ? Type::float32 : type).relative_error
             : 0;
}

/// How far from zero the signal of `numbers` starts.
double floor_of(const at::Tensor& numbers, Type type) {
  return std::min(resolution_of(type), highest_floor) * std::min(1.0, largest_in(numbers));
}

}  // namespace

std::int64_t count_of(const at::Tensor& mask) { return mask.sum().item<std::int64_t>(); }

double largest_in(const at::Tensor& numbers) {
  return numbers.numel() == 0 ? 0 : numbers.nan_to_num(0, 0, 0).abs().max().item<double>();
}

bool is_mostly_lost(const Tensor& expected, const Tensor& actual) {
  const at::Tensor want = expected.as_real();
  const at::Tensor signal = want.isfinite() & (want.abs() > floor_of(want, expected.type));
  const at::Tensor is_lost = signal & ~(2 * (actual.as_real() - want).abs() < want.abs());
  return 2 * count_of(is_lost) > count_of(signal);
}

Erasure::Erasure(const Tensor& expected, const Tensor& actual) : expected_(expected.as_real()) {
  if (expected.shape() != actual.shape() || expected.size() < 2) return;
  const at::Tensor answer = actual.as_real();
  const at::Tensor got = at::where(answer.abs() < vanished * expected_.abs(), 0, answer);
  const at::Tensor error = (got - expected_).abs();
  const double resolution = resolution_of(expected.type);
  const double floor = floor_of(expected_, expected.type);
  const at::Tensor strays = got.masked_select(error.isfinite() & (error > floor + resolution * got.abs()));
  if (strays.numel() < 2) return;
  blank_ = std::get<0>(strays.mode()).item<double>();
  floor_ = floor + resolution * std::abs(blank_);
  noise_ = largest_in(error.masked_select(got != blank_));
  signal_ = differs_from_blank(expected_);
  erased_ = signal_ & (got == blank_);
  stands_ = is_convincing();
}

at::Tensor Erasure::differs_from_blank(const at::Tensor& numbers) const {
  return numbers.isfinite() & ((numbers - blank_).abs() > floor_);
}

void Erasure::weigh(const Tensor& other) {
  if (!stands_ || other.data.sizes() != expected_.sizes()) return;
  const at::Tensor differs = differs_from_blank(other.as_real());
  excused_ = std::max(excused_, count_of(signal_ & ~differs));
  erased_ &= differs;
  stands_ = is_convincing();
}

bool Erasure::is_convincing() const {
  const at::Tensor lost = expected_.masked_select(erased_);
  if (lost.numel() < 2 || lost.numel() <= 2 * excused_) return false;
  // Equal numbers may all round to another one.
  if (blank_ != 0 && std::get<0>(at::_unique(lost)).numel() < several) return false;
  const std::int64_t signal = count_of(signal_);
  const std::int64_t clear = count_of((lost - blank_).abs() > noise_margin * noise_);
  return 2 * lost.numel() >= signal || (clear >= several && smallest_part * clear >= signal);
}

}  // namespace jostle

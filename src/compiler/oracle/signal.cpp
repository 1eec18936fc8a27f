#include "compiler/oracle/signal.hpp"

namespace jostle {
namespace {

/// Less than this many roundings of 1 may be what is left of a cancellation, or the tail of a softmax.
constexpr double least_signal = 16;

}  // namespace

at::Tensor signal_in(const Tensor& value) {
  const at::Tensor numbers = value.as_real();
  const double floor = is_float(value.type) ? least_signal * format_of(value.type).relative_error : 0;
  return numbers.isfinite() & (numbers.abs() > floor);
}

bool is_mostly_lost(const Tensor& expected, const Tensor& actual) {
  const at::Tensor signal = signal_in(expected);
  const at::Tensor want = expected.as_real();
  const at::Tensor is_lost = signal & ~(2 * (actual.as_real() - want).abs() < want.abs());
  return 2 * is_lost.sum().item<std::int64_t>() > signal.sum().item<std::int64_t>();
}

}  // namespace jostle

#include "ops/softmax.hpp"

#include "ops/numeric.hpp"

namespace jostle {
namespace {

at::Tensor shifted(const Call& call, const Summation& sum, const at::Tensor& x, std::int64_t axis) {
  const at::Tensor noisy = sum.term(x);
  // Subtracting the largest element rounds too, which matters when the elements are far apart.
  return call.noise.active() ? sum.result(noisy - noisy.amax(axis, true)) : noisy;
}

}  // namespace

at::Tensor softmax_of(const Call& call, const at::Tensor& x, std::int64_t axis, Type precision) {
  const Summation sum(call, x.size(axis), precision);
  // Vector exponentials clamp their argument, so results that should vanish may only be tiny.
  const double floor = format_of(precision == Type::float64 ? Type::float64 : Type::float32).tiny;
  return call.noise.absolute(sum.result(shifted(call, sum, x, axis).softmax(axis)), floor).abs();
}

at::Tensor log_softmax_of(const Call& call, const at::Tensor& x, std::int64_t axis) {
  const Summation sum(call, x.size(axis));
  return call.noise.approximated(
      call.noise.absolute(sum.result(shifted(call, sum, x, axis).log_softmax(axis)), sum.relative_error()));
}

}  // namespace jostle

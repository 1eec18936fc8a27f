#include "ops/softmax.hpp"

#include "ops/numeric.hpp"

namespace jostle {
namespace {

at::Tensor shifted(const Call& call, const Summation& sum, const at::Tensor& x, std::int64_t axis) {
  if (!call.noise.active()) return x;
  const at::Tensor noisy = sum.result(x);
  // Subtracting the largest element rounds too, which matters when the elements are far apart. Only that
  // element can overflow a sum: those that a mask has set to the lowest float just vanish.
  return sum.result(noisy - sum.unless_huge(noisy.amax(axis, true)));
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

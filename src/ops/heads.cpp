#include "ops/heads.hpp"

#include "ops/numeric.hpp"

namespace jostle {
namespace {

at::Tensor repeated_for_groups(const Call& call, const at::Tensor& x, std::int64_t heads) {
  call.reserve({x.size(0), heads, x.size(2), x.size(3)});
  return x.size(1) == heads ? x : x.repeat_interleave(heads / x.size(1), 1);
}

}  // namespace

std::int64_t head_count(const Call& call, std::string_view name) {
  require(call.integer(name) > 0 && call.integer(name) <= max_elements,
          "the number of heads is out of range");
  return call.integer(name);
}

at::Tensor unpack_heads(const at::Tensor& x, std::int64_t heads) {
  require(x.dim() == 3 && x.size(2) % heads == 0, "an operand must have rank 3, and divide into the heads");
  if (x.numel() == 0) throw Unspecified("an operand is empty");
  return x.unflatten(2, {heads, -1}).transpose(1, 2);
}

at::Tensor pack_heads(const at::Tensor& x) { return x.transpose(1, 2).flatten(2); }

double real_or(const Call& call, std::string_view name, double fallback) {
  return call.find_attribute(name) != nullptr ? call.real(name) : fallback;
}

at::Tensor FusedSteps::rounded(const at::Tensor& x) const {
  return call_.noise.used(call_.noise.relative(x, format_of(type_).relative_error), type_);
}

at::Tensor FusedSteps::product(const at::Tensor& a, const at::Tensor& b, const at::Tensor& bias) const {
  const Summation sum(call_, a.size(-1), type_);
  const at::Tensor y = sum.result(sum.factor(a).matmul(sum.factor(b)));
  return call_.noise.used(bias.defined() ? y + sum.term(bias) : y, type_);
}

at::Tensor FusedSteps::rotated(const at::Tensor& x, const at::Tensor& cos, const at::Tensor& sin,
                               bool interleaved) const {
  const std::int64_t pairs = cos.size(-1);
  const std::int64_t member_axis = interleaved ? 4 : 3;
  const std::vector<at::Tensor> members = x.slice(3, 0, 2 * pairs)
                                              .unflatten(3, interleaved ? Shape{pairs, 2} : Shape{2, pairs})
                                              .unbind(member_axis);
  const auto term = [&](std::size_t member, const at::Tensor& factor) {
    return rounded(members[member] * factor.unsqueeze(1));
  };
  const at::Tensor turned =
      at::stack({term(0, cos) - term(1, sin), term(0, sin) + term(1, cos)}, member_axis);
  return at::cat({rounded(turned.flatten(3)), x.slice(3, 2 * pairs)}, 3);
}

at::Tensor FusedSteps::scores(const at::Tensor& queries, const at::Tensor& keys) const {
  call_.reserve({queries.size(0), queries.size(1), queries.size(2), keys.size(2)});
  // The optimiser writes a scale of 0 for the default.
  const double given = real_or(call_, "scale", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(queries.size(3)));
  return rounded(scale * product(queries, repeated_for_groups(call_, keys, queries.size(1)).transpose(2, 3)));
}

at::Tensor FusedSteps::biased(const at::Tensor& scores, std::size_t index) const {
  if (!call_.has(index)) return scores;
  const at::Tensor& bias = call_[index];
  require(bias.dim() == 4 && broadcasts_into(bias.sizes(), scores.sizes()) &&
              bias.sizes().slice(2) == scores.sizes().slice(2),
          "attention_bias does not suit the scores");
  return scores + rounded(bias);
}

at::Tensor FusedSteps::masked(const at::Tensor& scores, const at::Tensor& attends, double fill) const {
  // It is added, so that a NaN among the masked scores leaves their row open.
  return scores +
         at::zeros(attends.sizes(), scores.options()).masked_fill(~attends.to(scores.device()), fill);
}

at::Tensor FusedSteps::mixed(const at::Tensor& weights, const at::Tensor& values) const {
  return pack_heads(product(rounded(weights), repeated_for_groups(call_, values, weights.size(1))));
}

std::int64_t draw_divisor(Random& random, std::int64_t number) {
  std::int64_t divisor = random.between(1, std::min<std::int64_t>(number, 8));
  while (number % divisor != 0) --divisor;
  return divisor;
}

void subject_or_operand(Draft& draft, const Shape& shape) {
  if (draft.subject_shape() == shape) {
    draft.subject();
  } else {
    draft.bind_subject(0);
    draft.operand(shape);
  }
}

PackedHeads draw_packed_heads(Draft& draft, std::int64_t multiple, std::int64_t fewest_heads) {
  Random& random = draft.random;
  const Shape shape = draft.subject_shape();
  PackedHeads heads{};
  if (shape.size() == 3 && checked_size(shape) > 0 && shape[2] % multiple == 0) {
    const std::int64_t count = draw_divisor(random, shape[2] / multiple);
    heads = {shape[0], shape[1], count, shape[2] / count};
  }
  if (heads.count < fewest_heads) {
    heads = {random.one_of({1, 1, 2, 3}), random.chance(0.3) ? 1 : std::max<std::int64_t>(draft.size(), 1),
             fewest_heads + random.one_of({0, 1, 1, 2, 3}), random.one_of({3, 8, 8, 16, 16, 16, 24, 32, 64})};
    heads.width += (multiple - heads.width % multiple) % multiple;
  }
  subject_or_operand(draft, heads.shape());
  return heads;
}

bool optional_operand(Draft& draft, double chance, const Shape& shape, Domain domain) {
  const bool given = draft.random.chance(chance);
  given ? draft.operand(shape, domain) : draft.omit();
  return given;
}

void draw_score_bias(Draft& draft, double chance, Shape scores) {
  for (const int axis : {0, 1}) {
    if (draft.random.chance(0.4)) scores[axis] = 1;
  }
  optional_operand(draft, chance, scores);
}

}  // namespace jostle

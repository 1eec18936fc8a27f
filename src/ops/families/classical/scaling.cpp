// The steps of a pipeline that rescale numbers or fill them in.
#include "ops/families/classical/common.hpp"

namespace jostle::classical {
namespace {

void require_one_or_each_feature(const Call& call, std::int64_t count) {
  if (call[0].dim() == 0) throw Unspecified("a scalar has no features");
  require(count == 1 || count == call[0].size(-1), "a list must have one number, or one for each feature");
}

at::Tensor across_features(const at::Tensor& list) { return list.numel() == 1 ? list.squeeze() : list; }

Results scale_features(const Call& call) {
  const at::Tensor offset = reals_in(call.node, "offset");
  const at::Tensor scale = reals_in(call.node, "scale");
  require(offset.numel() == scale.numel(), "offset and scale must have one length");
  require_one_or_each_feature(call, scale.numel());
  if (scale.numel() > 1 && call[0].dim() > 2)
    throw Unspecified("ONNX does not say which axis has the features");
  const at::Tensor shifted =
      call.noise.unless_exact(real_features(call) - across_features(offset), Type::float32);
  return call.noise.used(shifted, Type::float32) * across_features(scale);
}

Results normalize_rows(const Call& call) {
  require(call[0].dim() == 1 || call[0].dim() == 2, "the input must have rank 1 or 2");
  if (call[0].size(-1) == 0) throw Unspecified("there are no features");
  const std::string& norm = call.text("norm");
  require(norm == "MAX" || norm == "L1" || norm == "L2", "there is no such norm");
  const Summation sum(call, norm == "MAX" ? 1 : call[0].size(-1), Type::float32);
  const at::Tensor x = norm == "L2" ? sum.factor(real_features(call)) : sum.unless_huge(real_features(call));
  at::Tensor divisor = norm == "MAX" ? x.abs().amax(-1, true) : x.norm(norm == "L1" ? 1 : 2, -1, true);
  // The text divides by the largest element, and ONNX's reference and scikit-learn by the largest magnitude.
  if (norm == "MAX") divisor = nan_where(divisor != x.amax(-1, true), divisor);
  const at::Tensor y = sum.result(x / divisor.masked_fill(divisor == 0, 1));
  // A kernel may take the root of each square's share, which vanishes sooner than the quotient.
  return norm == "L2" && call.noise.crude() ? y.masked_fill(y.abs() < 0x1p-56, 0) : y;
}

Results binarize(const Call& call) {
  const double threshold = call.real("threshold");
  const at::Tensor x =
      is_float(call.type()) ? compared_with(call, {&threshold, 1}).data : real_features(call);
  const at::Tensor y = (x > threshold).to(storage_of(call.type()));
  if (!is_float(call.type()) || !any_set(x.isnan())) return y;
  // scikit-learn refuses a NaN.
  call.noise.allow_refusal();
  return nan_where(x.isnan(), y);
}

Results impute(const Call& call) {
  const Tensor given = one_list_in(call.node, {"imputed_value_floats", "imputed_value_int64s"});
  require(is_float(given.type) == is_float(call.type()), "the imputed values must be of the input's kind");
  require_one_or_each_feature(call, given.size());
  const at::Tensor fill = across_features(given.data);
  if (!is_float(call.type())) {
    require(make_tensor(call.type(), given.data).data.equal(given.data), "an imputed value does not fit");
    return at::where(call[0] == call.integer("replaced_value_int64"), fill, call[0]);
  }
  const double replaced = call.real("replaced_value_float");
  if (!std::isnan(replaced))
    return at::where(compared_with(call, {&replaced, 1}).data == replaced, fill, call[0]);
  // A computed NaN stands for any float, which may not be replaced.
  return call.operand(0).computed ? call[0] : at::where(call[0].isnan(), fill, call[0]);
}

std::int64_t draw_one_or_each_feature(Draft& draft, const Shape& shape) {
  return shape.back() > 0 && draft.random.chance(0.7) ? shape.back() : 1;
}

void draw_scaler(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t count = shape.size() > 2 ? 1 : draw_one_or_each_feature(draft, shape);
  draft.set("offset", draw_reals(draft.random, count));
  draft.set("scale", draw_reals(draft.random, count));
}

void draw_normalizer(Draft& draft) {
  draft.subject_shape().size() == 1 ? void(draft.filled_subject()) : void(draw_rows(draft));
  draft.choice("norm", {"L1", "L2"});
}

void draw_binarizer(Draft& draft) {
  draft.subject();
  draft.maybe("threshold", draw_threshold(draft));
}

void draw_imputer(Draft& draft) {
  const std::int64_t count = draw_one_or_each_feature(draft, draft.subject(1));
  if (is_float(draft.subject_value().type)) {
    draft.set("imputed_value_floats", draw_reals(draft.random, count));
    draft.set("replaced_value_float", draft.random.chance(0.4) ? NAN : draw_threshold(draft));
  } else {
    draft.set("imputed_value_int64s", draw_labels(draft.random, count));
    draft.set("replaced_value_int64", draft.random.between(-1, 2));
  }
}

}  // namespace

Operators scaling_operators() {
  return {
      {"Binarizer", Rounding::own, binarize, draw_binarizer, "", 0.2},
      {"Imputer", Rounding::moved, impute, draw_imputer, "", 0.3},
      {"Normalizer", Rounding::own, normalize_rows, draw_normalizer, "", 0.3},
      {"Scaler", Rounding::function, scale_features, draw_scaler, "", 0.3},
  };
}

}  // namespace jostle::classical

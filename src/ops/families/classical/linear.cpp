// Linear models.
#include "ops/families/classical/common.hpp"

namespace jostle::classical {
namespace {

at::Tensor linear_scores(const Call& call, std::int64_t count) {
  const auto [rows, features] = rows_and_features(call);
  require(count > 0, "it needs a target");
  call.reserve({rows, count});
  const Summation sum(call, features, Type::float32);
  at::Tensor scores = sum.factor(real_features(call))
                          .mm(sum.factor(matrix_in(call.node, "coefficients", count, features)).t());
  if (call.find_attribute("intercepts") != nullptr)
    scores = scores + sum.term(matrix_in(call.node, "intercepts", 1, count));
  return sum.result(scores);
}

/// `multi_class` only records how the model was trained. Converters say the same with `post_transform`.
Results linear_classifier(const Call& call) {
  const std::int64_t classes = labels_in(call.node).size();
  if (classes < 2 || reals_in(call.node, "intercepts").numel() != classes)
    throw Unspecified("converters write two classes or more, with an intercept for each");
  const at::Tensor scores = linear_scores(call, classes);
  return {top_labels(call, scores), {.data = transformed(call, scores, call.text("post_transform"))}};
}

Results linear_regressor(const Call& call) {
  return transformed(call, linear_scores(call, call.integer("targets")), call.text("post_transform"));
}

void draw_linear_classifier(Draft& draft) {
  const std::int64_t features = draw_rows(draft).second;
  const std::int64_t classes = draw_class_count(draft);
  draft.set("coefficients", draw_reals(draft.random, classes * features));
  draft.set("intercepts", draw_reals(draft.random, classes));
  draft.set("classlabels_ints", draw_labels(draft.random, classes));
  draft.flag("multi_class");
  draft.choice("post_transform", {"LOGISTIC", "SOFTMAX"});
  draft.outputs(2);
}

void draw_linear_regressor(Draft& draft) {
  const std::int64_t features = draw_rows(draft).second;
  const std::int64_t several = draw_class_count(draft);
  const std::int64_t targets = draft.maybe("targets", several) ? several : 1;
  draft.set("coefficients", draw_reals(draft.random, targets * features));
  if (draft.random.chance(0.8)) draft.set("intercepts", draw_reals(draft.random, targets));
  if (draft.random.chance(0.3))
    draft.choice("post_transform", {"LOGISTIC", targets > 1 ? "SOFTMAX" : "NONE"});
}

}  // namespace

Operators linear_operators() {
  return {
      {"LinearClassifier", Rounding::own, linear_classifier, draw_linear_classifier, "LinearModel", 0.4},
      {"LinearRegressor", Rounding::own, linear_regressor, draw_linear_regressor, "LinearModel", 0.4},
  };
}

}  // namespace jostle::classical

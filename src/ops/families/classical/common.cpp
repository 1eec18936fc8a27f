#include "ops/families/classical/common.hpp"

#include "graph/strings.hpp"

namespace jostle {

Operators classical_operators() {
  using namespace classical;
  Operators all;
  for (const auto family :
       {tree_operators, linear_operators, svm_operators, scaling_operators, encoding_operators})
    std::ranges::move(family(), std::back_inserter(all));
  for (Operator& op : all) op.name = qualified_name(ml_domain, op.name);
  return all;
}

namespace classical {

std::optional<Tensor> list_in(const Node& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return std::nullopt;
  const Attribute* given = &found->second;
  if (const auto* integers = std::get_if<Shape>(given)) return Tensor{Type::int64, integer_list(*integers)};
  if (const auto* reals = std::get_if<std::vector<double>>(given))
    return Tensor{Type::float32, real_list(*reals)};
  if (const auto* strings = std::get_if<Names>(given)) return make_strings(*strings);
  const auto* tensor = std::get_if<Tensor>(given);
  if (tensor == nullptr) throw Invalid("{} must be a list", name);
  return Tensor{tensor->type, tensor->data.flatten()};
}

Tensor one_list_in(const Node& node, const Names& names) {
  std::vector<Tensor> given;
  for (const std::string& name : names) {
    if (std::optional<Tensor> list = list_in(node, name); list && list->size() > 0) given.push_back(*list);
  }
  if (given.size() != 1) throw Invalid("it needs exactly one of {}", join_with_and(names));
  return given.front();
}

at::Tensor reals_in(const Node& node, const std::string& name) {
  const std::optional<Tensor> plain = list_in(node, name);
  const std::optional<Tensor> wide = list_in(node, name + "_as_tensor");
  if (plain && wide) throw Invalid("{} is given twice", name);
  return plain ? plain->as_real() : (wide ? wide->as_real() : real_list({}));
}

at::Tensor matrix_in(const Node& node, const std::string& name, std::int64_t rows, std::int64_t columns) {
  const at::Tensor reals = reals_in(node, name);
  if (reals.numel() != checked_size({rows, columns}))
    throw Invalid("{} must have {} numbers", name, rows * columns);
  return reals.reshape({rows, columns});
}

Tensor labels_in(const Node& node) {
  return one_list_in(node, {"classlabels_ints", "classlabels_int64s", "classlabels_strings"});
}

std::pair<std::int64_t, std::int64_t> rows_and_features(const Call& call) {
  if (call[0].dim() != 2 || call[0].size(1) == 0) throw Unspecified("the input is no matrix of features");
  return {call[0].size(0), call[0].size(1)};
}

at::Tensor real_features(const Call& call) {
  const at::Tensor x = call.operand(0).as_real();
  return call.type() == Type::float32 ? x : call.noise.used(x, Type::float32);
}

Tensor compared_with(const Call& call, std::span<const double> marks) {
  const Tensor& x = call.operand(0);
  if (!call.noise.crude() || !is_float(x.type)) return x;
  const at::Tensor given = real_list({marks.begin(), marks.end()});
  const at::Tensor sorted = std::get<0>(given.masked_select(given.isfinite()).sort());
  if (sorted.numel() == 0) return x;
  const at::Tensor rounded = call.rounded_operands[0]->data.contiguous();
  const at::Tensor nearest =
      sorted.take(at::bucketize(rounded, (sorted.slice(0, 1) + sorted.slice(0, 0, -1)) / 2));
  const at::Tensor may_hit = (rounded != nearest) & call.may_reach_zero([&](const auto& operands) {
    return operands[0].data - nearest;
  });
  return {x.type, at::where(may_hit, nearest, x.data), x.computed};
}

at::Tensor transformed(const Call& call, const at::Tensor& scores, const std::string& transform) {
  require(contains(transforms, transform), "there is no such post_transform");
  if (transform == "NONE") return scores;
  Noise& noise = call.noise;
  const double r = format_of(Type::float32).relative_error;
  const at::Tensor given = noise.used(scores, Type::float32);
  if (transform == "LOGISTIC") return noise.approximated(noise.relative(given.sigmoid(), r));
  if (transform == "SOFTMAX") return softmax_of(call, given, 1, Type::float32);
  if (transform == "PROBIT") {
    // ONNX's own reference has a closed form that is good to 0.2%.
    const at::Tensor y = at::special_ndtri(given);
    return noise.absolute(noise.relative(nan_where(y.isinf(), y), 0x1p-9), 0x1p-10);
  }
  // Zeros stay zero, and nothing says how near to zero counts as one.
  const at::Tensor is_unclear = ((given != 0) & (given.abs() < 1e-6)).any(1, true);
  return nan_where(is_unclear, softmax_of(call, given.masked_fill(given == 0, -HUGE_VAL), 1, Type::float32));
}

Tensor labels_at(const Call& call, const at::Tensor& positions, const at::Tensor& unsure) {
  const Tensor labels = labels_in(call.node);
  return {labels.type,
          labels.data.index_select(0, call.noise.any_position(positions, unsure, labels.size()))};
}

Tensor top_labels(const Call& call, const at::Tensor& scores) {
  const auto [top, positions] = scores.max(1);
  return labels_at(call, positions, (scores == top.unsqueeze(1)).sum(1) != 1);
}

std::pair<std::int64_t, std::int64_t> draw_rows(Draft& draft) {
  Shape shape = draft.subject_shape();
  if (shape.size() == 2 && shape[1] > 0 && draft.random.chance(0.85)) {
    draft.subject();
  } else {
    // Kernels score one row, a few rows and batches of rows in different ways.
    const std::int64_t rows = draft.random.chance(0.3) ? draft.random.between(32, 300) : draft.size();
    shape = {rows, std::clamp<std::int64_t>(draft.size(), 1, 4096 / std::clamp<std::int64_t>(rows, 1, 4096))};
    draft.bind_subject(0);
    draft.operand(shape);
  }
  return {shape[0], shape[1]};
}

std::vector<double> draw_reals(Random& random, std::int64_t count, double spread) {
  std::vector<double> reals(count);
  for (double& real : reals) real = static_cast<float>(spread * random.normal());
  return reals;
}

double draw_threshold(Draft& draft) {
  const Tensor& subject = draft.subject_value();
  Random& random = draft.random;
  if (subject.size() > 0 && random.chance(0.4)) {
    const std::int64_t at = random.between(0, subject.size() - 1);
    const double element =
        is_float(subject.type) ? subject.reals()[at] : static_cast<double>(subject.integer_at(at));
    if (std::abs(element) < 0x1p100) return static_cast<float>(element);
  }
  return random.chance(0.5) ? static_cast<double>(random.between(-4, 4)) / 2 : draw_reals(random, 1).front();
}

Shape draw_labels(Random& random, std::int64_t count) {
  Shape labels = all_axes(count);
  if (random.chance(0.5)) return labels;
  std::int64_t last = random.between(-3, 1);
  for (std::int64_t& label : labels) label = last += random.between(1, 3);
  return labels;
}

std::int64_t draw_class_count(Draft& draft) {
  return draft.random.chance(0.4) ? 2 : 2 + std::clamp<std::int64_t>(draft.size(), 1, 16);
}

}  // namespace classical
}  // namespace jostle

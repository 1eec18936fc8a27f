#include "compiler/generate/sketch.hpp"

namespace jostle {

std::vector<Type> Sketch::result_types(const std::string& op) const {
  const Schema* schema = find_schema(op, opset());
  if (schema == nullptr) throw Misfit("opset {} has no {}", opset(), op);
  return drawable_types(growing_.recipe().repertoire.support.range, schema->output(0).types);
}

std::int64_t Sketch::size(std::int64_t most) {
  const std::int64_t drawn = growing_.recipe().leaves.size();
  return drawn >= 1 && drawn <= most ? drawn : random.between(1, std::min<std::int64_t>(most, 4));
}

Shape Sketch::any_shape(std::int64_t lowest_rank, std::int64_t highest_rank) {
  Shape sizes(random.between(lowest_rank, highest_rank));
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = axis > 0 && random.chance(0.2)
                      ? sizes[axis - 1]
                      : size(axis + 1 == sizes.size() ? 33 : (sizes.size() > 3 ? 5 : 9));
  return sizes;
}

std::string Sketch::input(const Shape& shape, Domain domain) {
  return input(growing_.recipe().leaves.values(type, shape, domain));
}

std::string Sketch::weight(const Shape& shape, Domain domain) {
  return constant(growing_.recipe().leaves.values(type, shape, domain));
}

Names Sketch::add_many(const std::string& op, Names inputs, Attributes attributes, Names outputs) {
  const Schema* schema = find_schema(op, opset());
  if (schema == nullptr) throw Misfit("opset {} has no {}", opset(), op);
  Node node{op, std::move(inputs), std::move(outputs), std::move(attributes)};
  const bool has_subject = !node.inputs.empty() && !node.inputs.front().empty();
  respell(node, *schema, has_subject ? value(node.inputs.front()).type : type,
          [&](const Tensor& given) { return constant(given); });
  return growing_.add(std::move(node));
}

std::string Sketch::commute(const std::string& op, const std::string& a, const std::string& b) {
  return add(op, random.chance(0.75) ? Names{a, b} : Names{b, a});
}

std::string Sketch::draw(const std::string& subject, const Names& operators) {
  constexpr int draws = 8;
  for (int attempt = 0; attempt < draws; ++attempt) {
    const Operator* op = operators.empty()
                             ? growing_.recipe().draw_operator(value(subject), /*unbiased=*/true)
                             : find_operator(random.pick(operators));
    if (op != nullptr && growing_.try_node(*op, growing_.subject_named(subject)))
      return growing_.graph().nodes.back().outputs.front();
  }
  throw Misfit("no operator fits");
}

void respell(Node& node, const Schema& schema, Type type,
             const std::function<std::string(const Tensor&)>& add_constant) {
  std::erase_if(node.attributes, [&](const auto& attribute) {
    const std::optional<std::size_t> index = schema.input_index(attribute.first);
    if (!index || schema.attributes.contains(attribute.first)) return false;
    Tensor value;
    if (const auto* list = std::get_if<Shape>(&attribute.second)) value = {Type::int64, integer_list(*list)};
    if (const auto* real = std::get_if<double>(&attribute.second)) value = make_scalar(type, *real);
    if (value.type == Type::undefined) return false;
    node.inputs.resize(std::max(node.inputs.size(), *index + 1));
    node.inputs[*index] = add_constant(value);
    return true;
  });
}

}  // namespace jostle

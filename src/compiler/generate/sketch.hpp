#pragma once

#include <ranges>
#include "compiler/generate/growing_graph.hpp"

namespace jostle {

/// Writes given nodes into a growing graph, in the spelling of its opset. Whatever does not fit the opset,
/// the values or the target throws a NoAnswer.
class Sketch {
 public:
  explicit Sketch(GrowingGraph& growing)
      : random(growing.recipe().random), type(growing.recipe().main_type), growing_(growing) {}

  Random& random;
  /// Of the leaves that are made from now on.
  Type type;

  int opset() const { return growing_.graph().opset; }
  const Tensor& value(const std::string& name) const { return growing_.values().at(name); }
  Shape shape(const std::string& name) const { return value(name).shape(); }
  const Node& last_node() const { return growing_.graph().nodes.back(); }
  /// The types that may be drawn for the first result of `op`.
  std::vector<Type> result_types(const std::string& op) const;
  /// A size for a new axis, which is not 0 and at most `most`.
  std::int64_t size(std::int64_t most = 17);
  /// A shape of a rank in this range, with no empty axis.
  Shape any_shape(std::int64_t lowest_rank, std::int64_t highest_rank);

  std::string input(const Shape& shape, Domain domain = Domain::any);
  std::string input(const Tensor& value) { return growing_.add_leaf(value, Binding::input); }
  std::string weight(const Shape& shape, Domain domain = Domain::any);
  std::string constant(const Tensor& value) { return growing_.add_leaf(value, Binding::initializer); }
  std::string scalar(double number) { return constant(make_scalar(type, number)); }
  std::string index(std::int64_t number) { return constant(make_scalar(Type::int64, number)); }
  std::string list(const Shape& numbers) { return constant({Type::int64, integer_list(numbers)}); }

  /// An attribute that the operator takes as an input in this opset becomes a constant one.
  std::string add(const std::string& op, Names inputs, Attributes attributes = {}) {
    return add_many(op, std::move(inputs), std::move(attributes), 1).front();
  }
  Names add_many(const std::string& op, Names inputs, Attributes attributes, std::size_t outputs) {
    return add_many(op, std::move(inputs), std::move(attributes), Names(outputs));
  }
  /// Each of `outputs` is empty or `omitted_output`.
  Names add_many(const std::string& op, Names inputs, Attributes attributes, Names outputs);
  /// With the operands in either order.
  std::string commute(const std::string& op, const std::string& a, const std::string& b);
  std::string cast(const std::string& x, Type to) { return add("Cast", {x}, {{"to", onnx_code(to)}}); }
  std::string transpose(const std::string& x, const Shape& order) {
    return add("Transpose", {x}, {{"perm", order}});
  }
  std::string squeeze(const std::string& x, std::int64_t axis) {
    return add("Squeeze", {x}, {{"axes", Shape{axis}}});
  }
  std::string unsqueeze(const std::string& x, std::int64_t axis) {
    return add("Unsqueeze", {x}, {{"axes", Shape{axis}}});
  }
  std::string concat(const Names& parts, std::int64_t axis) { return add("Concat", parts, {{"axis", axis}}); }
  /// Makes constants of the last node's operands from `first` on, as far as they are inputs.
  void freeze_operands(std::size_t first = 1) {
    for (const std::string& name : last_node().inputs | std::views::drop(first)) growing_.freeze(name);
  }
  /// Draws a node of one of `operators` on `subject`, or of any if there are none. Returns its first result.
  std::string draw(const std::string& subject, const Names& operators = {});

 private:
  GrowingGraph& growing_;
};

/// Turns the node's attributes that `schema` has as inputs into constants, which `add_constant` names.
/// `type` is that of the node's data.
void respell(Node& node, const Schema& schema, Type type,
             const std::function<std::string(const Tensor&)>& add_constant);

}  // namespace jostle

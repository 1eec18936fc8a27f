#pragma once

#include <functional>

#include "base/random.hpp"
#include "graph/errors.hpp"
#include "graph/schema.hpp"

namespace jostle {

/// The values that an operand needs for the result to be defined.
enum class Domain : std::uint8_t { any, nonzero, positive, small_positive, small_natural, unit };

/// The node cannot be built on the subject that was chosen.
using Misfit = Reason<struct MisfitTag>;

/// Among the outputs of a node that are still to be named, an optional one that is left out.
inline constexpr const char* omitted_output = "-";

/// A node that is being added to a growing graph. An operator's `draw` adds its inputs in order and sets its
/// attributes. Types follow from the schema: the draft keeps each type parameter consistent.
class Draft {
 public:
  Draft(Random& source, const Schema& node_schema, int graph_opset)
      : random(source), schema(node_schema), opset(graph_opset) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  virtual ~Draft() = default;

  Random& random;
  const Schema& schema;
  const int opset;

  /// The value that the graph grows from, not yet added. Throws Misfit if its rank is out of range.
  Shape subject_shape(std::int64_t lowest_rank = 0, std::int64_t highest_rank = max_rank) const;
  /// Adds that value as the next input.
  Shape subject(std::int64_t lowest_rank = 0, std::int64_t highest_rank = max_rank);
  /// The same, for operators whose meaning on empty tensors is open.
  Shape filled_subject(std::int64_t lowest_rank = 0, std::int64_t highest_rank = max_rank);
  /// Adds the subject if it is a sequence, and else a new input that holds a few tensors like it.
  Tensor sequence_subject();
  /// Gives the input at `index` the subject's type, for when other inputs come before the subject.
  void bind_subject(std::size_t index) { bind(index, subject_value().type); }
  /// Adds a value of the graph that has this shape, or a new leaf.
  void operand(const Shape& shape, Domain domain = Domain::any);
  /// Adds an operand that broadcasts with `shape`, and returns the shape of the two together.
  Shape broadcast_with(const Shape& shape, Domain domain = Domain::any);
  /// Adds an operand that broadcasts to `shape` without enlarging it.
  void broadcast_into(const Shape& shape, Domain domain = Domain::any);
  /// Adds the subject and an operand that broadcasts with it, in either order.
  void two_operands(Domain second = Domain::any);
  /// Adds a new leaf with exactly these values, most often an initializer.
  void parameter(const at::Tensor& values);
  /// The same in a given type, as when the repeats of a variadic input differ in type.
  void typed_parameter(Tensor value) { node.inputs.push_back(use_parameter(std::move(value))); }
  void scalar(double value) { parameter(at::scalar_tensor(value, at::kDouble)); }
  /// Adds indices into an axis of `size`, some negative where the opset allows.
  void indices(const Shape& shape, std::int64_t size);
  /// The same, with none negative.
  void positions(const Shape& shape, std::int64_t size);
  /// Leaves out an optional input.
  void omit() { node.inputs.emplace_back(); }
  /// Sets a list as the attribute or the input that the schema has by this name.
  void list(const std::string& name, const Shape& values);

  /// Whether the operator has this attribute or input in this opset.
  bool has(std::string_view name) const;
  /// Sets an attribute, if the operator has it in this opset.
  void set(const std::string& name, Attribute value);
  /// Sets it half of the time, and says whether it is set.
  bool maybe(const std::string& name, Attribute value);
  /// Leaves a 0-or-1 attribute out or sets it to either, and returns its value.
  bool flag(const std::string& name);
  /// Leaves a string attribute out or sets it to one of `choices`, and returns its value.
  std::string choice(const std::string& name, const std::vector<std::string>& choices);
  /// Sets `axis` or leaves its default, and returns it counted from the front.
  std::int64_t axis(std::int64_t rank);
  /// `axis` as it is, or counted from the back where the opset allows.
  std::int64_t spelled(std::int64_t axis, std::int64_t rank);
  Shape spelled(Shape axes, std::int64_t rank);
  /// Some of the axes of a tensor, at least one, in order or not.
  Shape some_axes(std::int64_t rank);
  void outputs(std::size_t count) { node.outputs.resize(count); }
  /// Leaves out one of them, if there are so many.
  void omit_output(std::size_t index) {
    if (index < node.outputs.size()) node.outputs[index] = omitted_output;
  }

  /// Builds a subgraph, whose nodes may capture any value of the graph.
  class BodyDraft {
   public:
    virtual ~BodyDraft() = default;
    /// Adds an input. Nodes are drawn to suit `first`, its value in the first iteration.
    virtual std::string input(const Tensor& first) = 0;
    /// The name under which the body can capture the subject.
    virtual std::string subject() = 0;
    /// Adds a few nodes after `from`. The result has its type, and also its shape if `same_shape`.
    virtual std::string grow(const std::string& from, bool same_shape) = 0;
    /// Adds this node, and returns the name of its result.
    virtual std::string add(const std::string& op, Names inputs, Attributes attributes = {}) = 0;
    virtual std::string constant(Tensor value) = 0;
  };
  /// Sets the attribute `name` to the body that `build` makes. That returns the names of the body's outputs.
  virtual void body(const std::string& name, const std::function<Names(BodyDraft&)>& build) = 0;

  /// The formal of the next input, or of one that is further `ahead`.
  const Formal& next_formal(std::size_t ahead = 0) const { return schema.input(node.inputs.size() + ahead); }
  /// The type of the next input, chosen now if nothing has fixed it.
  Type next_type() { return type_of(next_formal()); }
  Type type_of(const Formal& formal);
  /// Fixes the type of an input. Throws Misfit if it cannot have that type.
  void bind(std::size_t index, Type type);

  /// A size for a new axis.
  virtual std::int64_t size() = 0;
  virtual const Tensor& subject_value() const = 0;

 protected:
  using Fits = std::function<bool(at::IntArrayRef shape)>;

  /// These return the name of the value.
  virtual std::string use_subject() = 0;
  virtual std::string use_parameter(Tensor value) = 0;
  /// Replaces the subject by a new input: a sequence of tensors of these shapes.
  virtual void start_sequence(const std::vector<Shape>& shapes) = 0;
  /// An existing value whose shape `fits`, or a new one of `fresh_shape`.
  virtual std::pair<std::string, Shape> use_operand(Type type, Domain domain, const Fits& fits,
                                                    const Shape& fresh_shape) = 0;
  virtual Type choose_type(const std::vector<Type>& allowed) = 0;

  Node node{.op = schema.op, .outputs = {""}};

 private:
  Shape thinned(Shape shape);

  std::map<std::string, Type> bound_types_;
};

}  // namespace jostle

#include "ops/call.hpp"

#include <ATen/ExpandUtils.h>

#include "base/text.hpp"

namespace jostle {

const Tensor& Call::operand(std::size_t index) const {
  if (!has(index)) throw Invalid("input {} is missing", index);
  return operands[index];
}

const Attribute* Call::find_attribute(std::string_view name) const {
  if (const auto given = node.attributes.find(name); given != node.attributes.end()) return &given->second;
  const auto declared = schema.attributes.find(name);
  if (declared == schema.attributes.end()) return nullptr;
  const std::optional<Attribute>& fallback = declared->second;
  return fallback ? &*fallback : nullptr;
}

std::int64_t Call::integer_or(std::string_view name, std::int64_t fallback) const {
  return find_attribute(name) ? integer(name) : fallback;
}

std::string Call::text_or(std::string_view name, std::string_view fallback) const {
  return find_attribute(name) ? text(name) : std::string(fallback);
}

std::int64_t Call::axis(std::int64_t rank) const { return front_axis(integer("axis"), rank); }

std::optional<Shape> Call::list(std::string_view name) const {
  if (find_attribute(name)) return attribute<Shape>(name);
  const std::optional<std::size_t> index = schema.input_index(name);
  if (!index || !has(*index)) return std::nullopt;
  const Tensor& given = operands[*index];
  if (given.rank() != 1 || !is_integer(given.type)) throw Invalid("{} must be a list of integers", name);
  return Shape(given.integers().begin(), given.integers().end());
}

Shape Call::required_list(std::string_view name) const {
  std::optional<Shape> values = list(name);
  if (!values) throw Invalid("{} is missing", name);
  return std::move(*values);
}

std::int64_t Call::scalar(std::size_t index) const {
  if (operand(index).size() != 1 || operand(index).rank() > 1)
    throw Invalid("{} must be a scalar", schema.input(index).name);
  return operand(index).data.item<std::int64_t>();
}

Shape Call::broadcast_shape() const {
  Shape shape;
  for (const Tensor& each : operands) {
    const at::IntArrayRef sizes = each.data.sizes();
    if (sizes.size() > shape.size()) shape.insert(shape.begin(), sizes.size() - shape.size(), 1);
    for (std::size_t back = 1; back <= sizes.size(); ++back) {
      std::int64_t& size = shape[shape.size() - back];
      const std::int64_t other = sizes[sizes.size() - back];
      require(size == other || size == 1 || other == 1, "the operands do not broadcast");
      if (size == 1) size = other;
    }
  }
  reserve(shape);
  return shape;
}

at::Tensor Call::may_reach_zero(const std::function<at::Tensor(const std::vector<Tensor>&)>& measure) const {
  const at::Tensor now = measure(operands);
  const at::Tensor rounded =
      measure(map_to_vector(rounded_operands, [](const Tensor* each) { return *each; }));
  return (now == 0) | (rounded == 0) | (2 * (now - rounded).abs() > rounded.abs());
}

std::int64_t front_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) throw Invalid("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape front_axes(const Shape& axes, std::int64_t rank) {
  Shape front;
  for (const std::int64_t axis : axes) {
    require(!contains(front, front_axis(axis, rank)), "an axis is repeated");
    front.push_back(front_axis(axis, rank));
  }
  return front;
}

Shape all_axes(std::int64_t rank, std::int64_t first) {
  Shape axes;
  for (std::int64_t axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

bool broadcasts_into(at::IntArrayRef from, at::IntArrayRef to) { return at::is_expandable_to(from, to); }

at::Tensor along_axis(const at::Tensor& list, std::int64_t axis, std::int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = list.numel();
  return list.reshape(shape);
}

}  // namespace jostle

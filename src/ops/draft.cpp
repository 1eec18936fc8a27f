#include "ops/draft.hpp"

#include <ATen/ExpandUtils.h>

#include "base/text.hpp"
#include "ops/call.hpp"

namespace jostle {
namespace {

constexpr int first_opset_with_negative_axes = 11;
constexpr double negative_axis_chance = 0.4;
constexpr double same_shape_chance = 0.35;
constexpr double one_element_chance = 0.3;
constexpr double enlarging_chance = 0.2;

}  // namespace

Shape Draft::subject_shape(std::int64_t lowest_rank, std::int64_t highest_rank) const {
  const Tensor& value = subject_value();
  if (value.is_sequence()) throw Misfit("sequence");
  if (value.rank() < lowest_rank || value.rank() > highest_rank) throw Misfit("rank");
  return value.shape();
}

void Draft::bind(std::size_t index, Type type) {
  const Formal& formal = schema.input(index);
  if (!contains(formal.types, type) ||
      bound_types_.emplace(formal.type_parameter, type).first->second != type) {
    throw Misfit("type");
  }
}

Shape Draft::subject(std::int64_t lowest_rank, std::int64_t highest_rank) {
  Shape shape = subject_shape(lowest_rank, highest_rank);
  bind_subject(node.inputs.size());
  node.inputs.push_back(use_subject());
  return shape;
}

Shape Draft::filled_subject(std::int64_t lowest_rank, std::int64_t highest_rank) {
  if (subject_value().size() == 0) throw Misfit("empty");
  return subject(lowest_rank, highest_rank);
}

Tensor Draft::sequence_subject() {
  if (!subject_value().is_sequence()) {
    std::vector<Shape> shapes(random.between(1, 4), subject_shape());
    const bool ragged = !shapes.front().empty() && random.chance(0.4);
    for (Shape& shape : shapes) {
      if (ragged) shape.front() = size();
    }
    start_sequence(shapes);
  }
  bind_subject(node.inputs.size());
  node.inputs.push_back(use_subject());
  return subject_value();
}

void Draft::operand(const Shape& shape, Domain domain) {
  const auto fits = [&](at::IntArrayRef other) { return other.equals(shape); };
  node.inputs.push_back(use_operand(next_type(), domain, fits, shape).first);
}

Shape Draft::thinned(Shape shape) {
  if (random.chance(same_shape_chance)) return shape;
  if (random.chance(one_element_chance))
    return Shape(random.chance(0.6) ? 0 : random.between(0, std::ssize(shape)), 1);
  shape.erase(shape.begin(),
              shape.begin() + random.between(0, std::max<std::int64_t>(std::ssize(shape) - 1, 0)));
  for (std::int64_t& extent : shape) {
    if (random.chance(0.4)) extent = 1;
  }
  return shape;
}

Shape Draft::broadcast_with(const Shape& shape, Domain domain) {
  Shape larger = shape;
  if (random.chance(enlarging_chance)) {
    for (std::int64_t& extent : larger) {
      if (extent == 1 && random.chance(0.5)) extent = size();
    }
    if (larger.size() < 6 && random.chance(0.5)) larger.insert(larger.begin(), random.between(1, 3));
  }
  const auto fits = [&](at::IntArrayRef other) { return at::are_expandable(other, shape); };
  const auto [name, added] = use_operand(next_type(), domain, fits, thinned(larger));
  node.inputs.push_back(name);
  return at::infer_size(added, shape);
}

void Draft::broadcast_into(const Shape& shape, Domain domain) {
  const auto fits = [&](at::IntArrayRef other) { return broadcasts_into(other, shape); };
  node.inputs.push_back(use_operand(next_type(), domain, fits, thinned(shape)).first);
}

void Draft::two_operands(Domain second) {
  if (random.chance(second == Domain::any ? 0.6 : 0.7)) {
    broadcast_with(subject(), second);
  } else {
    bind_subject(node.inputs.size() + 1);
    broadcast_with(subject_shape());
    subject();
  }
}

void Draft::parameter(const at::Tensor& values) {
  node.inputs.push_back(use_parameter(make_tensor(next_type(), values)));
}

void Draft::indices(const Shape& shape, std::int64_t size) {
  if (size == 0 && checked_size(shape) > 0) throw Misfit("nothing to index");
  const std::int64_t lowest = opset >= first_opset_with_negative_axes && random.chance(0.5) ? -size : 0;
  parameter(generate_elements<std::int64_t>(shape, [&] { return random.between(lowest, size - 1); }));
}

void Draft::positions(const Shape& shape, std::int64_t size) {
  parameter(generate_elements<std::int64_t>(shape, [&] { return random.between(0, size - 1); }));
}

void Draft::list(const std::string& name, const Shape& values) {
  const std::optional<std::size_t> index = schema.input_index(name);
  if (!index) {
    // An attribute cannot hold an empty list.
    if (!values.empty()) set(name, values);
    return;
  }
  node.inputs.resize(*index);
  parameter(integer_list(values));
}

bool Draft::has(std::string_view name) const {
  return schema.attributes.contains(name) || schema.input_index(name);
}

void Draft::set(const std::string& name, Attribute value) {
  if (auto* real = std::get_if<double>(&value)) *real = static_cast<float>(*real);
  if (schema.attributes.contains(name)) node.attributes[name] = std::move(value);
}

bool Draft::maybe(const std::string& name, Attribute value) {
  if (random.chance(0.5)) set(name, std::move(value));
  return node.attributes.contains(name);
}

bool Draft::flag(const std::string& name) {
  if (!has(name)) return false;
  const bool fallback = std::get<std::int64_t>(schema.attributes.at(name).value_or(std::int64_t{0})) != 0;
  const bool value = random.chance(0.8) ? !fallback : fallback;
  return maybe(name, std::int64_t{value ? 1 : 0}) ? value : fallback;
}

std::string Draft::choice(const std::string& name, const std::vector<std::string>& choices) {
  if (!has(name)) return {};
  const std::optional<Attribute>& fallback = schema.attributes.at(name);
  if (fallback && random.chance(0.3)) return std::get<std::string>(*fallback);
  const std::string& chosen = random.pick(choices);
  set(name, chosen);
  return chosen;
}

std::int64_t Draft::axis(std::int64_t rank) {
  const std::optional<Attribute>& fallback = schema.attributes.at("axis");
  if (fallback && random.chance(0.25)) {
    const std::int64_t usual = std::get<std::int64_t>(*fallback);
    if (usual >= -rank && usual < rank) return front_axis(usual, rank);
  }
  const std::int64_t chosen = random.between(0, rank - 1);
  set("axis", spelled(chosen, rank));
  return chosen;
}

std::int64_t Draft::spelled(std::int64_t axis, std::int64_t rank) {
  const bool negative =
      opset >= first_opset_with_negative_axes && axis < rank && random.chance(negative_axis_chance);
  return negative ? axis - rank : axis;
}

Shape Draft::spelled(Shape axes, std::int64_t rank) {
  for (std::int64_t& each : axes) each = spelled(each, rank);
  return axes;
}

Shape Draft::some_axes(std::int64_t rank) {
  Shape axes = random.permutation(rank);
  if (rank > 0) axes.resize(random.chance(0.5) ? 1 : random.between(1, rank));
  if (random.chance(0.7)) std::ranges::sort(axes);
  return axes;
}

Type Draft::type_of(const Formal& formal) {
  const auto bound = bound_types_.find(formal.type_parameter);
  if (bound != bound_types_.end()) return bound->second;
  return bound_types_[formal.type_parameter] = choose_type(formal.types);
}

}  // namespace jostle

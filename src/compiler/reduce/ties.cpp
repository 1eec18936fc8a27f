// Smaller tensors for fused operators, which tie sizes that differ: a width to a number of heads, or the
// length of a mask to the past and the new tokens. Sets of such numbers shrink together, and the interpreter
// rejects the sets that are wrong.
#include <set>

#include "compiler/reduce/reducer.hpp"

namespace jostle {
namespace {

/// The sets are many, so this waits until the case is down to a few nodes.
constexpr int most_tied_nodes = 3;
constexpr std::size_t most_tied_numbers = 12;

/// In a set of numbers, this stands for the elements of the int32 leaves, which hold lengths.
constexpr std::int64_t stored_lengths = 0;

/// Dividing suits numbers that are tied by a product, and subtracting those that are tied by a sum.
struct Shrinking {
  bool divides;
  std::int64_t amount;

  bool suits(std::int64_t number) const { return divides ? number % amount == 0 : number > amount; }
  std::int64_t operator()(std::int64_t number) const { return divides ? number / amount : number - amount; }
  int most_together() const { return divides ? 6 : 4; }
};

void edit_integer_attributes(Graph& graph, const std::function<void(std::int64_t&)>& change) {
  for (Node& node : graph.nodes) {
    for (auto& [name, value] : node.attributes) {
      if (auto* number = std::get_if<std::int64_t>(&value)) change(*number);
      if (auto* list = std::get_if<Shape>(&value)) std::ranges::for_each(*list, change);
    }
  }
}

/// The sizes of axes and the attributes that `shrinking` suits, the largest first.
Shape shrinkable_numbers(Graph graph, const Shrinking& shrinking) {
  std::set<std::int64_t, std::greater<>> numbers;
  const auto note = [&](std::int64_t number) {
    if (number > 1 && shrinking.suits(number)) numbers.insert(number);
  };
  edit_integer_attributes(graph, note);
  edit_leaves(graph, [&](const std::string& /*name*/, const Tensor& value) {
    std::ranges::for_each(value.data.sizes(), note);
    if (value.type == Type::int32) numbers.insert(stored_lengths);
  });
  return {numbers.begin(), numbers.end()};
}

void shrink_together(Graph& graph, const Shape& chosen, const Shrinking& shrinking) {
  const auto is_chosen = [&](std::int64_t number) { return number > 1 && contains(chosen, number); };
  edit_integer_attributes(graph, [&](std::int64_t& number) {
    if (is_chosen(number)) number = shrinking(number);
  });
  edit_leaves(graph, [&](const std::string& /*name*/, Tensor& value) {
    for (std::int64_t axis = 0; axis < value.rank(); ++axis) {
      const std::int64_t size = value.data.size(axis);
      if (is_chosen(size)) value.data = value.data.narrow(axis, 0, shrinking(size)).contiguous();
    }
    if (value.type == Type::int32 && value.rank() <= 1 && contains(chosen, stored_lengths))
      value.data = map_elements<std::int64_t>(value.data, shrinking).clamp_min(0);
  });
}

/// Whether the reference takes the graph. That is far cheaper to ask than the reducer.
bool has_answer(const Graph& graph) try {
  return !Interpreter(graph).values().empty();
} catch (const NoAnswer&) {
  return false;
}

bool shrink_some_set(Reducer& reducer, const Shrinking& shrinking) {
  const Shape numbers = shrinkable_numbers(reducer.graph(), shrinking);
  if (numbers.size() > most_tied_numbers) return false;
  for (unsigned members = 1; members < 1U << numbers.size() && !reducer.exhausted(); ++members) {
    if (std::popcount(members) > shrinking.most_together()) continue;
    Shape chosen;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if ((members >> i) % 2 == 1) chosen.push_back(numbers[i]);
    }
    Graph candidate = reducer.graph();
    shrink_together(candidate, chosen, shrinking);
    if (has_answer(candidate) && reducer.attempt(std::move(candidate))) return true;
  }
  return false;
}

}  // namespace

bool reduce_ties(Reducer& reducer) {
  if (reducer.graph().size() > most_tied_nodes ||
      std::ranges::none_of(reducer.graph().nodes, is_contrib, &Node::op))
    return false;
  bool changed = false;
  for (const Shrinking shrinking :
       {Shrinking{true, 2}, {true, 3}, {true, 5}, {false, 16}, {false, 4}, {false, 1}}) {
    while (shrink_some_set(reducer, shrinking)) changed = true;
  }
  return changed;
}

}  // namespace jostle

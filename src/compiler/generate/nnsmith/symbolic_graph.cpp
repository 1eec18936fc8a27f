#include "compiler/generate/nnsmith/symbolic_graph.hpp"

#include "compiler/generate/sketch.hpp"

namespace jostle {
namespace {

/// NNSmith's cap on the elements of a tensor.
constexpr std::int64_t most_elements = 1 << 16;
/// The solver's own count of its work. Unlike a time limit, it stops at the same point in every run.
constexpr unsigned resource_limit = 20000;
constexpr int bin_count = 7;

Shape numbers_of(const z3::model& model, const Sizes& sizes) {
  Shape numbers;
  for (const z3::expr& size : sizes) {
    if (!model.eval(size, /*model_completion=*/true).is_numeral_i64(numbers.emplace_back()))
      numbers.back() = INT64_MAX;
  }
  return numbers;
}

bool is_within_cap(const z3::model& model, const Sizes& shape) {
  double elements = 1;
  for (const std::int64_t size : numbers_of(model, shape)) elements *= static_cast<double>(size);
  return elements <= most_elements;
}

/// A random part of one of the bins [1, 2), [2, 4), ... [32, 64) and [64, infinity).
z3::expr draw_range(const Unknown& unknown, Random& random) {
  const bool may_be_negative = unknown.range == Unknown::Range::any;
  const std::int64_t bin = random.between(unknown.range == Unknown::Range::positive ? 0 : -1, bin_count - 1);
  if (bin < 0) return unknown.symbol == 0;
  const z3::expr magnitude = may_be_negative && random.chance(0.3) ? -unknown.symbol : unknown.symbol;
  if (bin == bin_count - 1) return magnitude >= 1 << bin;
  const auto draw = [&] { return static_cast<int>(std::exp2(static_cast<double>(bin) + random.unit())); };
  const auto [low, high] = std::minmax({draw(), draw()});
  return magnitude >= low && magnitude <= high;
}

}  // namespace

SymbolicGraph::SymbolicGraph(z3::context& context, Recipe& recipe)
    : context_(context),
      recipe_(recipe),
      random_(recipe.random),
      solver_(context, z3::solver::simple()),
      model_(context) {
  solver_.set("rlimit", resource_limit);
  Specifier specifier{context_, random_, symbols_made_};
  const SymbolicType first{Type::float32, specifier.unknowns(random_.between(1, max_symbolic_rank))};
  if (!try_node(specifier.node, {first.shape})) throw Misfit("the solver gave up");
  values_.push_back({first});
}

bool SymbolicGraph::is_lacking(const Rule& rule, Type type) const {
  return !contains(recipe_.repertoire.menu(recipe_.opset, type), find_operator(rule.op));
}

bool SymbolicGraph::try_constraints(const std::vector<z3::expr>& constraints,
                                    const std::vector<Sizes>& new_shapes) {
  solver_.push();
  for (const z3::expr& constraint : constraints) solver_.add(constraint);
  if (solver_.check() == z3::sat) {
    // The cap is a product of unknowns. Checking it on the solution is far quicker than solving for it.
    const z3::model model = solver_.get_model();
    const auto fits = [&](const Sizes& shape) { return is_within_cap(model, shape); };
    if (std::ranges::all_of(new_shapes, fits) && std::ranges::all_of(shapes_, fits)) {
      model_ = model;
      return true;
    }
  }
  solver_.pop();
  return false;
}

bool SymbolicGraph::try_node(const SymbolicNode& node, std::vector<Sizes> new_shapes) {
  std::ranges::transform(node.weights, std::back_inserter(new_shapes), &SymbolicNode::Weight::shape);
  if (!node.constraints.empty() && !try_constraints(node.constraints, new_shapes)) return false;
  if (!node.constraints.empty()) shapes_.insert(shapes_.end(), new_shapes.begin(), new_shapes.end());
  unknowns_.insert(unknowns_.end(), node.unknowns.begin(), node.unknowns.end());
  return true;
}

bool SymbolicGraph::try_insertion() {
  const Rule& rule = random_.pick(all_rules());
  try {
    return random_.chance(0.5) ? insert_forward(rule) : insert_backward(rule);
  } catch (const Misfit&) {
    return false;
  }
}

bool SymbolicGraph::insert_forward(const Rule& rule) {
  Insertion insertion{.result = values_.size()};
  Rule::Operands operands;
  std::optional<Type> data;
  for (const auto [lowest, highest] : rule.ranks) {
    const bool is_condition = rule.op == "Where" && operands.empty();
    std::vector<std::size_t> candidates;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const SymbolicType& each = values_[i].type;
      const bool right_type =
          is_condition
              ? each.type == Type::boolean
              : (data ? each.type == *data : contains(rule.types, each.type) && !is_lacking(rule, each.type));
      if (right_type && each.rank() >= lowest && each.rank() <= highest) candidates.push_back(i);
    }
    if (candidates.empty()) return false;
    operands.push_back(values_[insertion.operands.emplace_back(random_.pick(candidates))].type);
    if (!is_condition) data = operands.back().type;
  }
  Specifier specifier{context_, random_, symbols_made_, {rule.op}};
  const SymbolicType result = rule.specify(specifier, operands);
  if (!try_node(specifier.node, {result.shape})) return false;
  values_.push_back({result, false});
  insertion.node = std::move(specifier.node);
  nodes_.push_back(std::move(insertion));
  return true;
}

bool SymbolicGraph::insert_backward(const Rule& rule) {
  std::vector<std::size_t> placeholders;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (values_[i].is_placeholder) placeholders.push_back(i);
  }
  const std::size_t replaced = random_.pick(placeholders);
  const SymbolicType wanted = values_[replaced].type;
  // The rules only run forward, so operand types and ranks are guessed until the result's come out right.
  constexpr int guesses = 6;
  for (int guess = 0; guess < guesses; ++guess) {
    const Type data = guess % 2 == 0 && contains(rule.types, wanted.type) && rule.op != "Cast"
                          ? wanted.type
                          : random_.pick(rule.types);
    if (is_lacking(rule, data)) continue;
    Specifier specifier{context_, random_, symbols_made_, {rule.op}};
    Rule::Operands operands;
    std::vector<Sizes> shapes;
    for (const auto [lowest, highest] : rule.ranks) {
      const std::int64_t rank = random_.chance(0.6) ? std::clamp<std::int64_t>(wanted.rank(), lowest, highest)
                                                    : random_.between(lowest, highest);
      const Type type = rule.op == "Where" && operands.empty() ? Type::boolean : data;
      operands.push_back({type, shapes.emplace_back(specifier.unknowns(rank))});
    }
    const SymbolicType result = rule.specify(specifier, operands);
    if (result.type != wanted.type || result.rank() != wanted.rank()) continue;
    for (std::int64_t axis = 0; axis < wanted.rank(); ++axis)
      specifier.require(result.shape[axis] == wanted.shape[axis]);
    if (!try_node(specifier.node, shapes)) return false;

    Insertion insertion{std::move(specifier.node), {}, replaced};
    for (const SymbolicType& operand : operands) {
      insertion.operands.push_back(values_.size());
      values_.push_back({operand});
    }
    values_[replaced].is_placeholder = false;
    nodes_.insert(nodes_.begin(), std::move(insertion));
    return true;
  }
  return false;
}

void SymbolicGraph::bin_unknowns() {
  std::vector<z3::expr> ranges;
  for (const std::int64_t i : random_.permutation(std::ssize(unknowns_)))
    ranges.push_back(draw_range(unknowns_[i], random_));
  while (!ranges.empty() && !try_constraints(ranges))
    ranges.erase(ranges.begin() + std::ssize(ranges) / 2, ranges.end());
}

Graph SymbolicGraph::concretize() {
  GrowingGraph growing(recipe_);
  Sketch sketch(growing);
  Names names(values_.size());
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (!values_[i].is_placeholder) continue;
    const Tensor value =
        uniform_values(random_, values_[i].type.type, numbers_of(model_, values_[i].type.shape), 3, 7);
    names[i] =
        growing.graph().inputs.empty() || random_.chance(0.5) ? sketch.input(value) : sketch.constant(value);
  }
  for (const auto& [node, operands, result] : nodes_) {
    Names inputs = map_to_vector(operands, [&](std::size_t operand) { return names[operand]; });
    for (const auto& [shape, domain] : node.weights) {
      const double low = domain == Domain::positive ? 0.5 : -1;
      inputs.push_back(sketch.constant(
          uniform_values(random_, values_[result].type.type, numbers_of(model_, shape), low, 1)));
    }
    Attributes attributes = node.attributes;
    for (const auto& [name, list] : node.lists) attributes[name] = numbers_of(model_, list);
    names[result] = sketch.add(node.op, inputs, attributes);
  }
  return std::move(growing).finish().graph;
}

}  // namespace jostle

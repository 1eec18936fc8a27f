// Operators as NNSmith specifies them: constraints on the operands' shapes and on the attributes, and a rule
// for the result's shape, all over solver integers.
#pragma once

#include <z3++.h>

#include "compiler/generate/recipe.hpp"

namespace jostle {

inline constexpr int max_symbolic_rank = 5;

using Sizes = std::vector<z3::expr>;

struct SymbolicType {
  Type type;
  Sizes shape;

  std::int64_t rank() const { return std::ssize(shape); }
};

/// An integer that binning may steer. Padding may also be zero, or negative.
struct Unknown {
  enum class Range : std::uint8_t { positive, natural, any };
  z3::expr symbol;
  Range range = Range::positive;
};

/// One node with its numbers still open.
struct SymbolicNode {
  struct Weight {
    Sizes shape;
    Domain domain;
  };

  std::string op;
  Attributes attributes;
  /// Lists that become attributes or constant inputs of these names.
  std::map<std::string, Sizes> lists;
  /// Constant inputs after the operands.
  std::vector<Weight> weights;
  std::vector<z3::expr> constraints;
  std::vector<Unknown> unknowns;
};

/// Serves a rule while it specifies a node.
struct Specifier {
  z3::context& context;
  Random& random;
  /// Counts the symbols of the whole graph.
  int& symbols_made;
  SymbolicNode node;

  z3::expr number(std::int64_t value) const { return context.int_val(value); }
  z3::expr unknown(Unknown::Range range = Unknown::Range::positive);
  Sizes unknowns(std::int64_t count);
  void require(const z3::expr& condition) { node.constraints.push_back(condition); }
  z3::expr product(std::span<const z3::expr> sizes) const;
};

struct Rule {
  struct Ranks {
    int lowest = 0;
    int highest = max_symbolic_rank;
  };
  using Operands = std::vector<SymbolicType>;

  std::string op;
  /// One for each operand.
  std::vector<Ranks> ranks;
  /// Those that the data may have. Only the first operand of Where has a type of its own.
  std::vector<Type> types;
  /// Gives the result. Throws Misfit if the ranks do not suit each other.
  std::function<SymbolicType(Specifier&, const Operands&)> specify;
};

const std::vector<Rule>& all_rules();

}  // namespace jostle

#pragma once

#include "compiler/feedback/avoidance.hpp"
#include "compiler/generate/leaves.hpp"
#include "compiler/generate/support.hpp"
#include "ops/operator.hpp"

namespace jostle {

/// The formal whose type an operator's subject must have.
const Formal& subject_formal(const Operator& op, const Schema& schema);

/// What may be drawn in a run: the chosen operators, on the types that the target runs them on.
class Repertoire {
 public:
  using Menu = std::vector<const Operator*>;

  /// Throws InputError if that leaves nothing.
  Repertoire(Policy run_policy, Support run_support);

  const Policy policy;
  Support support;

  /// Leaves out what `learnt` lacks too. Throws InputError like the constructor.
  void narrow_to(const Support& learnt);

  /// The operators that can grow from a tensor, or a sequence, of `type`.
  const Menu& menu(int opset, Type type, bool sequence = false) const;
  /// Those with a menu, ascending.
  const std::vector<int>& opsets() const { return opsets_; }
  bool allows(const std::string& op) const;
  /// Whether the evaluated node is allowed, and the target is not known to lack its kernel.
  bool admits(const Node& node, int opset, const Values& values) const;

 private:
  void fill_menus();

  std::map<std::tuple<int, Type, bool>, Menu> menus_;
  std::vector<int> opsets_;
};

/// The choices that hold for the whole of one case.
struct Recipe {
  Recipe(const Repertoire& run_repertoire, Random& source, int case_opset, Type case_type);

  const Repertoire& repertoire;
  const Policy& policy;
  Random& random;
  LeafSource leaves;
  int opset;
  /// Free type parameters take `main_type` where they can, except with `any_type_chance`.
  Type main_type;
  double any_type_chance = 0.3;
  /// Swarm testing: the case favours about this share of the operators, which then form patterns that a
  /// uniform draw over all of them never would.
  double favoured_share = 0;
  const Avoidance* avoidance = nullptr;

  /// An operator to grow from `subject`, or null if there is none. `unbiased` ignores the favourites.
  const Operator* draw_operator(const Tensor& subject, bool unbiased = false);

 private:
  std::uint64_t swarm_salt_;
};

}  // namespace jostle

#pragma once

#include "compiler/generate/policy.hpp"
#include "compiler/generate/support.hpp"
#include "compiler/oracle/trial.hpp"

namespace jostle {

/// The default strategy. A case is a pure function of the build, the policy, the support table, the seed and
/// the index.
class Generator {
 public:
  /// Throws InputError if the policy and the target leave no operator to draw.
  Generator(Policy policy, Support support);

  /// A valid case of exactly `policy.nodes` nodes. Throws InputError if the chosen operators cannot make one.
  Trial generate(std::uint64_t seed, std::uint64_t index) const;

 private:
  using Menu = std::vector<const Operator*>;

  std::optional<Graph> draw_graph(Random& random) const;
  int draw_opset(Random& random) const;
  Type draw_type(Random& random, int opset) const;
  const Menu& menu(int opset, Type subject) const;

  Policy policy_;
  Support support_;
  /// The operators that the target runs on a subject, by opset and type.
  std::map<std::pair<int, Type>, Menu> menus_;
  /// Those with a menu, ascending.
  std::vector<int> opsets_;
};

}  // namespace jostle

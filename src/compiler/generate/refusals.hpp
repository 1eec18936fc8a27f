#pragma once

#include "compiler/generate/support.hpp"
#include "targets/target.hpp"

namespace jostle {

/// Completes a partial table during a run. When a target refuses a case, this finds a node that it refuses
/// alone, and asks all about that operator. The cache only saves the asking, so it changes no case.
class Refusals {
 public:
  /// What the target and its baseline both lack of such an operator. Nothing if the evaluated graph, which
  /// the target refused with this `message`, has no operator that is new here and at fault.
  std::optional<Support> learn_from(Target& target, const Graph& graph, const Values& values,
                                    const std::string& message);

 private:
  struct Record {
    /// Empty until the first refusal.
    std::optional<Support> basics;
    std::set<std::string> learnt_operators;
    /// Values of `kernel_key`, for a target that must compile a node to answer.
    std::set<std::string> taken_kernels;
  };

  bool refuses_alone(Target& target, const Graph& graph, std::size_t index, const Values& values);
  const Support& basics_of(Target& target);
  Support lacks_of(Target& target, const std::string& op);

  std::map<const Target*, Record> records_;
};

}  // namespace jostle

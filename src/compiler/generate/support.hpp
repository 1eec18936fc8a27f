#pragma once

#include <unordered_set>

#include "base/text.hpp"
#include "graph/schema.hpp"
#include "targets/range.hpp"

namespace jostle {

/// What a target is known to lack, so that the generator does not draw it.
struct Support {
  int max_opset = min_opset;
  /// Values of `kernel_key` and `subject_key`.
  std::unordered_set<std::string> lacking;
  /// Values of `forms_of`.
  std::unordered_set<std::uint64_t> refused_forms;
  Range range;
  bool has_local_functions = true;
  bool has_second_runs = true;
  /// Whether the target rewrites models, and so does nothing with most operators.
  bool rewrites = false;
  /// Whether operators are still to be asked about, each once the target refuses it.
  bool is_partial = false;

  /// Whether the evaluated graph is within the range, and has no refused form.
  bool covers(const Graph& graph, const Values& values) const;
  /// Whether the range leaves out every value of this type, or every sequence.
  bool rules_out(Type type, bool is_sequence = false) const;
  /// Leaves what both support.
  void narrow_to(const Support& other);
  /// Adds what only the other supports.
  void widen_to(const Support& other);
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Support, max_opset, lacking, refused_forms, range,
                                                has_local_functions, has_second_runs, rewrites, is_partial)

/// Hashes of the ways in which a node is written, such as with an attribute or with axes that are no
/// constant.
std::vector<std::uint64_t> forms_of(const Node& node, const Graph& graph, const Values& values);

/// The opset whose answers hold for this schema: usually the one that introduced it. A target may stand in
/// for a missing kernel with the operator's function body, and whether it can differs from opset to opset.
int kernel_opset(const Schema& schema);

/// Names the kernel that a node needs: its operator, version, and the type of each type parameter.
std::string kernel_key(const Node& node, const Schema& schema, const Values& values);

/// Names all the kernels of an operator that take a subject of `type`.
std::string subject_key(const Schema& schema, Type type);

}  // namespace jostle

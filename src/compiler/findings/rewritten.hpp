// The model that a target wrote, as a finding shows it beside the case.
#pragma once

#include "compiler/oracle/trial.hpp"

namespace jostle {

struct ShownModel {
  /// As `list_graph` and `describe_graph` give them. For a model that a Graph cannot hold, the first is
  /// ONNX's own text and the second is null. Both are empty if it is no model at all.
  std::string listing;
  Json graph;
};

/// It may be invalid, and is then shown with as many types as the reference can work out.
ShownModel show_rewritten(const Rewritten& rewritten, const Trial& trial);

}  // namespace jostle

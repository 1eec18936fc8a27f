#include "targets/pytorch.hpp"

#include "interp/torch_program.hpp"
#include "targets/rewriting.hpp"

namespace jostle {

Outcome run_as_program(const Graph& graph, const Mode& mode, bool exports, const RunProgram& run) {
  TorchProgram program;
  try {
    program = record_program(graph);
  } catch (const NoAnswer& error) {
    return {Outcome::Kind::unsupported, {}, fmt::format("it has no PyTorch program: {}", error.what())};
  }
  if (mode.load_only) return {};
  // The time limit grows with the nodes.
  program.signature.nodes = graph.nodes;
  Script file;
  file.add(template_file("compiler_repro"), "program", {{"PROGRAM", program.text}});
  const Outcome outcome = run(file.text(), program.signature, mode);
  const bool is_export = exports && mode.optimize && outcome.kind == Outcome::Kind::ran;
  if (!is_export) return outcome;
  const bool is_bytes = outcome.outputs.size() == 1 && !outcome.outputs.front().is_sequence();
  return run_exported({.model = is_bytes ? to_bytes(outcome.outputs.front()) : ""}, program.signature);
}

}  // namespace jostle

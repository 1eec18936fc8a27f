#include "targets/pytorch.hpp"

#include <onnx/inliner/inliner.h>

#include "graph/proto.hpp"
#include "graph/validate.hpp"
#include "interp/interpreter.hpp"
#include "interp/torch_program.hpp"

namespace jostle {
namespace {

/// What the reference makes of the exported model in `outcome`.
Outcome run_export(const Outcome& outcome, const Graph& signature) {
  onnx::ModelProto model;
  if (outcome.outputs.size() != 1 || outcome.outputs[0].is_sequence() ||
      !model.ParseFromString(to_bytes(outcome.outputs[0])))
    return {Outcome::Kind::error, {}, "the export is no ONNX model"};
  try {
    validate(model = with_function_defaults(std::move(model)));
    if (model.functions_size() > 0) onnx::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
    Graph graph = from_proto(model);
    for (const std::string& name : graph.inputs) {
      if (!signature.is_input(name)) throw Unsupported("the export has renamed an input");
      graph.leaves[name] = signature.leaves.at(name);
    }
    const Interpreter run(graph);
    // Where ONNX leaves a result open, another runtime may give what PyTorch does.
    if (run.notes().open_results() > 0) throw Unspecified("ONNX leaves a result of the export open");
    Outcome answer;
    for (const std::string& name : graph.outputs) answer.outputs.push_back(run.values().at(name));
    return answer;
  } catch (const Invalid& error) {
    return {Outcome::Kind::error, {}, fmt::format("the export is invalid: {}", error.what())};
  } catch (const NoAnswer& error) {
    return {Outcome::Kind::unsupported, {}, error.what()};
  }
}

}  // namespace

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
  return is_export ? run_export(outcome, program.signature) : outcome;
}

}  // namespace jostle

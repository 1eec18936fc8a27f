#include "targets/rewriting.hpp"

#include "graph/interface.hpp"
#include "graph/proto.hpp"
#include "graph/validate.hpp"
#include "interp/interpreter.hpp"

namespace jostle {
namespace {

/// What is wrong with a model, as the end of a sentence about it.
struct Flaw {
  std::string_view stage;
  std::string words;
};

onnx::ModelProto parse_rewritten(const std::string& bytes) {
  onnx::ModelProto model;
  require(model.ParseFromString(bytes) && model.has_graph(), "it is no ONNX model");
  if (opset_of(model) > max_opset()) throw Unsupported("the reference lacks opset {}", opset_of(model));
  if (std::ranges::any_of(model.graph().initializer(), &onnx::TensorProto::external_data_size))
    throw Unsupported("the model that came back has its weights in other files");
  return with_function_defaults(std::move(model));
}

/// Throws a NoAnswer.
std::vector<Interpreter> runs_of(const Graph& graph) {
  std::vector<Interpreter> runs{Interpreter(graph)};
  if (!graph.second_inputs.empty()) runs.emplace_back(graph.second_run());
  return runs;
}

/// The runs of a model on the inputs of `given`.
std::vector<Interpreter> runs_of(onnx::ModelProto model, const Graph& given) {
  inline_functions(model);
  drop_defaults(*model.mutable_graph(), given.inputs);
  Graph graph = from_proto(model);
  for (const std::string& name : graph.inputs) {
    if (!given.is_input(name)) throw Unsupported("the model that came back has renamed an input");
    graph.leaves[name] = given.leaves.at(name);
    if (given.second_inputs.contains(name)) graph.second_inputs[name] = given.second_inputs.at(name);
  }
  std::vector<Interpreter> runs = runs_of(graph);
  // The inputs that differ in the second run may be gone.
  if (graph.second_inputs.empty() && !given.second_inputs.empty()) runs.push_back(runs.front());
  return runs;
}

/// For a model that has run.
std::optional<Flaw> flaw_in_declarations(const onnx::ModelProto& model,
                                         const std::vector<Interpreter>& runs) {
  std::optional<Flaw> flaw;
  try {
    validate_exported(model);
  } catch (const Invalid& error) {
    flaw = {operands_stage, fmt::format("is invalid: {}", error.what())};
  }
  for (const Interpreter& run : runs) {
    if (std::string untrue = first_untrue_declaration(model, run.values()); !untrue.empty())
      flaw = {declarations_stage, std::move(untrue)};
    if (flaw && is_misinferred(model, run.values())) return std::nullopt;
  }
  return flaw;
}

/// Without an `original`, the model is an export.
Outcome outcome_for(Rewritten rewritten, const Graph& given, const onnx::ModelProto* original,
                    bool drops_unused_inputs) {
  Outcome outcome;
  std::optional<Flaw> flaw;
  const auto note = [&](std::string_view kind, std::string words) {
    if (!flaw && !words.empty()) flaw = {kind, std::move(words)};
  };
  std::string_view stage = form_stage;
  try {
    const onnx::ModelProto model = parse_rewritten(rewritten.model);
    if (original != nullptr)
      note(interface_stage, first_change_of_ports(original->graph(), model.graph(), drops_unused_inputs));
    require(model.ir_version() <=
                std::max<std::int64_t>(onnx::IR_VERSION, original != nullptr ? original->ir_version() : 0),
            "there is no such IR version");
    require_well_formed(model);
    if (original != nullptr && given.nodes.empty() && original->graph().node_size() > 0) {
      if (!flaw) note(interface_stage, first_redeclared_port(original->graph(), model.graph()));
      throw Unsupported("the reference cannot run it whole");
    }
    stage = operands_stage;
    const std::vector<Interpreter> runs = runs_of(model, given);
    outcome.open_results = runs.front().notes().open_results();
    // Where ONNX leaves a result open, another runtime may give what the program does.
    if (original == nullptr && outcome.open_results > 0)
      throw Unspecified("ONNX leaves a result of the export open");
    if (!flaw) flaw = flaw_in_declarations(model, runs);
    if (!flaw && original != nullptr)
      note(interface_stage, first_redeclared_port(original->graph(), model.graph()));
    // Outputs that have changed their places say nothing more.
    const bool has_outputs = original == nullptr || std::ranges::equal(model.graph().output(), given.outputs,
                                                                       {}, &onnx::ValueInfoProto::name);
    for (const Interpreter& run : std::span(runs).first(has_outputs ? runs.size() : 0)) {
      for (const onnx::ValueInfoProto& output : model.graph().output())
        outcome.outputs.push_back(run.values().at(output.name()));
    }
  } catch (const Invalid& error) {
    note(stage, fmt::format("is invalid: {}", error.what()));
  } catch (const NoAnswer& error) {
    outcome = {Outcome::Kind::unsupported, {}, error.what()};
  }
  if (flaw) {
    outcome.kind = Outcome::Kind::error;
    outcome.message = one_line((original != nullptr ? "the rewritten model " : "the export ") + flaw->words);
    outcome.stage = flaw->stage;
  }
  outcome.rewritten = std::move(rewritten);
  return outcome;
}

}  // namespace

Outcome run_rewritten(Rewritten rewritten, const Graph& graph, const onnx::ModelProto& original,
                      bool drops_unused_inputs) {
  return outcome_for(std::move(rewritten), graph, &original, drops_unused_inputs);
}

Outcome run_exported(Rewritten exported, const Graph& signature) {
  return outcome_for(std::move(exported), signature, nullptr, /*drops_unused_inputs=*/true);
}

Outcome run_unchanged(const Graph& graph) try {
  Outcome outcome;
  for (const Interpreter& run : runs_of(graph)) {
    for (const std::string& name : graph.outputs) outcome.outputs.push_back(run.values().at(name));
  }
  return outcome;
} catch (const NoAnswer&) {
  return {Outcome::Kind::unsupported, {}, "only the reference can judge a rewrite"};
}

}  // namespace jostle

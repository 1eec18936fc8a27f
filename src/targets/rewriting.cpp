#include "targets/rewriting.hpp"

#include "graph/interface.hpp"
#include "graph/proto.hpp"
#include "graph/validate.hpp"
#include "interp/interpreter.hpp"

namespace jostle {
namespace {

using Misdeclared = Reason<struct MisdeclaredTag>;

onnx::ModelProto parse_rewritten(const std::string& bytes) {
  onnx::ModelProto model;
  require(model.ParseFromString(bytes) && model.has_graph(), "it is no ONNX model");
  if (opset_of(model) > max_opset()) throw Unsupported("the reference lacks opset {}", opset_of(model));
  if (std::ranges::any_of(model.graph().initializer(), &onnx::TensorProto::external_data_size))
    throw Unsupported("the model that came back has its weights in other files");
  return with_function_defaults(std::move(model));
}

/// One for each run of `given`. Throws a NoAnswer.
std::vector<Interpreter> runs_of(onnx::ModelProto model, const Graph& given) {
  inline_functions(model);
  Graph graph = from_proto(model);
  for (const std::string& name : graph.inputs) {
    if (!given.is_input(name)) throw Unsupported("the export has renamed an input");
    graph.leaves[name] = given.leaves.at(name);
    if (given.second_inputs.contains(name)) graph.second_inputs[name] = given.second_inputs.at(name);
  }
  std::vector<Interpreter> runs{Interpreter(graph)};
  if (!given.second_inputs.empty()) runs.emplace_back(graph.second_run());
  return runs;
}

/// Whether ONNX's own inference gets a value wrong without any help from the target, which may rely on it.
bool is_misinferred(onnx::ModelProto model, const Values& values) {
  model.mutable_graph()->clear_value_info();
  for (onnx::ValueInfoProto& output : *model.mutable_graph()->mutable_output()) output.clear_type();
  inline_and_infer(model);
  return !misdeclared_values(model, values).empty();
}

/// The same as `runs_of`, for a model that must be valid and declare only what is true.
std::vector<Interpreter> checked_runs_of(const onnx::ModelProto& model, const Graph& given) {
  require_well_formed(model);
  std::optional<Invalid> objection;
  try {
    validate_exported(model);
  } catch (const Invalid& error) {
    objection = error;
  }
  std::vector<Interpreter> runs;
  try {
    runs = runs_of(model, given);
  } catch (const NoAnswer&) {
    if (objection) throw Invalid(*objection);
    throw;
  }
  for (const Interpreter& run : runs) {
    const std::string untrue = first_untrue_declaration(model, run.values());
    if ((untrue.empty() && !objection) || is_misinferred(model, run.values())) continue;
    if (!untrue.empty()) throw Misdeclared("{}", untrue);
    throw Invalid(*objection);
  }
  return runs;
}

/// `run` gives the reference's runs of the parsed model, and `subject` is what messages call it.
template <class Run>
Outcome outcome_for(Rewritten rewritten, std::string_view subject, const Run& run) {
  Outcome outcome;
  const auto fail = [&](std::string_view stage, std::string_view verb, const NoAnswer& error) {
    outcome = {.kind = Outcome::Kind::error,
               .message = one_line(fmt::format("{} {}{}", subject, verb, error.what())),
               .stage = std::string(stage)};
  };
  try {
    const onnx::ModelProto model = parse_rewritten(rewritten.model);
    for (const Interpreter& each : run(model)) {
      for (const onnx::ValueInfoProto& output : model.graph().output())
        outcome.outputs.push_back(each.values().at(output.name()));
    }
  } catch (const Misdeclared& error) {
    fail(declarations_stage, "", error);
  } catch (const Invalid& error) {
    fail(validity_stage, "is invalid: ", error);
  } catch (const Unspecified& error) {
    fail(validity_stage, "has no defined result: ", error);
  } catch (const NoAnswer& error) {
    outcome = {Outcome::Kind::unsupported, {}, error.what()};
  }
  outcome.rewritten = std::move(rewritten);
  return outcome;
}

}  // namespace

Outcome run_rewritten(Rewritten rewritten, const Graph& graph, const onnx::ModelProto& original,
                      bool drops_unused_inputs) {
  return outcome_for(std::move(rewritten), "the rewritten model", [&](const onnx::ModelProto& model) {
    const std::string change =
        first_change_of_interface(original.graph(), model.graph(), drops_unused_inputs);
    if (!change.empty()) throw Misdeclared("{}", change);
    return checked_runs_of(model, graph);
  });
}

Outcome run_exported(Rewritten exported, const Graph& signature) {
  return outcome_for(std::move(exported), "the export", [&](const onnx::ModelProto& model) {
    // Where ONNX leaves a result open, another runtime may give what the program does.
    try {
      std::vector<Interpreter> runs = checked_runs_of(model, signature);
      if (runs.front().notes().open_results() > 0)
        throw Unspecified("ONNX leaves a result of the export open");
      return runs;
    } catch (const Unspecified& error) {
      throw Unsupported("{}", error.what());
    }
  });
}

Outcome run_unchanged(const Graph& graph) try {
  std::vector<Interpreter> runs{Interpreter(graph)};
  if (!graph.second_inputs.empty()) runs.emplace_back(graph.second_run());
  Outcome outcome;
  for (const Interpreter& run : runs) {
    for (const std::string& name : graph.outputs) outcome.outputs.push_back(run.values().at(name));
  }
  return outcome;
} catch (const NoAnswer&) {
  return {Outcome::Kind::unsupported, {}, "only the reference can judge a rewrite"};
}

}  // namespace jostle

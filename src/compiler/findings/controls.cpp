#include "compiler/findings/controls.hpp"

#include <absl/strings/escaping.h>

#include "compiler/reduce/reducer.hpp"
#include "graph/case_file.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

/// Users commit the controls of what they accept.
constexpr std::size_t most_control_bytes = 1 << 14;
constexpr int candidates_per_reduction = 6;

using Candidates = std::vector<Trial>;

/// The first steps that a reduction would try.
Candidates simpler_cases(const Trial& trial, bool (*reduction)(Reducer&)) {
  Candidates cases;
  const auto keep = [&](const Trial& candidate) {
    cases.push_back(candidate);
    return false;
  };
  Reducer reducer(trial, keep, candidates_per_reduction);
  reduction(reducer);
  return cases;
}

/// With another operator of a kin, or another type of integer. A pattern does not tell those apart.
Candidates sibling_cases(const Trial& trial) {
  Candidates cases;
  const auto add = [&](const auto& change) {
    Graph graph = trial.graph;
    change(graph);
    std::optional<Trial> sibling = try_trial(std::move(graph));
    if (sibling && sibling->model != trial.model) cases.push_back(std::move(*sibling));
  };
  for (std::size_t i = 0; i < trial.graph.nodes.size(); ++i) {
    for (const Operator& op : all_operators()) {
      if (op.kin == kin_of(trial.graph.nodes[i].op)) add([&](Graph& graph) { graph.nodes[i].op = op.name; });
    }
  }
  std::set<Type> types;
  for (const auto& [name, leaf] : trial.graph.leaves) types.insert(leaf.type);
  for (const Type from : types) {
    for (const Type to : {Type::int64, Type::int8, Type::uint8}) {
      if (is_integer(from)) add([&](Graph& graph) { retype(graph, from, to, /*casts_too=*/true); });
    }
  }
  return cases;
}

Json stored(const Trial& trial) {
  Json control;
  for (const auto& [name, contents] : trial.input_files()) control[name] = absl::Base64Escape(contents);
  return control;
}

}  // namespace

Json find_controls(const Failure& failure, Target& target, int attempts) {
  std::vector<Candidates> kinds;
  for (const auto reduction : {reduce_values, reduce_types, reduce_nodes, reduce_shapes, reduce_structure})
    kinds.push_back(simpler_cases(failure.trial, reduction));
  kinds.push_back(sibling_cases(failure.trial));
  Json controls = Json::array();
  // Each kind gets its turn, however few the attempts.
  const std::size_t rounds = std::ranges::max_element(kinds, {}, &Candidates::size)->size();
  for (std::size_t round = 0; round < rounds; ++round) {
    for (Candidates& kind : kinds) {
      if (round >= kind.size() || !kind[round].graph.second_inputs.empty()) continue;
      Json control = stored(kind[round]);
      if (to_text(control).size() > most_control_bytes) continue;
      if (attempts-- <= 0) return controls;
      if (kind[round].examine(target, few_members).verdict == Verdict::pass)
        controls.push_back(std::move(control));
    }
  }
  return controls;
}

std::optional<Trial> read_control(const Json& control) {
  Files files;
  for (const auto& [name, text] : control.items()) {
    if (!text.is_string() || !absl::Base64Unescape(text.get<std::string>(), &files[name]))
      return std::nullopt;
  }
  try {
    return Trial(graph_of_files(files));
  } catch (const NoAnswer&) {
    return std::nullopt;
  }
}

}  // namespace jostle

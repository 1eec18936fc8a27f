#include "compiler/check/recorded.hpp"

#include "compiler/oracle/oracle.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

/// The nodes that the reference can run, given the `answers` of the others.
Graph judgeable_part(const Graph& whole, const Values& answers) {
  Graph part{.opset = whole.opset, .leaves = whole.leaves};
  Interpreter run(part);
  std::set<std::string> lost;
  for (const Node& node : whole.nodes) {
    try {
      if (std::ranges::any_of(node.uses(), [&](const std::string& name) { return lost.contains(name); }))
        throw Unsupported("an operand is unknown");
      run.append(node);
      part.nodes.push_back(node);
      std::ranges::copy_if(node.outputs, std::back_inserter(part.outputs),
                           [&](const std::string& name) { return answers.contains(name); });
    } catch (const Unsupported&) {
      for (const std::string& name : node.outputs)
        answers.contains(name) ? run.bind(name, part.leaves[name] = as_leaf(answers.at(name)))
                               : void(lost.insert(name));
    }
  }
  prune(part);
  return part;
}

}  // namespace

Judgement judge_recorded_around(const StoredCase& stored, const std::string& lack) try {
  const std::vector<Tensor> recorded = read_recorded_outputs(stored);
  Values answers;
  for (std::size_t i = 0; i < stored.graph.outputs.size(); ++i)
    answers[stored.graph.outputs[i]] = recorded[i];
  const Graph part = judgeable_part(stored.graph, answers);
  if (part.size() == 0) return {Verdict::unsupported, lack};
  Oracle oracle(part);
  oracle.tell_looseness();
  const Judgement judgement = oracle.judge(
      {.outputs = map_to_vector(part.outputs, [&](const std::string& name) { return answers.at(name); })});
  if (judgement.verdict != Verdict::pass) return judgement;
  if (judgement.is_loose) return {Verdict::unsupported, lack};
  return {.verdict = Verdict::partial,
          .detail =
              fmt::format("{}; it judged {} of {}", lack, part.size(), counted(stored.graph.size(), "node")),
          .judged_nodes = part.size(),
          .nodes = stored.graph.size()};
} catch (const NoAnswer&) {
  return {Verdict::unsupported, lack};
}

}  // namespace jostle

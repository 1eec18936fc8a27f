#include "compiler/oracle/trial.hpp"

#include "graph/proto.hpp"
#include "graph/validate.hpp"

namespace jostle {
namespace {

/// The `fresh_byte` that leaves new memory as it is, which saves filling megabytes for every session.
constexpr int unfilled = 0xff;

}  // namespace

Trial::Trial(Graph source, std::int64_t element_limit)
    : graph(std::move(source)), oracle(graph, element_limit) {
  require(!graph.outputs.empty(), "the graph has no outputs");
  const onnx::ModelProto proto = to_proto(graph, oracle.values());
  require_agreement(validate(proto), oracle.values());
  model = proto.SerializeAsString();
}

Trial::Trial(Graph source, std::string source_model)
    : graph(std::move(source)), oracle(graph), model(std::move(source_model)) {}

Judgement Trial::run(Target& target, const Mode& mode, int members) {
  return oracle.judge(target.run(model, graph, mode), members);
}

Judgement Trial::screen(Target& target, bool both_modes) {
  if (!both_modes) {
    const Judgement optimized = run(target, {.fresh_byte = unfilled}, few_members);
    if (optimized.accepted()) return optimized;
  }
  return examine(target, few_members, unfilled);
}

Judgement Trial::examine(Target& target, int members, int fresh_byte) {
  const Judgement plain = run(target, {.optimize = false, .fresh_byte = fresh_byte}, members);
  if (plain.failed()) return plain;
  Judgement optimized = run(target, {.optimize = true, .fresh_byte = fresh_byte}, members);
  if (plain.verdict == Verdict::unsupported) {
    // The optimiser may remove what the target lacks. Refusing such a model in other words is no new fault.
    if (optimized.verdict == Verdict::error) return plain;
  } else if (optimized.verdict == Verdict::unsupported && plain.accepted()) {
    optimized.verdict = Verdict::error;  // the optimiser introduced what is missing
  }
  const auto is_accepted = [&](const Outcome& outcome) { return oracle.judge(outcome, members).accepted(); };
  if (optimized.verdict == Verdict::wrong_result &&
      std::ranges::any_of(target.run_without_shortcuts(model, graph), is_accepted)) {
    return {Verdict::inconclusive,
            "the target trades accuracy for speed here on purpose: " + optimized.detail};
  }
  optimized.needs_optimizer = optimized.failed();
  return optimized.verdict == Verdict::inconclusive && plain.verdict == Verdict::pass ? plain : optimized;
}

}  // namespace jostle

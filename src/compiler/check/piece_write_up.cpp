#include "compiler/check/piece_write_up.hpp"

#include "base/markdown.hpp"
#include "base/random.hpp"
#include "compiler/findings/trigger.hpp"
#include "protocol/write_up.hpp"

namespace jostle {
namespace {

std::string script_for(const Piece& piece, const Judgement& judgement, Target& target) {
  const fs::path file = template_file("compiler_repro");
  Script script;
  script.add(file, "stored_case",
             {{"SHARE", python_literal(piece.is_quantized ? quantized_share_allowed : 0)}});
  if (judgement.verdict == Verdict::timeout)
    script.add(file, "time_limit", {{"SECONDS", fmt::to_string(target.traits().limits.seconds)}});
  Graph ports = piece.graph;
  ports.outputs.clear();
  target.add_run(script, ports, piece.graph.leaves, judgement.needs_optimizer);
  script.add(file, "sequences");
  // If the unoptimised run gave nothing, any answer is a cure.
  if (!judgement.needs_optimizer && piece.answers.empty()) script.add(file, "any_answer");
  script.add(file, "verdict", {{"TITLE", python_literal(target.traits().title)}});
  return script.text();
}

}  // namespace

Finding write_up_piece(const Piece& piece, const Judgement& judgement, const std::string& listing,
                       Target& target, const Json& origin) {
  onnx::ModelProto model;
  require(model.ParseFromString(piece.bytes()), "the model does not parse");
  Names operators;
  for (const onnx::NodeProto& node : model.graph().node()) {
    if (node.op_type() != "Constant" && !contains(operators, node.op_type()))
      operators.push_back(node.op_type());
  }
  const Build& build = target.build();
  const std::string kind(format_as(judgement.verdict));
  const std::string signature = fmt::format("{} | {} | {}", build.name, kind, fmt::join(operators, " | "));
  Finding finding{fmt::format("piece-{}-{:08x}", kind, stable_hash(signature) >> 32), kind,
                  fmt::format("{}{} {}", judgement.needs_optimizer ? "Optimisation on " : "",
                              one_line(fmt::to_string(fmt::join(operators, ", ")), 100), deed_of(judgement))};
  finding.files["repro.py"] = script_for(piece, judgement, target);
  Json record{{"signature", signature},     {"detail", judgement.detail},
              {"frames", judgement.frames}, {"needs_optimizer", judgement.needs_optimizer},
              {"operators", operators},     {"nodes", model.graph().node_size()},
              {"reduced", false},           {"target", build}};
  record.update(origin);
  return written_up(
      finding, grade_of(judgement.verdict, {}), "compiler", record,
      {{"What happens", fenced(symptom_of(judgement.detail, judgement.frames))},
       {"Model", fenced(listing)},
       {"The rule",
        fmt::format(
            "A model must not crash its runtime, and optimisation must not change what it computes. Jostle's "
            "reference lacks one of these operators, so the expected results are {}.\n",
            piece.answers.empty() ? "the unoptimised ones"
                                  : "those " + escape_markdown(one_line(piece.source)))},
       {"To reproduce", "The script needs `model.onnx` and `test_data_set_0` beside it.\n\n" +
                            fenced(finding.files.at("repro.py"), "python")},
       build_tested({target.traits().title + " " + build.version})});
}

}  // namespace jostle

#include "library/compiled/file_write_up.hpp"

#include <fmt/ranges.h>

#include "base/home.hpp"
#include "base/markdown.hpp"
#include "protocol/write_up.hpp"

namespace jostle::library {
namespace {

struct Stage {
  const char* name;
  /// The first way to compile that fails.
  const char* way;
  const char* subject = "torch.compile";
};
const std::map<std::string, Stage> stages{
    {"dynamo", {"Dynamo", "`backend='eager'`"}},
    {"aot", {"AOTAutograd", "`backend='aot_eager'`"}},
    {"decomposition", {"a decomposition or the partitioner", "`backend='aot_eager_decomp_partition'`"}},
    {"inductor", {"Inductor", "the default backend"}},
    {"export", {"torch.export", "the exported program, after `run_decompositions()`,", "The ONNX export"}},
    {"onnx", {"the translation to ONNX", "the model, even with `optimize=False`,", "The ONNX export"}},
    {"optimizer", {"the exporter's optimiser", "the optimised model", "The ONNX export"}}};

std::string symptom_in_words(const Fault& fault) {
  static const std::map<std::string, std::string> aspects{{"result", "gives a wrong result"},
                                                          {"input", "leaves an argument wrong"},
                                                          {"state", "leaves wrong state"},
                                                          {"gradient", "gives a wrong gradient"},
                                                          {"alias", "changes which tensors share memory"}};
  if (fault.verdict == Verdict::crash) return "crashes";
  if (fault.verdict == Verdict::error) return "raises " + fault.detail.substr(0, fault.detail.find(':'));
  if (fault.verdict == Verdict::wrong_result) return aspects.at(fault.evidence.at("aspect"));
  return "gives a wrong " + split(format_as(fault.verdict), "-").back();
}

std::string title_for(const Diagnosis& diagnosis) {
  Words operations;
  Words traits;
  for (const std::string& each : diagnosis.features())
    (contains(diagnosis.program.traits, each) || each == "dynamic sizes" ? traits : operations)
        .push_back(each);
  if (contains(traits, "narrow integers")) std::erase(traits, "integers");
  if (diagnosis.fault.evidence.value("aspect", "") == "gradient") std::erase(traits, "gradients");
  operations.resize(std::min<std::size_t>(operations.size(), 5));
  return fmt::format("{} {}{}{}", stages.at(diagnosis.stage()).subject, symptom_in_words(diagnosis.fault),
                     operations.empty() ? "" : " for " + join_with_and(operations),
                     traits.empty() ? "" : ", with " + join_with_and(traits));
}

}  // namespace

std::string where_in_compiler(const Diagnosis& diagnosis) {
  return fmt::format("in {}{}", stages.at(diagnosis.stage()).name,
                     diagnosis.part.empty() ? "" : " (" + diagnosis.part + ")");
}

Finding write_up(const Diagnosis& diagnosis, const Json& build, const Json& origin) {
  const auto fact = [&](const char* key) { return one_line(build.at(key).get<std::string>()); };
  const Fault& fault = diagnosis.fault;
  Finding finding{origin.at("id"), fmt::to_string(fault.verdict), title_for(diagnosis)};
  finding.files = {{"program.py", diagnosis.program.text + "\n"}, {"repro.py", diagnosis.script}};
  Json record{{"library", "torch"},
              {"oracle", "compile"},
              {"stage", diagnosis.stage()},
              {"pass", diagnosis.part},
              {"aspect", fault.evidence.value("aspect", "result")},
              {"dynamic", diagnosis.way.dynamic},
              {"detail", fault.detail},
              {"frames", fault.frames},
              {"program", diagnosis.program.text},
              {"reduced", diagnosis.is_reduced},
              {"target", build}};
  record.update(origin);
  const Stage& stage = stages.at(diagnosis.stage());
  std::string where =
      fmt::format("The fault is in {}: {} is the first that shows it.", stage.name, stage.way);
  if (diagnosis.way.dynamic)
    where += fmt::format(" It needs `dynamic={}`.", *diagnosis.way.dynamic ? "True" : "False");
  if (!diagnosis.part.empty())
    where += fmt::format(" It goes away if this is switched off: {}.", escape_markdown(diagnosis.part));
  return written_up(finding, diagnosis.grade(), origin.at("fuzzer").get<std::string>(), record,
                    {{"What happens", fenced(symptom_of(fault.detail, fault.frames))},
                     {"Where", where + "\n"},
                     {"The rule", fmt::format("{} must give what eager mode gives, but for rounding: the "
                                              "same results, and the same effects on arguments and state.\n",
                                              stage.subject)},
                     {"To reproduce", fenced(diagnosis.script, "python")},
                     build_tested({fmt::format("PyTorch {} {}", fact("version"), fact("revision")),
                                   "Fingerprint " + fact("fingerprint")})});
}

}  // namespace jostle::library

#include "model/findings/write_up.hpp"

#include <fmt/ranges.h>

#include "base/home.hpp"
#include "base/markdown.hpp"
#include "base/script.hpp"
#include "graph/array_file.hpp"
#include "protocol/write_up.hpp"

namespace jostle::model {
namespace {

constexpr std::array port_suffixes{"", "-mask", "-segments", "-positions", "-length"};

/// Adds each model's inputs to the folder, and describes the models.
Json add_inputs(const Subject& subject, const Mutant& mutant, Files& files) {
  Json models = subject.facts.at("models");
  const Medium& medium = *subject.medium;
  for (const auto& [name, each] : {std::pair{"seed", medium.unchanged(mutant.seed)}, {"mutant", mutant}}) {
    for (std::size_t index = 0; index < subject.models(); ++index) {
      const Network& model = subject.model(index);
      const std::vector<at::Tensor> inputs = model.typed_inputs_of(medium.batch_of({&each, 1}));
      for (std::size_t position = 0; position < inputs.size(); ++position) {
        const Port& port = model.anatomy().ports[position];
        const std::string stem =
            fmt::format("{}{}", name, port_suffixes.at(static_cast<std::size_t>(port.role)));
        std::string bytes = encode_npy(inputs[position]);
        const std::string file = files.contains(stem + ".npy") && files.at(stem + ".npy") != bytes
                                     ? fmt::format("{}-{}.npy", stem, index)
                                     : stem + ".npy";
        files[file] = std::move(bytes);
        (port.role == Role::values ? models[index][name]
                                   : models[index][fmt::format("{}_extras", name)][port.name]) = file;
      }
      models[index]["threshold"] = model.runtime().gives_probabilities() ? 0.5 : 0;
    }
  }
  return models;
}

std::string text(const Json& value) {
  return escape_markdown(one_line(without_home(value.get<std::string>())));
}

std::string markdown_of(const Json& explanation) {
  if (explanation.is_null()) return "";
  std::string table = "| Layer | Seed | Mutant |\n|---|---|---|\n";
  for (std::size_t stage = 0; stage < explanation.at("seed").at("neurons").size(); ++stage) {
    table += fmt::format("| {} |", stage + 1);
    for (const char* side : {"seed", "mutant"}) {
      const Json& neuron = explanation.at(side).at("neurons").at(stage);
      table += fmt::format(" {} (channel {}) |", text(neuron.at("phrase")), to_text(neuron.at("channel")));
    }
    table += "\n";
  }
  return fmt::format(
      "In each layer, the channel that conducts the most toward the label. "
      "The phrases are from {}.\n\n{}\n"
      "As sentences embedded by {}, the two have a cosine of {:.3f}.\n",
      text(explanation.at("describer")), table, text(explanation.at("embedder")),
      explanation.at("cosine").get<double>());
}

std::vector<ReportSection> sections_of(const Subject& subject, const Json& record,
                                       const Depiction& depiction) {
  Names tested;
  for (std::size_t index = 0; index < subject.models(); ++index)
    tested.push_back(describe_model(subject.model(index)));
  tested.push_back(
      fmt::format("ONNX Runtime {}, CPU execution provider", subject.model().runtime().version()));
  return {{"", depiction.exhibit + "\n"},
          {"What happens",
           fmt::format("The {} {} is classified as {}. After this change, it is not: {}.\n\n{}\n",
                       subject.medium->noun(), text(record.at("source")), text(record.at("label_name")),
                       text(record.at("change")), depiction.remark)},
          {"What the model responds to", markdown_of(record.value("explanation", Json()))},
          {"To reproduce",
           "`python repro.py` feeds `seed.npy` and `mutant.npy` to ONNX Runtime. Name another model after it "
           "to test that one.\n"},
          build_tested(tested)};
}

}  // namespace

std::string describe_model(const Network& model) {
  return fmt::format("{} (fingerprint {}), on {}", without_home(model.name()), model.fingerprint(),
                     model.describe_inputs());
}

std::string describe_outcome(const std::string& label, const std::vector<std::string>& classes, Fault fault) {
  return one_line(fmt::format(
      "{} → {}", label,
      fault == Fault::non_finite ? "NaN or infinity" : fmt::to_string(fmt::join(classes, " against "))));
}

jostle::Grade severity_of(const Json& record, Fault fault) {
  if (record.value("valid", Json(true)) != true)
    return {Severity::low, "the change is past the validity rule"};
  if (fault == Fault::non_finite) return {Severity::high, "a valid input gives NaN or infinity"};
  return {Severity::medium, "a valid change gets a wrong answer"};
}

Finding write_up(const Subject& subject, const Confirmed& confirmed, const Json& origin) {
  const Mutant& mutant = confirmed.mutant;
  const Seed& seed = subject.seeds[mutant.seed];
  const Fault fault = confirmed.answer.fault;
  const Names names =
      map_to_vector(confirmed.answer.classes, [&](std::int64_t top) { return subject.class_names[top]; });
  Depiction depiction = subject.medium->depict(mutant);
  Finding finding{seed.id, std::string(format_as(fault)),
                  fmt::format("{}: {}", one_line(depiction.change, 160),
                              describe_outcome(subject.class_names[seed.label], names, fault))};
  finding.files = std::move(depiction.files);
  // It holds nothing of the user's: all that it needs is in the files beside it.
  finding.files["repro.py"] = read_file(template_file("model_repro"));
  if (subject.medium->noun() == "image")
    finding.files["features.npy"] = encode_npy(at::cat({confirmed.logits, confirmed.features}, 1));
  Json record{{"source", seed.source},
              {"label", seed.label},
              {"label_name", subject.class_names[seed.label]},
              {"predictions", confirmed.answer.classes},
              {"prediction_names", names},
              {"classes", subject.class_names.size()},
              {"input", subject.medium->noun()},
              {"change", depiction.change},
              {"models", add_inputs(subject, mutant, finding.files)},
              {"onnxruntime", subject.model().runtime().version()}};
  if (!confirmed.hidden_value.empty()) record["hidden_value"] = confirmed.hidden_value;
  if (!confirmed.explanation.is_null()) record["explanation"] = confirmed.explanation;
  record.update(depiction.fields);
  record.update(origin);
  return written_up(std::move(finding), severity_of(record, fault), "model", record,
                    sections_of(subject, record, depiction));
}

}  // namespace jostle::model

#include "model/findings/write_up.hpp"

#include <fmt/ranges.h>

#include "base/home.hpp"
#include "base/markdown.hpp"
#include "base/script.hpp"
#include "graph/array_file.hpp"
#include "model/front/causes.hpp"
#include "model/setup/heads.hpp"
#include "protocol/write_up.hpp"

namespace jostle::model {
namespace {

constexpr std::array port_suffixes{"", "-mask", "-segments", "-positions", "-length"};

/// Adds each model's inputs to the folder, and describes the models.
Json add_inputs(const Subject& subject, const Confirmed& confirmed, Files& files) {
  Json models = subject.facts.at("models");
  const Medium& medium = *subject.medium;
  std::vector<std::pair<std::string, Mutant>> mutants{{"seed", medium.unchanged(confirmed.mutant.seed)},
                                                      {"mutant", confirmed.mutant}};
  if (confirmed.clear) mutants.emplace_back("clear", confirmed.clear->mutant);
  for (const auto& [name, each] : mutants) {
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
      models[index]["threshold"] = model.engine().gives_probabilities() ? 0.5 : 0;
    }
  }
  return models;
}

std::string text(const Json& value) {
  return escape_markdown(one_line(without_home(value.get<std::string>())));
}

/// The fields that the least mutant and the clear one both have.
Json fields_of(const Subject& subject, const Failure& failure, const Depiction& depiction) {
  const Task& task = subject.task();
  const Scores scores = row_of(failure.logits, 0);
  const std::vector<Label>& given = failure.answer.given;
  Json fields{
      {"change", depiction.change},
      {"predictions", map_to_vector(given, [&](const Label& each) { return task.to_json(each); })},
      {"prediction_names", map_to_vector(given, [&](const Label& each) { return task.name_of(each); })},
      {"margin", failure.answer.margin},
      {"confidence", task.confidence(scores, given.front())},
      {"label_confidence", task.confidence(scores, subject.seeds[failure.mutant.seed].label)}};
  fields.update(depiction.fields);
  return fields;
}

/// Adds its file and its fields.
void add_clear(const Subject& subject, const Failure& clear, Json& record, Files& files) {
  Depiction depiction = subject.medium->depict(clear.mutant);
  record["clear"] = fields_of(subject, clear, depiction);
  for (const std::string extension : {".png", ".txt"}) {
    if (depiction.files.contains("mutant" + extension))
      files["clear" + extension] = std::move(depiction.files.at("mutant" + extension));
  }
}

std::string how_to_reproduce(const Network& model) {
  if (model.path().string().starts_with("module:"))
    return "Give the module `seed.npy` and `mutant.npy`, which are scaled as it takes them.\n";
  return model.is_function()
             ? "`python repro.py FILE.py:FUNCTION` gives your function the seed and the mutant.\n"
             : "`python repro.py` feeds `seed.npy` and `mutant.npy` to ONNX Runtime. Name another model "
               "after it to test that one.\n";
}

std::string clear_section(const Json& record) {
  if (!record.contains("clear")) return "";
  const Json& clear = record.at("clear");
  const std::string input = record.at("input");
  return fmt::format("With {}, the answer is further off: {}.{}\n", text(clear.at("change")),
                     text(answer_in_words(clear)),
                     input == "image" ? "\n\n![clear](clear.png)"
                                      : (input == "text" ? " `clear.txt` holds that text." : ""));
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
  const bool is_function = subject.model().is_function();
  if (!is_function)
    tested.push_back(
        fmt::format("ONNX Runtime {}, CPU execution provider", subject.model().engine().version));
  return {{"", depiction.exhibit + "\n"},
          {"What happens",
           fmt::format("For the {} {}, the model answers {}. After this change, it answers {}: {}.\n\n{}\n",
                       subject.medium->noun(), text(record.at("source")), text(seed_answer_in_words(record)),
                       text(answer_in_words(record)), text(record.at("change")), depiction.remark)},
          {"A clearer failure", clear_section(record)},
          {"What the model responds to", markdown_of(record.value("explanation", Json()))},
          {"To reproduce", how_to_reproduce(subject.model())},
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

Finding write_up(const Subject& subject, Confirmed confirmed, const Json& origin) {
  const Mutant& mutant = confirmed.mutant;
  const Seed& seed = subject.seeds[mutant.seed];
  const Task& task = subject.task();
  const Medium& medium = *subject.medium;
  const Fault fault = confirmed.answer.fault;
  const auto is_valid = [&](const Mutant& each) { return medium.measure(each).at("valid_faults") > 0; };
  if (confirmed.clear && !is_valid(confirmed.clear->mutant)) confirmed.clear.reset();
  Depiction depiction = medium.depict(mutant);
  Json record = fields_of(subject, confirmed, depiction);
  Finding finding{
      seed.id, std::string(format_as(fault)),
      fmt::format("{}: {}", one_line(depiction.change, 160),
                  describe_outcome(task.name_of(seed.label), record.at("prediction_names"), fault))};
  finding.files = std::move(depiction.files);
  // It holds nothing of the user's: all that it needs is in the files beside it.
  finding.files["repro.py"] = read_file(template_file("model_repro"));
  if (medium.noun() == "image" && task.head == Head::classes)
    finding.files["features.npy"] =
        encode_npy(at::cat({at::cat({confirmed.seed_logits, confirmed.logits}), confirmed.features}, 1));
  const Scores unchanged = row_of(confirmed.seed_logits, 0);
  record.update({{"source", seed.source},
                 {"source_hash", fmt::format("{:016x}", seed.source_hash)},
                 {"held_out", seed.is_held_out},
                 {"task", task_name(task.head)},
                 {"label", task.to_json(seed.label)},
                 {"label_name", task.name_of(seed.label)},
                 {"seed_answer", task.name_of(task.decode(unchanged))},
                 {"seed_confidence", task.confidence(unchanged, seed.label)},
                 {"seed_margin", task.margin(unchanged, seed.label).value},
                 {"usual_margin", subject.usual_margin},
                 {"classes", task.names.size()},
                 {"input", medium.noun()},
                 {"models", add_inputs(subject, confirmed, finding.files)},
                 {"onnxruntime", subject.model().engine().version}});
  if (const std::string cause = medium.cause_of(mutant); !cause.empty()) record["cause"] = cause;
  if (!task.tolerances().empty()) record["tolerance"] = task.tolerances();
  if (confirmed.clear) add_clear(subject, *confirmed.clear, record, finding.files);
  if (!confirmed.hidden_value.empty()) record["hidden_value"] = confirmed.hidden_value;
  if (!confirmed.explanation.is_null()) record["explanation"] = confirmed.explanation;
  record.update(origin);
  return written_up(std::move(finding), severity_of(record, fault), "model", record,
                    sections_of(subject, record, depiction));
}

}  // namespace jostle::model

#include "model/findings/write_up.hpp"

#include <fmt/ranges.h>

#include "base/home.hpp"
#include "base/layout.hpp"
#include "base/markdown.hpp"
#include "graph/array_file.hpp"

namespace jostle::model {
namespace {

/// It holds nothing of the user's: all that it needs is in the files beside it.
constexpr const char* repro_script =
    R"("""Exits with status 1 while the model fails on this mutant, and 0 once it does not.

Status 2 means that it could not be run, so nothing is known.
Usage: python repro.py [MODEL.onnx [OTHER.onnx ...]]
Needs numpy and onnxruntime, and onnx if the fault is in a hidden value.
"""

import json
import os
import sys
import traceback
from pathlib import Path


def give_up(*error):
    traceback.print_exception(*error)
    sys.exit(2)


sys.excepthook = give_up

import numpy as np
import onnxruntime

HERE = Path(__file__).resolve().parent
FINDING = json.loads((HERE / "finding.json").read_text(encoding="utf-8"))


def classify(number, name):
    """The class that one of the models gives seed or mutant, or None if a value is not finite."""
    recorded = FINDING["models"][number]
    model = sys.argv[number + 1] if number + 1 < len(sys.argv) else os.path.expanduser(recorded["path"])
    if not os.path.isfile(model):
        print(f"{model}: there is no such model; name it after this script", file=sys.stderr)
        sys.exit(2)
    hidden = FINDING.get("hidden_value") if number == 0 else None
    if hidden:
        import onnx

        proto = onnx.load(model)
        if any(hidden in node.output for node in proto.graph.node):
            proto.graph.output.add().name = hidden
        model = proto.SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    extras = recorded.get(f"{name}_extras", {})
    feed = {port.name: np.load(HERE / extras.get(port.name, recorded[name])) for port in session.get_inputs()}
    shape = session.get_inputs()[0].shape
    copies = max(shape[0], 1) if shape and isinstance(shape[0], int) else 1
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, {key: row.repeat(copies, 0) for key, row in feed.items()})))
    scores = outputs.get(recorded["output"], outputs[names[0]]).reshape(copies, -1)[0]
    if not np.isfinite(scores).all() or not np.isfinite(outputs.get(hidden, 0)).all():
        return None
    return int(scores.argmax() if scores.size > 1 else scores[0] > recorded["threshold"])


seed, mutant = ([classify(number, name) for number in range(len(FINDING["models"]))] for name in ("seed", "mutant"))
print(f"label {FINDING['label']}, seed {seed}, mutant {mutant}")
fails = {"misclassification": mutant != [FINDING["label"]], "disagreement": len(set(mutant)) > 1}
sys.exit(1 if None in mutant or fails.get(FINDING["kind"]) or set(seed) != {FINDING["label"]} else 0)
)";

constexpr std::array port_suffixes{"", "-mask", "-segments", "-positions", "-length"};

/// Adds each model's inputs to the folder, and describes the models.
Json add_inputs(const Subject& subject, const Mutant& mutant, Files& files) {
  Json models = subject.facts.at("models");
  const Medium& medium = *subject.medium;
  for (const auto& [name, each] : {std::pair{"seed", medium.unchanged(mutant.seed)}, {"mutant", mutant}}) {
    for (std::size_t index = 0; index < subject.models(); ++index) {
      const Classifier& model = subject.model(index);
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
      "## What the model responds to\n\nIn each layer, the channel that conducts the most toward the label. "
      "The phrases are from {}.\n\n{}\n"
      "As sentences embedded by {}, the two have a cosine of {:.3f}.\n\n",
      text(explanation.at("describer")), table, text(explanation.at("embedder")),
      explanation.at("cosine").get<double>());
}

std::string markdown_report(const Subject& subject, const Json& record, const Depiction& depiction) {
  std::string models;
  for (std::size_t index = 0; index < subject.models(); ++index) {
    const Classifier& model = subject.model(index);
    models += fmt::format("- {} (fingerprint {}), on {}\n", text(model.name()), model.fingerprint(),
                          escape_markdown(model.describe_inputs()));
  }
  return fmt::format(
      "# {}\n\n{}\n\n## What happens\n\nThe {} {} is classified as {}. After this change, it is not: "
      "{}.\n\n{}\n\n{}"
      "## To reproduce\n\n`python repro.py` feeds `seed.npy` and `mutant.npy` to ONNX Runtime. Name another "
      "model after it to test that one.\n\n"
      "## Tested\n\n{}- ONNX Runtime {}, CPU execution provider\n\nFound and shrunk by Jostle {}.\n",
      text(record.at("title")), depiction.exhibit, subject.medium->noun(), text(record.at("source")),
      text(record.at("label_name")), text(record.at("change")), depiction.remark,
      markdown_of(record.value("explanation", Json())), models, text(record.at("onnxruntime")),
      jostle_version);
}

}  // namespace

std::string describe_outcome(const std::string& label, const std::vector<std::string>& classes, Fault fault) {
  return one_line(fmt::format(
      "{} → {}", label,
      fault == Fault::non_finite ? "NaN or infinity" : fmt::to_string(fmt::join(classes, " against "))));
}

Finding write_up(const Subject& subject, const Confirmed& confirmed, const Json& origin) {
  const Mutant& mutant = confirmed.mutant;
  const Seed& seed = subject.seeds[mutant.seed];
  const Fault fault = confirmed.answer.fault;
  std::vector<std::string> names;
  names.reserve(confirmed.answer.classes.size());
  for (const std::int64_t predicted : confirmed.answer.classes)
    names.push_back(subject.class_names[predicted]);
  Depiction depiction = subject.medium->depict(mutant);
  Finding finding{seed.id, std::string(format_as(fault)),
                  fmt::format("{}: {}", one_line(depiction.change, 160),
                              describe_outcome(subject.class_names[seed.label], names, fault))};
  finding.files = std::move(depiction.files);
  finding.files["repro.py"] = repro_script;
  if (subject.medium->noun() == "image")
    finding.files["features.npy"] = encode_npy(at::cat({confirmed.logits, confirmed.features}, 1));
  Json record{{"format", finding_format},
              {"fuzzer", "model"},
              {"id", finding.id},
              {"kind", finding.kind},
              {"title", finding.title},
              {"source", seed.source},
              {"label", seed.label},
              {"label_name", subject.class_names[seed.label]},
              {"predictions", confirmed.answer.classes},
              {"prediction_names", names},
              {"classes", subject.class_names.size()},
              {"input", subject.medium->noun()},
              {"change", depiction.change},
              {"models", add_inputs(subject, mutant, finding.files)},
              {"onnxruntime", subject.model().runtime().version()},
              {"jostle", jostle_version}};
  if (!confirmed.hidden_value.empty()) record["hidden_value"] = confirmed.hidden_value;
  if (!confirmed.explanation.is_null()) record["explanation"] = confirmed.explanation;
  record.update(depiction.fields);
  record.update(origin);
  finding.files["report.md"] = markdown_report(subject, record, depiction);
  finding.files["finding.json"] = to_text(record, 2) + "\n";
  return finding;
}

}  // namespace jostle::model

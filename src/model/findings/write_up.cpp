#include "model/findings/write_up.hpp"

#include <fmt/ranges.h>

#include "base/build_info.hpp"
#include "base/markdown.hpp"
#include "model/data/array_file.hpp"
#include "model/data/image_file.hpp"

namespace jostle::model {
namespace {

/// It holds nothing of the user's: all that it needs is in the files beside it.
constexpr const char* repro_script =
    R"("""Exits with status 1 while the model fails on this mutant, and 0 once it does not.

Usage: python repro.py [MODEL.onnx [OTHER.onnx ...]]
Needs numpy and onnxruntime, and onnx if the fault is in a hidden value.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime

HERE = Path(__file__).resolve().parent
FINDING = json.loads((HERE / "finding.json").read_text(encoding="utf-8"))


def classify(number, name):
    """The class that one of the models gives seed or mutant, or None if a value is not finite."""
    recorded = FINDING["models"][number]
    model = sys.argv[number + 1] if number + 1 < len(sys.argv) else recorded["path"]
    hidden = FINDING.get("hidden_value") if number == 0 else None
    if hidden:
        import onnx

        proto = onnx.load(model)
        if any(hidden in node.output for node in proto.graph.node):
            proto.graph.output.add().name = hidden
        model = proto.SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    (port,) = session.get_inputs()
    batch = np.load(HERE / recorded[name])
    if port.shape and isinstance(port.shape[0], int) and port.shape[0] > 1:
        batch = batch.repeat(port.shape[0], axis=0)
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, {port.name: batch})))
    scores = outputs.get(recorded["output"], outputs[names[0]]).reshape(len(batch), -1)[0]
    if not np.isfinite(scores).all() or not np.isfinite(outputs.get(hidden, 0)).all():
        return None
    return int(scores.argmax() if scores.size > 1 else scores[0] > recorded["threshold"])


seed, mutant = ([classify(number, name) for number in range(len(FINDING["models"]))] for name in ("seed", "mutant"))
print(f"label {FINDING['label']}, seed {seed}, mutant {mutant}")
fails = {"misclassification": mutant != [FINDING["label"]], "disagreement": len(set(mutant)) > 1}
sys.exit(1 if None in mutant or fails.get(FINDING["kind"]) else 0)
)";

/// Grey where nothing changed, with the largest change at black or white.
Image difference_of(const Image& seed, const Image& mutant, int largest) {
  Image difference = seed;
  const float gain = 127.5F / static_cast<float>(std::max(largest, 1));
  std::ranges::transform(seed.values, mutant.values, difference.values.begin(),
                         [&](float from, float to) { return to_pixel(127.5F + gain * (to - from)); });
  return difference;
}

std::string describe_change(const Mutant& mutant, const Distance& apart) {
  std::vector<std::string> steps;
  std::ranges::transform(mutant.steps, std::back_inserter(steps), &Step::describe);
  return steps.empty() ? fmt::format("change of up to {}/255", apart.linf)
                       : fmt::to_string(fmt::join(steps, ", "));
}

/// Adds each model's inputs to the folder, and describes the models.
Json add_inputs(const Subject& subject, const Image& seed, const Image& mutant, Files& files) {
  Json models = subject.facts.at("models");
  for (std::size_t index = 0; index < subject.models(); ++index) {
    const Classifier& model = subject.model(index);
    for (const auto& [name, image] : {std::pair{"seed", &seed}, {"mutant", &mutant}}) {
      std::string file = fmt::format("{}.npy", name);
      std::string bytes = encode_npy(model.input_of(*image));
      if (index > 0 && bytes != files.at(file)) file = fmt::format("{}-{}.npy", name, index);
      files[file] = std::move(bytes);
      models[index][name] = file;
    }
    models[index]["threshold"] = model.runtime().gives_probabilities() ? 0.5 : 0;
  }
  return models;
}

std::string markdown_report(const Subject& subject, const Json& record) {
  const auto text = [&](const Json& value) { return escape_markdown(one_line(value.get<std::string>())); };
  std::string models;
  for (std::size_t index = 0; index < subject.models(); ++index) {
    const Classifier& model = subject.model(index);
    models += fmt::format("- {} (fingerprint {}), on {}\n", text(model.path().string()), model.fingerprint(),
                          escape_markdown(model.preprocessing.describe()));
  }
  return fmt::format(
      "# {}\n\n| Seed | Mutant | Difference |\n|---|---|---|\n| ![seed](seed.png) | ![mutant](mutant.png) | "
      "![difference](difference.png) |\n\n"
      "## What happens\n\nThe image {} is classified as {}. After this change, it is not: {}.\n\n"
      "The change has an L2 norm of {:.1f} and an L∞ norm of {}, in pixel values from 0 to 255.{}\n\n"
      "## To reproduce\n\n`python repro.py` feeds `seed.npy` and `mutant.npy` to ONNX Runtime. Name another "
      "model after it to test that one.\n\n"
      "## Tested\n\n{}- ONNX Runtime {}, CPU execution provider\n\nFound and shrunk by Jostle {}.\n",
      text(record.at("title")), text(record.at("source")), text(record.at("label_name")),
      text(record.at("change")), record.at("l2").get<double>(), record.at("linf").get<int>(),
      record.at("valid") ? "" : " That is past the validity rule, so look whether the label still holds.",
      models, text(record.at("onnxruntime")), jostle_version);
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
  const Distance apart = distance(seed.image, mutant.image);
  std::vector<std::string> names;
  names.reserve(confirmed.answer.classes.size());
  for (const std::int64_t predicted : confirmed.answer.classes)
    names.push_back(subject.class_names[predicted]);
  const std::string change = describe_change(mutant, apart);
  Finding finding{
      seed.id, std::string(format_as(fault)),
      fmt::format("{}: {}", change, describe_outcome(subject.class_names[seed.label], names, fault))};
  finding.files = {{"seed.png", encode_png(seed.image)},
                   {"mutant.png", encode_png(mutant.image)},
                   {"difference.png", encode_png(difference_of(seed.image, mutant.image, apart.linf))},
                   {"features.npy", encode_npy(at::cat({confirmed.logits, confirmed.features}, 1))},
                   {"repro.py", repro_script}};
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
              {"change", change},
              {"steps", steps_to_json(mutant.steps)},
              {"l2", apart.l2},
              {"linf", apart.linf},
              {"relative_l2", apart.relative},
              {"valid", confirmed.is_valid},
              {"models", add_inputs(subject, seed.image, mutant.image, finding.files)},
              {"onnxruntime", subject.model().runtime().version()},
              {"jostle", jostle_version}};
  if (!confirmed.hidden_value.empty()) record["hidden_value"] = confirmed.hidden_value;
  record.update(origin);
  finding.files["report.md"] = markdown_report(subject, record);
  finding.files["finding.json"] = to_text(record, 2) + "\n";
  return finding;
}

}  // namespace jostle::model

#include <numeric>

#include "cli/options.hpp"
#include "cli/output.hpp"
#include "model/front/front.hpp"
#include "model/front/options.hpp"
#include "model/front/requests.hpp"
#include "process/resources.hpp"

namespace jostle {
namespace {

ExitStatus neuron_coverage(const Options& given) {
  const bool has_model = given.has(option::model) && given.has(option::data);
  if (given.has(option::activations) ? given.has(option::model) : !has_model)
    throw InputError("name either MODEL and --data, or --activations");
  Options options = model_front().complete(given);
  options.set(option::threads, given.find(option::jobs).value_or(usual_jobs()));
  const message::NeuronCoverage result = Job(options, print_note).ask(message::MeasureCoverage());
  if (result.is_full)
    print_note(
        "Warning: the criterion reached its limit of memory, so the value is too low; see --set "
        "criterion_mb.");
  if (result.non_finite > 0)
    print_note(
        fmt::format("Left out {} with values that are not finite.", counted(result.non_finite, "input")));
  if (given[option::json]) {
    Json figures = result;
    if (!result.accuracy) figures.erase("accuracy");
    fmt::print("{}\n", to_text(figures));
    return ExitStatus::done;
  }
  const double count =
      result.after_each_batch.empty() ? result.value : result.after_each_batch.back().get<double>();
  fmt::print("{}: {} on {}, with {} in {}\n", result.criterion,
             count == result.value
                 ? fmt::format("{:.6g}", count)
                 : fmt::format("{:.2f}% ({})", 100 * result.value, counted(std::llround(count), "cell")),
             counted(result.inputs, "input"),
             counted(std::reduce(result.layers.begin(), result.layers.end()), "neuron"),
             counted(std::ssize(result.layers), "layer"));
  return ExitStatus::done;
}

}  // namespace

Command neuron_coverage_command() {
  return {"coverage neurons",
          "Measure a coverage criterion on a model's test set, or on a file of activations",
          {option::model, option::activations, option::measured_criterion, option::profile, option::batch,
           option::jobs.as("Threads (default: one for each core)"),
           option::json.as("Print one JSON object, with the count after each batch"), option::build_group,
           option::source_group, option::task_group, option::data_group, option::preprocessing_group},
          "Example:\n  jostle coverage neurons model.onnx --data test/ --profile train/ --criterion kmnc "
          "--set k=10",
          neuron_coverage};
}

}  // namespace jostle

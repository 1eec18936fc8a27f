#include <numeric>
#include "campaign/job.hpp"
#include "cli/commands.hpp"
#include "cli/model_options.hpp"
#include "cli/runs.hpp"

namespace jostle {
namespace {

ExitStatus neuron_coverage(const CLI::App& app) {
  Json options = model_options(app);
  const bool has_model = options.contains("model") && options.contains("data");
  if (options.contains("activations") ? options.contains("model") : !has_model)
    throw InputError("name either MODEL and --data, or --activations");
  if (const auto batch = count_of(app, "--batch")) options["batch"] = *batch;
  options["threads"] = jobs_of(app);
  Job job(options);
  job.on_note = print_note;
  const Json result = job.ask({{"action", "measure"}}).header.at("reply");
  if (result.at("is_full"))
    print_note(
        "Warning: the criterion reached its limit of memory, so the value is too low; see --set "
        "criterion_mb.");
  if (result.at("non_finite") > 0)
    print_note(fmt::format("Left out {} with values that are not finite.",
                           counted(result.at("non_finite"), "input")));
  if (flag_of(app, "--json")) {
    fmt::print("{}\n", to_text(result));
    return ExitStatus::done;
  }
  const double value = result.at("value");
  const Json& count =
      result.at("after_each_batch").empty() ? result.at("value") : result.at("after_each_batch").back();
  const std::vector<std::int64_t> layers = result.at("layers");
  fmt::print("{}: {} on {}, with {} in {}\n", result.at("criterion").get<std::string>(),
             count == value ? fmt::format("{:.6g}", value)
                            : fmt::format("{:.2f}% ({})", 100 * value, counted(count, "cell")),
             counted(result.at("inputs"), "input"),
             counted(std::reduce(layers.begin(), layers.end()), "neuron"),
             counted(std::ssize(layers), "layer"));
  return ExitStatus::done;
}

}  // namespace

Command add_neuron_coverage(CLI::App& parent) {
  CLI::App* app = parent.add_subcommand(
      "neurons", "Measure a coverage criterion on a model's test set, or on a file of activations");
  add_data_options(*app, "nc (default), kmnc, nbc, snac, tknc, tknp, cc, lsc, dsc, mdsc, cac or nlc");
  add_text(*app, "--activations", "FILE",
           "An .npz of layer0, layer1, ... and class, in place of MODEL; --profile is then one too");
  add_count(*app, "--batch", 1, 1 << 24, "Inputs that are committed together (default: 10)");
  add_count(*app, "--jobs", 1, 1024, "Threads (default: one for each core)");
  app->add_flag("--json", "Print one JSON object, with the count after each batch");
  add_build_options(*app);
  app->footer(
      "Example:\n  jostle coverage neurons model.onnx --data test/ --profile train/ --criterion kmnc --set "
      "k=10");
  return {app, [app] { return neuron_coverage(*app); }};
}

}  // namespace jostle

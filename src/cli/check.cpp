#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/verdicts.hpp"

namespace jostle {
namespace {

ExitStatus check(const CLI::App& app) {
  Job job(job_options(app));
  VerdictPrinter printer(flag_of(app, "--json"));
  for (const std::string& path : list_of(app, "CASE")) printer.check(job, path, path, {{"locates", true}});
  return printer.finish();
}

}  // namespace

Command add_check(CLI::App& parent) {
  CLI::App* app = parent.add_subcommand(
      "check", "Run cases on a target, with optimisation off and on, and give a verdict on each");
  add_paths(*app, "CASE",
            "A folder with model.onnx and test_data_set_0/, or a bare .onnx file, for which inputs are "
            "generated")
      ->required();
  app->add_flag("--json", "Print one JSON object for each case");
  add_input_options(*app);
  add_target_options(*app);
  app->footer(
      "Failures (status 1): wrong-result, wrong-shape, wrong-type, error, crash, timeout.\n"
      "Status 0: pass, or partial if the reference judged only some nodes. An unusable file gives status 2.\n"
      "Not judged: unsupported, invalid, inconclusive. A target that has only those gives status 4.\n\n"
      "Examples:\n  jostle check model.onnx --python venv/bin/python\n  jostle check model.onnx --target tvm "
      "--target openvino --shape batch=2");
  return {app, [app] { return check(*app); }};
}

}  // namespace jostle

#include "campaign/job.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"

namespace jostle {
namespace {

ExitStatus generate(const CLI::App& app) {
  const auto cases = count_of(app, "--cases");
  const auto out = text_of(app, "--out");
  if (!cases || !out) throw InputError("generate needs --cases and --out (see --help)");
  require_unused_folder(*out);
  Job job(job_options(app));
  job.on_note = print_note;
  job.prepare({});
  const std::size_t digits = std::max<std::size_t>(std::to_string(*cases - 1).size(), 6);
  for (std::uint64_t index = 0, written = 0; written < *cases; ++index) {
    try {
      const Files files = attached_files(job.ask({{"action", "case"}, {"index", index}}));
      if (written++ == 0) create_output_folder(*out);
      write_folder(fs::path(*out) / fmt::format("{:0{}}", index, digits), files);
    } catch (const JobDied& death) {
      if (index - written > 20 + written) throw SystemError("jobs keep failing: {}", death.what());
      print_error(fmt::format("skipping case {}, which crashed the ONNX checker or the reference", index));
    }
  }
  print_note(fmt::format("Wrote {} to {}", counted(static_cast<std::int64_t>(*cases), "case"), *out));
  return ExitStatus::done;
}

}  // namespace

Command add_generate(CLI::App& parent) {
  CLI::App* app = parent.add_subcommand(
      "generate", "Write the cases that `fuzz compiler` would run, each with the reference's outputs");
  add_count(*app, "--cases", 1, INT64_MAX, "How many to write (required)");
  app->add_option("--out")
      ->description("A new or empty folder, which gets one folder for each case (required)")
      ->type_name("DIR");
  add_generator_options(*app, "0");
  add_target_options(*app);
  app->footer("Example:\n  jostle generate --cases 100 --seed 1 --out cases");
  return {app, [app] { return generate(*app); }};
}

}  // namespace jostle

#include "cli/options.hpp"
#include "cli/output.hpp"
#include "compiler/front/front.hpp"
#include "compiler/front/options.hpp"
#include "compiler/front/programs.hpp"

namespace jostle {
namespace {

ExitStatus generate(const Options& given) {
  const std::int64_t cases = given[option::cases];
  const fs::path out = given[option::out];
  require_unused_folder(out);
  Job job(for_compiler_job(with_default_strategy(given)), print_note);
  job.prepare();
  const std::size_t digits = std::max<std::size_t>(std::to_string(cases - 1).size(), 6);
  for (std::int64_t index = 0, written = 0; written < cases; ++index) {
    try {
      const Files files = job.ask(message::MakeCase{index}).files;
      if (written++ == 0) create_output_folder(out);
      write_folder(out / fmt::format("{:0{}}", index, digits), files);
    } catch (const JobDied& death) {
      if (index - written > 20 + written) throw SystemError("jobs keep failing: {}", death.what());
      print_error(fmt::format("skipping case {}, which crashed the ONNX checker or the reference", index));
    }
  }
  print_note(fmt::format("Wrote {} to {}", counted(cases, "case"), out.string()));
  return ExitStatus::done;
}

}  // namespace

Command generate_command() {
  return {"generate",
          "Write the cases that `fuzz compiler` would run: programs, or graphs with the reference's outputs",
          {required(option::cases.as("How many to write")),
           required(option::out.as("A new or empty folder, which gets one folder for each case")),
           option::generator_group, option::seed.as("The same seed gives the same cases (default: 0)"),
           target_options()},
          "Example:\n  jostle generate --cases 100 --seed 1 --out cases",
          generate};
}

}  // namespace jostle

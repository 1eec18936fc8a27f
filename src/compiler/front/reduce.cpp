#include "cli/options.hpp"
#include "compiler/front/front.hpp"
#include "compiler/front/options.hpp"
#include "compiler/front/pairs.hpp"
#include "compiler/front/programs.hpp"
#include "compiler/front/requests.hpp"

namespace jostle {
namespace {

const Option<std::string> reduced_case("CASE PATH",
                                       "A case folder, an .onnx file or a program that `check` fails",
                                       {.scope = Scope::command, .is_required = true});

ExitStatus reduce(const Options& given) {
  const fs::path out = given[option::out];
  require_unused_folder(out);
  const fs::path path = given[reduced_case];
  if (names_pair(given)) return reduce_pair(given, path);
  const bool is_program = names_program_file(path);
  const message::Reduced result = Job(is_program ? for_program_job(given, {path}) : for_compiler_job(given))
                                      .ask_about_file(message::Reduce{path});
  write_output_files(out, result.files);
  fmt::print("{}\n\n{}: {}\n", printable(result.listing), result.verdict.verdict,
             printable(result.verdict.detail));
  if (!result.pass.empty()) fmt::print("Disabling {} cures it.\n", printable(result.pass));
  fmt::print("Reduced {} to {}, in {}\n", counted(result.nodes_before, is_program ? "statement" : "node"),
             result.nodes, printable(out.string()));
  return ExitStatus::done;
}

}  // namespace

Command reduce_command() {
  return {"reduce",
          "Shrink a failing case while it fails in the same way",
          {reduced_case,
           required(option::out.as("A new or empty folder, which gets the reduced case, a report.md and, "
                                   "without --against, a repro.py")),
           against_option(), option::input_group, target_options()},
          "Examples:\n  jostle reduce model.onnx --out small\n"
          "  jostle reduce model.onnx --against model-int8.onnx --out small",
          reduce};
}

}  // namespace jostle

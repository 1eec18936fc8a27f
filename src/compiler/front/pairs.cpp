#include "compiler/front/pairs.hpp"

#include "base/markdown.hpp"
#include "cli/options.hpp"
#include "cli/verdicts.hpp"
#include "compiler/front/front.hpp"
#include "compiler/front/options.hpp"
#include "compiler/front/programs.hpp"

namespace jostle {
namespace {

const Option<std::string> other_model(
    "--against MODEL",
    "Run no target, and ask whether this slimmed, converted or quantised copy computes the same",
    {.read = as_text, .trust = harmless, .scope = Scope::command, .key = "other-model"});

Options for_pair_job(const Options& given, const fs::path& path) {
  for (const OptionEntry& entry : target_options()) {
    if (given.has(entry))
      throw InputError(
          "{} does not apply with --against, which runs both models in the reference; "
          "if jostle.toml gives it, add --no-config",
          entry.name);
  }
  for (const std::string& each : {path.string(), given[other_model]}) {
    if (names_program_file(each)) throw InputError("{}: --against compares only ONNX models", each);
  }
  return given.only(option::input_group).set(option::target, {std::string(recorded_target)});
}

Json fields_of_pair(const message::PairVerdict& told) {
  Json fields{{"first", told.first.empty() ? Json() : Json(told.first)},
              {"errors", Json::object()},
              {"saturated", Json::object()}};
  for (const message::OutputError& output : told.outputs) fields["errors"][output.name] = output.relative;
  for (const message::PairedValue& value : told.values) {
    if (value.saturated > 0) fields["saturated"][value.name] = value.saturated;
  }
  return fields;
}

std::string report_of_pair(const std::string& a, const std::string& b, const message::ReducedPair& reduced) {
  return fmt::format(
      "# {} does not compute what {} does\n\n{}: {}\n\n## The reduced pair\n\n{}: {}\n\n"
      "A, in `model.onnx`:\n\n{}\nB, in `{}`:\n\n{}\n"
      "{}`report.html` plots the error along the whole model. To repeat the check, run in this folder:\n\n{}",
      escape_markdown(fs::path(b).filename().string()), escape_markdown(fs::path(a).filename().string()),
      reduced.whole.verdict.verdict, escape_markdown(reduced.whole.verdict.detail), reduced.verdict.verdict,
      escape_markdown(reduced.verdict.detail), fenced(reduced.listing), message::against_file,
      fenced(reduced.against_listing),
      reduced.files.contains("test_data_set_0/output_0.pb")
          ? "`test_data_set_0` holds the inputs, which are values of the whole of A, and the outputs of A. "
          : "",
      fenced(fmt::format("jostle check . --against {}", message::against_file), "sh"));
}

}  // namespace

OptionEntry against_option() {
  OptionEntry entry = other_model;
  entry.is_in_config = false;
  return entry;
}

bool names_pair(const Options& given) { return given.has(other_model); }

ExitStatus check_pair(const Options& given, const Names& cases) {
  if (cases.size() > 1) throw InputError("--against takes one model to compare with, not {}", cases.size());
  const std::string& path = cases.front();
  const std::string against = given[other_model];
  Job job(for_pair_job(given, path), print_note);
  VerdictPrinter printer(given[option::json]);
  message::PairVerdict told;
  try {
    told = job.ask_about_file(message::CheckPair{fs::path(path), fs::path(against)});
  } catch (const InputError& error) {
    const bool is_about_copy = std::string_view(error.what()).starts_with(against + ":");
    printer.refuse(is_about_copy ? against : path, against, error.what());
    return printer.finish();
  }
  told.verdict.target = against;
  printer.add_with_fields(path, told.verdict, fields_of_pair(told));
  if (given.has(option::out)) {
    const PagePaths paths(given[option::out]);
    write_page(pair_page(path, against, told, nullptr), paths);
    print_note(fmt::format("Wrote {}", paths.file.string()));
  }
  return printer.finish();
}

ExitStatus reduce_pair(const Options& given, const fs::path& path) {
  const fs::path out = given[option::out];
  const std::string against = given[other_model];
  message::ReducedPair reduced =
      Job(for_pair_job(given, path)).ask_about_file(message::ReducePair{path, fs::path(against)});
  reduced.files["report.md"] = report_of_pair(path, against, reduced);
  write_output_files(out, reduced.files);
  write_page(pair_page(path, against, reduced.whole, &reduced), PagePaths(out / "."));
  fmt::print("A:\n{}\nB:\n{}\n{}: {}\n", printable(reduced.listing), printable(reduced.against_listing),
             reduced.verdict.verdict, printable(reduced.verdict.detail));
  fmt::print("Reduced {} to {}, in {}\n", counted(reduced.nodes_before, "node"), reduced.nodes,
             printable(out.string()));
  return ExitStatus::done;
}

}  // namespace jostle

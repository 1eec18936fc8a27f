#include "compiler/front/front.hpp"

#include <fmt/ranges.h>

#include "cli/options.hpp"
#include "compiler/front/case_paths.hpp"
#include "compiler/front/graph_drawing.hpp"
#include "compiler/front/options.hpp"
#include "compiler/front/programs.hpp"
#include "compiler/front/requests.hpp"
#include "process/interrupt.hpp"
#include "report/shortfall.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

/// Fewer missing operators than this are an ordinary gap, which the run names at its start.
constexpr std::int64_t few_operators = 3;

std::string lacking_operators(const History& run) {
  if (!run.support.contains("operators_left_out")) return {};
  const Names names = run.support.at("operators_left_out");
  const std::int64_t chosen = run.support.at("operators_chosen");
  if (std::ssize(names) < few_operators || 2 * std::ssize(names) <= chosen) return {};
  return fmt::format("the target refused {} of the {} of --ops as unsupported: {}", names.size(),
                     counted(chosen, "operator"), one_line(fmt::to_string(fmt::join(names, ", ")), 200));
}

/// A copy whose key in jostle.toml is left to the other commands.
OptionEntry not_in_config(OptionEntry entry) {
  entry.is_in_config = false;
  return entry;
}

/// A jostle.toml that lifts the sandbox for a library does not lift it here, nor stop a run that has none.
OptionEntry no_sandbox_flag() {
  return not_in_config(option::no_sandbox.as(
      "Run PyTorch programs with all your rights, where no sandbox works; never read from jostle.toml"));
}

/// Most targets run outside the sandbox, so its lower caps on what a file may set do not hold.
OptionEntry set_outside_sandbox() {
  OptionEntry entry = option::set;
  entry.trust = [](const std::string& pair, const Circumstances& given) {
    Circumstances outside = given;
    outside.uses_sandbox = false;
    return power_of_setting(pair, outside);
  };
  return entry;
}

/// A `corpus` in jostle.toml is for `fuzz`, and may be of programs.
OptionEntry users_models() {
  return not_in_config(
      option::corpus.as("Your ONNX models; the findings whose nodes occur in them come first"));
}

/// It starts downloads, so no jostle.toml gives it.
OptionEntry bisected_target() {
  return not_in_config(option::target.as("For a case, the target whose releases are tried: {}"));
}

class CompilerFront final : public Front {
 public:
  CompilerFront()
      : Front({.name = "compiler", .settings_heading = "For compilers", .runs_kept_cases = true}) {}

  const Front& variant_for(const Json& fields) const override {
    return fields.value(option::strategy.key, Json()) == program_strategy ? program_front() : *this;
  }

  Command part_of(std::string_view command) const override {
    const OptionList own{option::generator_group, option::seed, target_options()};
    if (command == "fuzz") {
      return {
          .help =
              "Run generated ONNX graphs or PyTorch programs on a compiler, and reduce each distinct failure",
          .options = {option::keep_corpus, own, option::baseline, no_sandbox_flag(), set_outside_sandbox()},
          .footer =
              "Examples:\n  jostle fuzz compiler --time 10m\n"
              "  jostle fuzz compiler --binary build/libonnxruntime.so --ops Resize,Pad\n"
              "  jostle fuzz compiler --binary build/libonnxruntime.so --baseline onnxruntime==1.32.0\n"
              "  jostle fuzz compiler --target torch-compile\n"
              "  jostle setup tvm && jostle fuzz compiler --target tvm"};
    }
    if (command == "compare")
      return {.options = {own, strategies_option()},
              .footer = "\n  jostle compare --strategy jostle --strategy nnsmith --time 10m --repeats 3"};
    if (command == "report") return {.options = users_models()};
    if (command == "bisect")
      return {.options = {bisected_target(), option::input_group, option::set},
              .footer = "\n  jostle bisect model.onnx --target openvino --since 2025.0"};
    if (command != "replay") return {};
    return {.footer =
                "\n  jostle replay jostle-runs/*-compiler --target onnxruntime --target onnxruntime==1.32.0"
                "\n  jostle replay jostle-runs/*-compiler --binary build/libonnxruntime.so"};
  }

  std::vector<Command> commands() const override {
    return {generate_command(), check_command(), reduce_command(), code_coverage_command()};
  }

  Options complete(Options given) const override { return for_compiler_job(std::move(given)); }
  Options complete_for_run(const Options& given, bool resumes) const override {
    return complete(resumes ? given : with_default_strategy(given));
  }
  Replayer make_replayer(const Options& given, const Record& first) const override {
    return make_compiler_replayer(given, first);
  }
  void annotate(History& run, const Options& given) const override {
    if (!given.has(option::corpus)) return;
    if (&run.front() != this)
      throw InputError("--corpus: the findings of {} are no ONNX graphs", run.folder.string());
    run.facts.set(fact::occurrences, find_occurrences(run, given[option::corpus]));
  }
  void finish(Store& store, const Options& options, int /*jobs*/) const override {
    if (!options.has(option::corpus) || interrupted()) return;
    store.commit();
    store.set(fact::occurrences, find_occurrences(read_history(store.folder()), options[option::corpus]));
    store.commit();
  }

  std::string releases_of(const std::string& build_name) const override {
    return releases_of_target(build_name);
  }
  std::vector<fs::path> cases_at(const fs::path& path) const override {
    return names_program_file(path) ? std::vector{path} : find_cases(path);
  }
  ReleaseTest release_test(const Options& given, const fs::path& path, const Record* record) const override {
    return compiler_release_test(given, path, record);
  }

  const Comparison* comparison() const override { return &comparison_of_strategies(); }
  std::string corpus_name(const Options& options) const override {
    return TargetName(options[option::target].front()).name;
  }

  /// Only a job can read the patterns.
  FaultMatcher make_matcher() const override {
    return
        [job = std::shared_ptr<Job>()](const FindingPatterns& known, const FindingPatterns& others) mutable {
          while (!known.empty()) {
            if (!job)
              job = std::make_shared<Job>(Options().set(option::target, {std::string(recorded_target)}));
            try {
              return job->ask(message::Match{known, others}).aliases;
            } catch (const JobDied& death) {
              if (!death.was_killed) throw SystemError("findings could not be compared: {}", death.what());
            }
          }
          return Aliases();
        };
  }

  std::string drawing_of(const Record& record) const override {
    const std::string graph = record.fields.contains("graph") ? draw_graph(record.fields.at("graph")) : "";
    if (!record.fields.contains("rewritten_graph")) return graph;
    return fmt::format(R"(<div class="pair"><div>Before{}</div><div>After{}</div></div>)", graph,
                       draw_graph(record.fields.at("rewritten_graph")));
  }

  std::string reach_of(const Totals& totals) const override {
    return blocks_reached(totals) > 0 ? counted(blocks_reached(totals), "block") : "";
  }

  Json figures_of(const History& run) const override { return {{"blocks", blocks_reached(run.totals)}}; }

  std::string summary_of(const History& run) const override {
    const std::int64_t blocks = blocks_reached(run.totals);
    return blocks > 0 ? fmt::format(" Reached {} of the target.", counted(blocks, "basic block")) : "";
  }

  std::string shortfall_of(const History& run) const override {
    const std::string why = lacking_operators(run);
    return why.empty() ? usual_shortfall(run) : why;
  }

  std::string approach_of(const Options& options) const override { return options[option::strategy]; }
  Page page_of(const std::vector<History>& runs, const fs::path& /*folder*/) const override {
    return compiler_page(runs);
  }
};

}  // namespace

const Front& compiler_front() {
  static const CompilerFront front;
  return front;
}

OptionList target_options() { return {option::target, option::build_group}; }

std::string releases_of_target(const std::string& build_name) {
  const auto built_in = built_in_behind(build_name);
  return built_in ? TargetName(built_in->first).releases(built_in->second) : "";
}

Options for_compiler_job(Options given) {
  if (given[option::baseline].starts_with("cmd:")) given.set(option::command_folder, fs::current_path());
  for (const std::string& spec : given[option::target]) {
    const TargetName target(spec);
    if (target.kind == TargetName::Kind::command) given.set(option::command_folder, fs::current_path());
    if (given.find(option::device) == "cpu" && target.manifest().needs_gpu())
      throw InputError("--device cpu does not apply to {}, which runs only on a GPU", spec);
  }
  return given;
}

}  // namespace jostle

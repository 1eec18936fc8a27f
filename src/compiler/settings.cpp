#include "compiler/settings.hpp"

#include <cmath>

#include "compiler/front/options.hpp"
#include "compiler/generate/strategy.hpp"

namespace jostle {
namespace {

/// Gives fields the values of --set. A field's own value is the fallback, unless it is left to the target.
class Tuner {
 public:
  Tuner(const Options& options, Settings& settings)
      : options_(options), settings_(settings), own_(options[option::set]), all_(merged(options)) {}

  template <class Value>
  void operator()(Value& field, const std::string& key, const std::string& help, double lowest = 0,
                  double highest = 1) {
    const bool is_open = static_cast<double>(field) < lowest;
    const Tunable tunable{key, is_open ? "" : fmt::format("{}", field), help, lowest, highest};
    if constexpr (std::is_same_v<Value, bool>) {
      field = all_.flag(tunable);
    } else if constexpr (std::is_integral_v<Value>) {
      field = static_cast<Value>(all_.count(tunable, field));
    } else {
      field = all_.number(tunable, field);
    }
    const bool is_given = own_.has(tunable);
    own_.text(tunable);
    // A strategy that never does a thing obeys the request to leave it out.
    const bool asks = is_given && (field != Value() || strategy == "nnsmith");
    if (asks && !strategy.empty() && strategy != settings_.strategy)
      settings_.unheeded =
          fmt::format("--set {} serves the strategy {}, not {}", key, strategy, settings_.strategy);
    if (asks && key == "corpus_chance" && settings_.unheeded.empty() && !options_.has(option::corpus))
      settings_.unheeded = "--set corpus_chance needs --corpus";
    if (key == "threads") settings_.target.has_threads = all_.has(tunable);
    if (is_given && key == "threads" && settings_.target.threads > 1) settings_.target.demanded.insert(key);
  }

  /// Leaves the other keys to the targets.
  void finish() {
    settings_.keys = all_.read();
    settings_.target.settings = all_.unread();
    for (const auto& [key, value] : own_.unread()) settings_.target.demanded.insert(key);
  }

  /// The only one that reads the keys that come next. Empty for all.
  std::string strategy;

 private:
  static SettingValues merged(const Options& options) {
    SettingValues values = options[option::set];
    for (const Tunables own(values); const auto& [key, value] : options[option::stored_settings]) {
      if (!own.has({lower_case(key)})) values[key] = value;
    }
    return values;
  }

  const Options& options_;
  Settings& settings_;
  /// The user's, and with them those that a finding has stored.
  Tunables own_;
  Tunables all_;
};

void apply_settings(const Options& options, Settings& settings) {
  Policy& policy = settings.policy;
  Tuner tune(options, settings);
  tune(settings.target.limits.seconds, "timeout_seconds",
       "time for the target to load and run one case; each target has its own default", 0.05, 3600);
  tune(settings.target.limits.memory_mb, "memory_mb",
       "resident memory that a worker may use; 2048, or 12288 with a GPU", 64, 1 << 20);
  tune(settings.target.threads, "threads", "the target's threads within an operator", 1, 256);
  tune(settings.reduce_attempts, "reduce_attempts",
       "candidates that one reduction may try; fewer for slower targets", 0, 1e9);
  tune(settings.graphs, "graphs", "independent graphs in one case", 1, 64);
  tune(settings.unoptimized_chance, "unoptimized_chance",
       "a case that passes is also run with optimisation off; 0.1 for most targets");
  tune(settings.screen_chance, "screen_chance",
       "a case is first run in the target's cheap way, if it has one; 0 turns screening off");
  tune(policy.large_leaf_elements, "large_leaf_elements", "most elements of a new input in a large case", 8,
       1 << 20);
  tune(policy.large_chance, "large_chance", "a case is large enough for kernels that tile and pack");
  tune(policy.edge_value_chance, "edge_value_chance", "a float leaf is sprinkled with 0, -0, 1 and halves");
  tune(policy.large_integer_chance, "large_integer_chance",
       "an integer leaf is past 2^24, 2^31 or 2^53, or at its limits");
  tune(policy.reuse_chance, "reuse_chance", "an operand is a value that the graph already has");
  tune(policy.branch_chance, "branch_chance", "a node grows from a value that is already used, or a new one");
  tune(policy.constant_operand_chance, "constant_operand_chance", "a new operand is a constant");
  tune(policy.constant_subject_chance, "constant_subject_chance", "a new branch starts from a constant");
  tune(policy.runtime_parameter_chance, "runtime_parameter_chance",
       "axes, sizes or indices are a run-time input");
  tune(policy.keep_dull_chance, "keep_dull_chance",
       "a node stays although its result is constant, NaN or undefined");
  tune(settings.coverage, "coverage",
       "watch the target's basic blocks, and save the cases that reach new ones");
  tune(settings.code_feedback, "code_feedback", "mutate the cases that reach new blocks");

  tune.strategy = "jostle";
  tune(policy.huge_chance, "huge_chance", "a case is large enough for any kernel to use threads");
  tune(policy.huge_leaf_elements, "huge_leaf_elements", "most elements of a new input in such a case", 8,
       1 << 20);
  tune(policy.threads_chance, "threads_chance",
       "a case with large values runs in several threads, unless `threads` is set");

  tune(policy.settings_chance, "settings_chance", "a case varies other settings of the target's session");
  tune(policy.leaf_elements, "leaf_elements",
       "most elements of a new input; results may have 8 times as many", 8, 1 << 20);
  tune(policy.empty_chance, "empty_chance", "a case may hold empty tensors");
  tune(policy.non_finite_chance, "non_finite_chance", "a case may hold NaN, infinity and extreme floats");
  tune(policy.float32_chance, "float32_chance", "a case's main type is float32");
  tune(policy.swarm_chance, "swarm_chance", "a case favours a few operators");
  tune(policy.old_opset_chance, "old_opset_chance",
       "the opset is any from 7, rather than one of the newest five");
  tune(policy.inner_output_chance, "inner_output_chance", "a value that a node uses is also an output");
  tune(policy.pass_through_chance, "pass_through_chance", "an input is also an output");
  tune(policy.symbolic_chance, "symbolic_chance", "some sizes of the inputs are symbolic or unknown");
  tune(policy.second_run_chance, "second_run_chance", "such a case is run a second time, at another size");
  tune(policy.local_function_chance, "local_function_chance", "some nodes are in a local function");
  tune(policy.corpus_chance, "corpus_chance", "a case starts from a piece of a model in --corpus");
  tune(policy.saved_chance, "saved_chance", "another case starts from one that the run has saved");
  tune(policy.function_body_chance, "function_body_chance",
       "another starts from an operator's function body");
  tune(policy.motif_chance, "motif_chance", "another starts from a motif of the library");
  tune(policy.mutation_chance, "mutation_chance", "a start is mutated, and then again");
  tune(policy.avoid_known, "avoid_known", "draw less of what mostly shows a known finding or is unsupported");

  tune.strategy = "nnsmith";
  tune(policy.binning, "binning", "nnsmith: steer sizes and attributes into random ranges");
  tune(policy.value_search, "value_search", "nnsmith: search for values that give no NaN or infinity");
  tune.finish();
}

std::vector<std::string> operators_named(const Options& options, const Option<Names>& entry) {
  std::vector<std::string> names;
  for (const std::string& list : options[entry]) {
    for (const std::string& given : split(list, ",; \t\r\n")) {
      auto op = std::ranges::find(all_operators(), lower_case(given),
                                  [](const Operator& each) { return lower_case(each.name); });
      // The domain may be left out.
      if (op == all_operators().end())
        op = std::ranges::find(all_operators(), lower_case(given),
                               [](const Operator& each) { return lower_case(bare_name(each.name)); });
      if (op == all_operators().end() || (!op->draw && &entry == &option::ops)) {
        throw InputError(
            "{}: '{}' is not an operator that Jostle generates; `jostle doctor --operators` lists them",
            entry.name, given);
      }
      names.push_back(op->name);
    }
  }
  return names;
}

std::vector<std::string> chosen_operators(const Options& options) {
  const std::vector<std::string> included = operators_named(options, option::ops);
  const std::vector<std::string> excluded = operators_named(options, option::exclude_ops);
  std::vector<std::string> chosen;
  for (const Operator& op : all_operators()) {
    if (op.draw && (included.empty() || contains(included, op.name)) && !contains(excluded, op.name))
      chosen.push_back(op.name);
  }
  if (chosen.empty()) throw InputError("--ops and --exclude-ops leave no operator");
  return chosen;
}

}  // namespace

Settings::Settings(const Options& options)
    : targets(options[option::target]), seed(options[option::seed]), strategy(options[option::strategy]) {
  strategy_named(strategy);
  if (options.has(option::corpus) && strategy != "jostle" && strategy != "lemon")
    throw InputError("--corpus serves the strategies jostle and lemon, not {}", strategy);
  target.python = options[option::python];
  target.binary = options[option::binary];
  target.device = options[option::device];
  target.folder = options[option::command_folder];
  target.profile_folder = options[option::profile_folder];
  target.refuses_ignored = !options[option::has_begun];
  policy.exact_nodes = options.has(option::nodes);
  policy.nodes = options.find(option::nodes).value_or(policy.nodes);
  policy.operators = chosen_operators(options);
  // A call would be an operator that the user did not name.
  if (options.has(option::ops)) policy.local_function_chance = 0;
  apply_settings(options, *this);
  if (options[option::is_compared] || options[option::has_begun]) unheeded.clear();
  for (const TargetSetting& setting : target_settings(targets))
    keys.push_back({setting.key, "", setting.help});
}

}  // namespace jostle

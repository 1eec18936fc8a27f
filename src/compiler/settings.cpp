#include "compiler/settings.hpp"

#include <cmath>

#include "compiler/generate/strategy.hpp"

namespace jostle {
namespace {

using Texts = std::map<std::string, std::string>;

/// The tunables that only one strategy reads.
constexpr std::array nnsmith_keys{"binning", "value_search"};
constexpr std::array jostle_keys{"avoid_known",         "corpus_chance",         "empty_chance",
                                 "float32_chance",      "function_body_chance",  "inner_output_chance",
                                 "leaf_elements",       "local_function_chance", "motif_chance",
                                 "mutation_chance",     "non_finite_chance",     "old_opset_chance",
                                 "pass_through_chance", "saved_chance",          "second_run_chance",
                                 "swarm_chance",        "symbolic_chance"};

struct Tunable {
  std::string_view key;
  std::variant<double*, int*, bool*> value;
  std::string_view help;
  double lowest = 0;
  double highest = 1;
};

std::vector<Tunable> tunables_of(Settings& settings) {
  Policy& policy = settings.policy;
  return {
      {"timeout_seconds", &settings.target.limits.seconds,
       "time for the target to load and run one case; each target has its own default", 0.05, 3600},
      {"memory_mb", &settings.target.limits.memory_mb,
       "resident memory that a worker may use; 2048, or 12288 with a GPU", 64, 1 << 20},
      {"threads", &settings.target.threads, "the target's threads within an operator", 1, 256},
      {"reduce_attempts", &settings.reduce_attempts,
       "candidates that one reduction may try; fewer for slower targets", 0, 1e9},
      {"graphs", &settings.graphs, "independent graphs in one case", 1, 64},
      {"unoptimized_chance", &settings.unoptimized_chance,
       "a case that passes is also run with optimisation off; 0.1 for most targets"},
      {"leaf_elements", &policy.leaf_elements,
       "most elements of a new input; results may have 8 times as many", 8, 1 << 20},
      {"large_leaf_elements", &policy.large_leaf_elements, "the same in a large case", 8, 1 << 20},
      {"large_chance", &policy.large_chance, "a case is large enough for blocked and threaded kernels"},
      {"empty_chance", &policy.empty_chance, "a case may hold empty tensors"},
      {"non_finite_chance", &policy.non_finite_chance, "a case may hold NaN, infinity and extreme floats"},
      {"edge_value_chance", &policy.edge_value_chance, "a float leaf is sprinkled with 0, -0, 1 and halves"},
      {"large_integer_chance", &policy.large_integer_chance,
       "an integer leaf is past 2^24, 2^31 or 2^53, or at its limits"},
      {"float32_chance", &policy.float32_chance, "a case's main type is float32"},
      {"swarm_chance", &policy.swarm_chance, "a case favours a few operators"},
      {"old_opset_chance", &policy.old_opset_chance,
       "the opset is any from 7, rather than one of the newest five"},
      {"reuse_chance", &policy.reuse_chance, "an operand is a value that the graph already has"},
      {"branch_chance", &policy.branch_chance,
       "a node grows from a value that is already used, or a new one"},
      {"constant_operand_chance", &policy.constant_operand_chance, "a new operand is a constant"},
      {"constant_subject_chance", &policy.constant_subject_chance, "a new branch starts from a constant"},
      {"runtime_parameter_chance", &policy.runtime_parameter_chance,
       "axes, sizes or indices are a run-time input"},
      {"inner_output_chance", &policy.inner_output_chance, "a value that a node uses is also an output"},
      {"pass_through_chance", &policy.pass_through_chance, "an input is also an output"},
      {"keep_dull_chance", &policy.keep_dull_chance,
       "a node stays although its result is constant, NaN or undefined"},
      {"symbolic_chance", &policy.symbolic_chance, "some sizes of the inputs are symbolic or unknown"},
      {"second_run_chance", &policy.second_run_chance, "such a case is run a second time, at another size"},
      {"local_function_chance", &policy.local_function_chance, "some nodes are in a local function"},
      {"corpus_chance", &policy.corpus_chance, "a case starts from a piece of a model in --corpus"},
      {"saved_chance", &policy.saved_chance, "another case starts from one that the run has saved"},
      {"function_body_chance", &policy.function_body_chance,
       "another starts from an operator's function body"},
      {"motif_chance", &policy.motif_chance, "another starts from a motif of the library"},
      {"mutation_chance", &policy.mutation_chance, "a start is mutated, and then again"},
      {"coverage", &settings.coverage,
       "watch the target's basic blocks, and save the cases that reach new ones"},
      {"code_feedback", &settings.code_feedback, "mutate the cases that reach new blocks"},
      {"avoid_known", &policy.avoid_known,
       "draw less of what mostly shows a known finding or is unsupported"},
      {"binning", &policy.binning, "nnsmith: steer sizes and attributes into random ranges"},
      {"value_search", &policy.value_search, "nnsmith: search for values that give no NaN or infinity"},
  };
}

/// Whether the key is Jostle's own. Any other is left to the targets.
bool apply(Settings& settings, const std::string& key, const std::string& text) {
  const std::vector<Tunable> tunables = tunables_of(settings);
  const auto tunable = std::ranges::find(tunables, lower_case(key), &Tunable::key);
  if (tunable == tunables.end()) {
    settings.target.settings[key] = text;
    return false;
  }
  if (bool* const* flag = std::get_if<bool*>(&tunable->value)) {
    const std::optional<bool> given = parse_flag(text);
    if (!given) throw InputError("--set {}={}: expected true or false", key, text);
    **flag = *given;
    return true;
  }
  const double number = parse_number(text).value_or(NAN);
  const bool whole = std::holds_alternative<int*>(tunable->value);
  const bool in_range =
      number >= tunable->lowest && number <= tunable->highest && (!whole || number == std::trunc(number));
  if (!in_range) {
    throw InputError("--set {}={}: expected a {}number from {} to {}", key, text, whole ? "whole " : "",
                     tunable->lowest, tunable->highest);
  }
  std::visit([&]<class Number>(Number* value) { *value = static_cast<Number>(number); }, tunable->value);
  return true;
}

std::vector<std::string> operators_named(const Json& options, const std::string& option) {
  std::vector<std::string> names;
  for (const std::string& list : options.value(option, std::vector<std::string>())) {
    for (const std::string& given : split(list, ",; \t\r\n")) {
      const auto op = std::ranges::find(all_operators(), lower_case(given),
                                        [](const Operator& each) { return lower_case(each.name); });
      if (op == all_operators().end() || (!op->draw && option == "ops")) {
        throw InputError(
            "--{}: '{}' is not an operator that Jostle generates; `jostle doctor --operators` lists them",
            option, given);
      }
      names.push_back(op->name);
    }
  }
  return names;
}

std::vector<std::string> chosen_operators(const Json& options) {
  const std::vector<std::string> included = operators_named(options, "ops");
  const std::vector<std::string> excluded = operators_named(options, "exclude-ops");
  std::vector<std::string> chosen;
  for (const Operator& op : all_operators()) {
    if (op.draw && (included.empty() || contains(included, op.name)) && !contains(excluded, op.name))
      chosen.push_back(op.name);
  }
  if (chosen.empty()) throw InputError("--ops and --exclude-ops leave no operator");
  return chosen;
}

}  // namespace

Settings read_settings(const Json& options) {
  Settings settings;
  if (const Json named = options.value("target", Json()); !named.is_null())
    settings.targets = named.is_array() ? named.get<Names>() : Names{named.get<std::string>()};
  settings.target.device = options.value("device", settings.target.device);
  settings.target.refuses_ignored = !options.value("has-begun", false);
  settings.target.folder = options.value("command-folder", ".");
  settings.strategy = lower_case(options.value("strategy", settings.strategy));
  strategy_named(settings.strategy);
  if (options.contains("corpus") && settings.strategy != "jostle" && settings.strategy != "lemon")
    throw InputError("--corpus serves the strategies jostle and lemon, not {}", settings.strategy);
  settings.policy.exact_nodes = options.contains("nodes");
  settings.target.profile_folder = options.value("profile-folder", "");
  settings.seed = options.value("seed", settings.seed);
  settings.policy.nodes = options.value("nodes", settings.policy.nodes);
  settings.policy.operators = chosen_operators(options);
  // A call would be an operator that the user did not name.
  if (options.contains("ops")) settings.policy.local_function_chance = 0;
  settings.target.python = options.value("python", "");
  settings.target.binary = options.value("binary", "");
  for (const auto& [key, text] : options.value("stored-set", Texts())) apply(settings, key, text);
  for (const auto& [key, text] : options.value("set", Texts())) {
    if (!apply(settings, key, text)) settings.target.demanded.insert(key);
    if (lower_case(key) == "threads" && settings.target.threads > 1)
      settings.target.demanded.insert("threads");
  }
  return settings;
}

void require_heeded_by_strategy(const Settings& settings, const Json& options) {
  // A comparison gives each strategy the tunables of all.
  if (options.value("is-compared", false) || !settings.target.refuses_ignored) return;
  for (const auto& [key, text] : options.value("set", Texts())) {
    const std::string name = lower_case(key);
    // A strategy that never does a thing obeys the request to leave it out.
    const bool is_off = parse_number(text) == 0 || parse_flag(text) == false;
    const bool is_jostles = contains(jostle_keys, name) && !is_off;
    const std::string reader =
        contains(nnsmith_keys, name) ? "nnsmith" : (is_jostles ? "jostle" : settings.strategy);
    if (reader != settings.strategy)
      throw InputError("--set {} serves the strategy {}, not {}", key, reader, settings.strategy);
    if (name == "corpus_chance" && !is_off && !options.contains("corpus"))
      throw InputError("--set {} needs --corpus", key);
  }
}

Json describe_tunables(const Names& targets) {
  Settings defaults;
  Json all = Json::array();
  for (const Tunable& tunable : tunables_of(defaults)) {
    const std::string value =
        std::visit([](const auto* number) { return fmt::format("{}", *number); }, tunable.value);
    const bool follows_target =
        value == "-1" || tunable.key == "timeout_seconds" || tunable.key == "memory_mb";
    all.push_back({{"key", tunable.key}, {"default", follows_target ? "" : value}, {"help", tunable.help}});
  }
  for (const TargetSetting& setting : target_settings(targets))
    all.push_back({{"key", setting.key}, {"default", ""}, {"help", setting.help}});
  return all;
}

}  // namespace jostle

#include "library/settings.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/tunables.hpp"
#include "campaign/kept_corpus.hpp"
#include "library/evolve/masks.hpp"

namespace jostle::library {
namespace {

constexpr auto keys = std::to_array<TunableKey>({
    {"timeout_seconds", "10", "time for one program"},
    {"memory_mb", "1024", "memory that a program may add to the library's own"},
    {"oracles", "", "only these, on every program; crash names none beside the crash oracle"},
    {"line_chance", "0.05", "a program's Python lines are measured; always in an API's first turn"},
    {"reduce_attempts", "150", "candidates that one reduction may try; a fifth as many if each is slow"},
    {"apis", "", "target only this many APIs, the same ones for every seed"},
    {"api_seconds", "", "give each API this long before the next, as the paper does"},
    {"seeds", "all", "where seeds come from: model, docs, siblings, signatures"},
    {"evolve", "true", "false runs only seeds"},
    {"fresh_chance", "0.4", "without a model, a turn writes new programs with edge values"},
    {"operators", "all", "argument, keyword, method, prefix, suffix, prefix-argument, suffix-argument"},
    {"operator_choice", "thompson", "thompson or uniform"},
    {"parent_choice", "softmax", "softmax or uniform"},
    {"fitness", "d,u,r", "the terms of D + U - R that count"},
    {"admission", "fitness", "fitness, or coverage to admit only programs that reach new lines"},
    {"pool_size", "10", "programs that each API keeps"},
    {"fills", "30|8", "mutants of each masked program, with a model and without"},
    {"fill_tokens", "50", "most tokens in a hole"},
    {"fill_temperature", "1", "of the model, for holes"},
    {"seed_samples", "25", "completions of each seed prompt"},
    {"seed_tokens", "256", "most tokens in a seed"},
    {"seed_temperature", "0.4", "of the model, for seeds"},
    {"top_p", "0.95", "of the model"},
    {"prompt", "full", "full, no-signature, no-steps, or primed to write the imports for the model"},
    {"llm_model", "", "the model's name on a server that has several"},
    {"llm_seconds", "300", "time for one request"},
    {"llm_retries", "3", "further tries of a request, each after twice the wait"},
    {"fim", "auto", "how holes are filled: auto, native, template, or none to continue the prefix"},
    {"fim_template", "Qwen's", "a prompt with {prefix} and {suffix}, for a server without infill"},
});

/// Some of `all`, or all of them if the key was not given.
Words subset(const Tunables& tunables, const std::string& key, const Words& all) {
  const Words given = tunables.words(key);
  if (given.empty() || given == Words{"all"}) return all;
  for (const std::string& word : given) {
    if (!contains(all, word))
      throw InputError("--set {}: '{}' is none of {}", key, word, fmt::join(all, ", "));
  }
  return given;
}

ModelSettings model_settings(const Json& options, const Tunables& tunables) {
  const auto count = [&](const char* key, int fallback, int lowest, int highest) {
    return static_cast<int>(tunables.count(key, fallback, lowest, highest));
  };
  const double top_p = tunables.number("top_p", 0.95, 0.01, 1);
  ModelSettings model{.url = options.value("llm-url", ""),
                      .replay_folder = options.value("llm-replay", ""),
                      .reply_folder = options.value("llm-replies", ""),
                      .name = tunables.text("llm_model"),
                      .fim = tunables.choice("fim", {"auto", "native", "template", "none"}),
                      .fim_template = tunables.text("fim_template"),
                      .prompt = tunables.choice("prompt", {"full", "no-signature", "no-steps", "primed"}),
                      .seconds = tunables.number("llm_seconds", 300, 0.1, 3600),
                      .retries = count("llm_retries", 3, 0, 10),
                      .seeds = {count("seed_samples", 25, 1, 1000), count("seed_tokens", 256, 1, 4096),
                                tunables.number("seed_temperature", 0.4, 0, 2), top_p},
                      .fills = {count("fills", 30, 1, 1000), count("fill_tokens", 50, 1, 4096),
                                tunables.number("fill_temperature", 1, 0, 2), top_p}};
  if (model.fim_template.empty()) {
    model.fim_template = "<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}<|fim_middle|>";
  } else if (!mentions(model.fim_template, "{prefix}") || !mentions(model.fim_template, "{suffix}")) {
    throw InputError("--set fim_template: it needs both {{prefix}} and {{suffix}}");
  } else if (model.fim == "auto") {
    model.fim = "template";
  }
  return model;
}

}  // namespace

Settings::Settings(const Json& options)
    : module(options.value("library", "")),
      python(options.value("python", "")),
      without_sandbox(options.value("no-sandbox", false)),
      seed(options.value("seed", std::uint64_t{0})),
      job_index(options.value("seat", options.value("/job/index"_json_pointer, 0))),
      job_count(options.contains("seat") ? 0 : options.value("/job/count"_json_pointer, 1)),
      accepted(options.value("accepted", Json::array())),
      api_patterns(options.value("api", Words())),
      program_paths(options.value("programs", Words())),
      kept_programs(kept_cases(options)),
      given(options.value("set", Json::object())) {
  const Tunables tunables(keys, given);
  caps = {tunables.number("timeout_seconds", 10, 0.2, 3600), tunables.number("memory_mb", 1024, 64, 1 << 20)};
  oracles = tunables.words("oracles");
  reduce_attempts = static_cast<int>(tunables.count("reduce_attempts", 150, 0));
  api_sample = static_cast<int>(tunables.count("apis", 0));
  seed_sources = subset(tunables, "seeds", {"model", "docs", "siblings", "signatures"});
  operators = subset(tunables, "operators", {mask_operators.begin(), mask_operators.end()});
  fitness_terms = subset(tunables, "fitness", {"d", "u", "r"});
  evolves = tunables.flag("evolve", true);
  samples_operators = tunables.choice("operator_choice", {"thompson", "uniform"}) == "thompson";
  favours_fit_parents = tunables.choice("parent_choice", {"softmax", "uniform"}) == "softmax";
  admits_by_coverage = tunables.choice("admission", {"fitness", "coverage"}) == "coverage";
  line_chance = admits_by_coverage ? 1 : tunables.number("line_chance", 0.05, 0, 1);
  pool_size = static_cast<int>(tunables.count("pool_size", 10, 1, 1000));
  fills = static_cast<int>(tunables.count("fills", 8, 1, 1000));
  fresh_chance = tunables.number("fresh_chance", 0.4, 0, 1);
  api_seconds = tunables.number("api_seconds", 0, 0, 1e6);
  model = model_settings(options, tunables);
}

Json describe_library_tunables() { return describe_keys(keys); }

}  // namespace jostle::library

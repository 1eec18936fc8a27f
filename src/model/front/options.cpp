#include "model/front/options.hpp"

#include "model/front/sources.hpp"
#include "setup/environments.hpp"

namespace jostle {
namespace {

bool trusts_code(const Circumstances& circumstances) {
  return !circumstances.last(option::trust_code).empty();
}

std::string power_of_converting() {
  return environment_python("export") ? "" : "names a model whose converter would be downloaded";
}

}  // namespace

Json as_source(const Given& given) {
  const std::string& source = given.words.back();
  return names_hub_model(source) || names_callers_object(source) ? as_text(given) : as_path(given);
}

Json as_sources(const Given& given) {
  Json sources;
  for (const std::string& word : given.words) sources.push_back(as_source({given.name, {word}}));
  return sources;
}

Json as_preprocessing(const Given& given) {
  std::error_code error;
  return fs::is_regular_file(given.words.back(), error) ? as_path(given) : Json(given.words.back());
}

Json as_tasks(const Given& given) {
  const Names names = as_names(given);
  const auto is_task = [](const std::string& name) { return contains(task_names, name); };
  if (!std::ranges::all_of(names, is_task) || std::ssize(names) - std::ranges::count(names, "pairs") > 1)
    throw InputError("{} {}: expected classification, multi-label or regression, or pairs with any of them",
                     given.name, fmt::join(names, ","));
  return names;
}

Json as_tolerances(const Given& given) {
  std::vector<double> numbers;
  for (const std::string& word : split(fmt::to_string(fmt::join(given.words, ",")), "[], "))
    numbers.push_back(parse_number(word).value_or(0));
  if (numbers.empty() || !std::ranges::all_of(numbers, [](double x) { return x > 0 && std::isfinite(x); }))
    throw InputError("{} {}: expected numbers above 0", given.name, given.words.back());
  return numbers;
}

Json as_split(const Given& given) {
  const Json name = as_name(given);
  if (name != "test" && name != "train")
    throw InputError("{} {}: expected test or train", given.name, given.words.back());
  return name;
}

std::string power_of_source(const std::string& source, const Circumstances& circumstances) {
  if (names_callers_object(source)) return "names a model that can run code";
  if (names_hub_model(source)) return "names a model to download";
  const fs::path path = fs::current_path() / source;
  std::error_code error;
  // A folder may be named like a function.
  const bool is_function = mentions(path.lexically_normal().string(), ".py:") || mentions(source, ".py:");
  if (!is_function && as_onnx(path)) return "";
  const bool is_plain_folder = !is_function && fs::is_directory(path, error) && !trusts_code(circumstances);
  return is_plain_folder ? power_of_converting() : "names a model that can run code";
}

std::string power_of_weights(const std::string& source, const Circumstances& circumstances) {
  if (names_hub_model(source)) return "names a model to download";
  // Unless code is trusted, they are read as tensors alone.
  return trusts_code(circumstances) ? "names a model whose code --trust-code would run" : "";
}

std::string power_of_style(const std::string& folder, const Circumstances& circumstances) {
  if (std::string power = power_of_weights(folder, circumstances); !power.empty()) return power;
  std::error_code error;
  const bool is_converted = fs::exists(fs::path(folder) / "encoder.onnx", error) &&
                            fs::exists(fs::path(folder) / "decoder.onnx", error);
  return fs::is_directory(folder, error) && !is_converted ? power_of_converting() : "";
}

std::string power_of_criterion(const std::string& list, const Circumstances& circumstances) {
  const bool downloads = contains(split(lower_case(list), ", "), "lg") &&
                         circumstances.last(option::embedder).empty() && !fetched_embedder();
  return downloads ? "names lg, whose embedder would be downloaded" : "";
}

Names coverage_criteria() {
  return {
#define JOSTLE_CRITERION(name) #name,
#include <cmath>
#include "base/errors.hpp"
#include "model/criteria.inc"
#undef JOSTLE_CRITERION
  };
}

Names guides() {
  Names all = coverage_criteria();
  all.insert(all.begin(), "adaptive");
  all.insert(all.end(), {"lg", "none", "all", "random", "margin"});
  return all;
}

}  // namespace jostle

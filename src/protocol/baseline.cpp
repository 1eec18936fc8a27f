#include "protocol/baseline.hpp"

#include <regex>

#include "base/errors.hpp"
#include "protocol/common_options.hpp"

namespace jostle {
namespace {

constexpr std::string_view python_prefix = "python:";
/// A failure that has not shown for this many rounds is flaky.
constexpr int most_misses = 30;

bool is_shared_object(const std::string& word) {
  return std::regex_search(fs::path(word).filename().string(), std::regex(R"(\.so(\.[\d.]+)?$)"));
}

/// Whether it is NAME or NAME==VERSION of something that `jostle setup` knows.
bool is_release(const std::string& word) {
  const std::string name = lower_case(word.substr(0, word.find("==")));
  return contains(built_in_targets(), name) || contains(environment_names(), name) || name == recorded_target;
}

}  // namespace

Novelty repeat_on_both(int failures, const std::function<bool()>& target_fails,
                       const std::function<bool()>& baseline_fails) {
  for (int misses = 0, most = std::min(most_misses, 10 * failures); misses < most;) {
    if (baseline_fails()) return Novelty::shared;
    misses = target_fails() ? 0 : misses + 1;
    if (misses == 0 && --failures == 0) return Novelty::regression;
  }
  return Novelty::flaky;
}

Json as_baseline(const Given& given) {
  const std::string word = as_text(given);
  const std::string small = lower_case(word);
  if (small.starts_with("cmd:") || small.ends_with(".py")) return TargetName(word).spec;
  if (is_release(word)) {
    split_requirement(small);
    return small;
  }
  if (is_shared_object(word)) return fs::absolute(word);
  const std::string python = word.starts_with(python_prefix) ? python_of_baseline(word) : word;
  return fmt::format("{}{}", python_prefix, as_program({given.name, {python}}).get<std::string>());
}

std::string power_of_baseline(const std::string& word, const Circumstances& circumstances) {
  const bool is_ours = is_release(word) && !lower_case(word).ends_with(".py");
  return is_ours ? "" : names_program(word, circumstances);
}

std::string python_of_baseline(const std::string& baseline) {
  return baseline.starts_with(python_prefix) ? baseline.substr(python_prefix.size()) : "";
}

void add_baseline_counts(CaseReport& report, const CaseReport& part) {
  for (const char* name : {shared_failures, baseline_samples, failed_samples}) {
    if (part.counters.contains(name)) report.counters[name] += part.counters.at(name);
  }
}

Options baseline_options(Options options, const std::string& name) {
  const std::string baseline = options[option::baseline];
  const TargetName own(name);
  const std::string python = python_of_baseline(baseline);
  const bool is_binary = baseline.starts_with('/') && is_shared_object(baseline);
  // Two adapters run in one Python.
  if (!own.is_users()) options.erase(option::python);
  options.erase(option::binary);
  if (!python.empty() || is_binary) {
    options.set(option::target, {own.is_users() ? own.spec : own.name});
    return is_binary ? options.set(option::binary, baseline) : options.set(option::python, python);
  }
  // A package stands for the target that tests it.
  const auto [package, version] = is_release(baseline) ? split_requirement(baseline) : std::pair("", "");
  const bool is_its_package = !own.is_users() && !package.empty() && package == own.releases();
  const TargetName other(is_its_package ? own.name + baseline.substr(package.size()) : baseline);
  if (other.kind != own.kind || (!own.is_users() && other.name != own.name))
    throw InputError("it is another kind of target than {}", own.label());
  return options.set(option::target, {other.spec});
}

void open_baseline(const Options& options, const std::function<void()>& open) {
  try {
    open();
  } catch (const std::runtime_error& error) {
    const std::string baseline = options[option::baseline];
    const std::string python = python_of_baseline(baseline);
    const std::string name = python.empty() ? baseline : python;
    const std::string cause =
        replaced(replaced(error.what(), "--target " + name + ": ", ""), "--python", "--baseline");
    throw InputError("--baseline {}{}", cause.starts_with(name) ? "" : name + ": ", cause);
  }
}

}  // namespace jostle

#include "campaign/known_check.hpp"

#include "campaign/job.hpp"

namespace jostle {
namespace {

/// A bad access to memory need not show each time.
constexpr int passes_to_be_fixed = 3;

bool is_about(const KnownEntry& entry, const std::string& fuzzer, const Json& build) {
  const Json targets = build.value("targets", Json::array({build}));
  return (entry.fuzzer.empty() || entry.fuzzer == fuzzer) &&
         (entry.target.empty() || std::ranges::any_of(targets, [&](const Json& each) {
            return lower_case(each.value("name", "")) == lower_case(entry.target);
          }));
}

std::string state_of(const KnownEntry& entry, Job& job, const std::string& fuzzer, const OnNote& on_note) {
  if (entry.folder.empty()) return "unchecked";
  std::string trouble;
  try {
    if (fuzzer_of(read_finding(entry.folder)) != fuzzer) return "other";
    const fs::path path = fuzzer == "compiler" ? entry.folder / "case" : entry.folder;
    for (int passes = 0; passes < passes_to_be_fixed && trouble.empty(); ++passes) {
      const Json reply = job.ask({{"action", "check"}, {"path", path_to_json(path)}}).header;
      for (const Json& each : reply.value("verdicts", Json::array({reply}))) {
        if (each.at("failed")) return "fails";
        if (each.at("verdict") != "pass") trouble = "its verdict is " + each.at("verdict").get<std::string>();
      }
    }
    if (trouble.empty()) return "fixed";
  } catch (const InputError& error) {
    trouble = error.what();
  } catch (const JobDied& death) {
    trouble = death.what();
  }
  on_note(fmt::format("Cannot tell whether {} still fails: {}", entry.id, trouble));
  return "unchecked";
}

}  // namespace

void check_known(Store& store, const Json& options, const std::vector<KnownEntry>& entries,
                 const OnNote& on_note) {
  const std::string fuzzer = fuzzer_of(options);
  std::set<std::string> ids;
  Json accepted = Json::array();
  Json patterns = Json::array();
  for (const KnownEntry& entry : entries) {
    if (entry.id.empty() && fuzzer == "model") patterns.push_back({{"accuracy", entry.accuracy}});
  }
  Job job(options);
  const Json build = job.build();
  for (const KnownEntry& entry : entries) {
    if (entry.id.empty()) continue;
    const std::string state =
        is_about(entry, fuzzer, build) ? state_of(entry, job, fuzzer, on_note) : "other";
    ids.insert(entry.id);
    accepted.push_back(entry.as_fact(state));
    if (fuzzer == "model" || state == "other") continue;
    if (state == "fixed") {
      // What resembles a fault that has been fixed is a new one, and must not get its id.
      patterns.push_back({{"id", entry.id}, {"pattern", Json::object()}});
    } else {
      std::ranges::copy(entry.patterns(), std::back_inserter(patterns));
    }
  }
  store.set("known", ids);
  store.set("accepted", accepted);
  store.set("accepted_patterns", patterns);
}

}  // namespace jostle

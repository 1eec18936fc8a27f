#include "library/run/executor.hpp"

#include <regex>

#include "base/random.hpp"
#include "process/machine_faults.hpp"
#include "process/stack.hpp"

namespace jostle::library {
namespace {

constexpr std::array crash_signals{"SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGTRAP"};
/// What a compiler or a fresh interpreter may take beyond the program's own caps.
constexpr Caps start_up{.seconds = 120, .memory_mb = 3072};

Allowance roomy(const Caps& caps) {
  return {{caps.seconds + start_up.seconds, caps.memory_mb + start_up.memory_mb},
          /*may_spawn=*/true,
          /*refuses_memory=*/false};
}

/// The last line that a dying process printed before its stack.
std::string last_words(const std::string& output) {
  std::string last;
  for (const std::string& line : split(output, "\n")) {
    if (!line.starts_with("frame ") && !line.starts_with("***")) last = line;
  }
  return one_line(last, 300);
}

bool ran_out_of_memory(const Json& report) {
  const std::string output = lower_case(report.at("output").get<std::string>());
  return report.at("ending") == "memory" ||
         std::ranges::any_of(
             std::array{"bad_alloc", "cannot allocate", "out of memory", "memoryerror", "pthread_create"},
             [&](const char* words) { return mentions(output, words); });
}

std::optional<Fault> crash_in(const Json& report) {
  const std::string ending = report.at("ending");
  if (!contains(crash_signals, ending) || ran_out_of_memory(report)) return std::nullopt;
  const std::string output = report.at("output");
  const std::string words = ending == "SIGABRT" ? last_words(output) : "";
  if (blames_machine(words)) return std::nullopt;
  return Fault{.verdict = "crash",
               .detail = words.empty() ? ending : ending + ": " + words,
               .frames = crash_frames(output, 12)};
}

/// Of the version, and the names and sizes of the files at the top of the package.
std::string fingerprint_of(const Json& greeting) {
  const fs::path path = greeting.at("path").get<std::string>();
  std::set<std::string> entries{to_text(greeting.at("version")), to_text(greeting.at("revision"))};
  std::error_code error;
  const auto add = [&](const fs::path& file) {
    if (fs::is_regular_file(file, error))
      entries.insert(fmt::format("{} {}", file.filename().string(), fs::file_size(file, error)));
  };
  add(path);
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) add(entry.path());
  return fmt::format("{:016x}", stable_hash(to_text(entries)));
}

}  // namespace

bool Fault::is_heap_damage() const {
  static const std::regex words(R"(malloc|free|munmap|corrupt|realloc)");
  return verdict == "crash" && std::regex_search(detail, words);
}

Json Executor::build() {
  Json build = main_.greeting();
  build.update({{"name", installation_.module},
                {"fingerprint", fingerprint_of(build)},
                {"python", installation_.python},
                {"sandbox", installation_.confinement.sandbox}});
  return build;
}

Json Executor::describe() {
  Json description = main_.ask({{{"action", "describe"}}}).header;
  const Json report = main_.fork({{"action", "available"}}, roomy(caps_)).header;
  if (!report.contains("oracles"))
    throw SystemError("a fork of the runner ended with {}: {}", to_text(report.at("ending")),
                      last_words(report.at("output")));
  std::erase_if(description.at("oracles").get_ref<Json::array_t&>(),
                [&](const Json& oracle) { return !contains(report.at("oracles"), oracle.at("name")); });
  return description;
}

Program Executor::clean(const std::string& text, bool* whole) {
  const Json outline =
      main_.ask({{{"action", "outline"}, {"text", text}, {"check", whole != nullptr}}}).header;
  if (whole != nullptr) *whole = outline.at("whole");
  return to_program(outline);
}

Runner* Executor::runner_for(const Oracle& oracle) {
  const auto [runner, is_new] = others_.try_emplace(oracle.name);
  if (!is_new) return runner->second.get();
  try {
    runner->second = std::make_unique<Runner>(installation_, oracle);
    runner->second->greeting();
  } catch (const InputError& error) {
    runner->second.reset();
    on_lost_oracle(fmt::format("The oracle {} is off: {}", oracle.name, error.what()));
  }
  return runner->second.get();
}

void Executor::note_faults(const Json& report, std::vector<Fault>& faults) const {
  const auto add = [&](Fault fault, Json evidence) {
    fault.oracle = evidence.at("oracle");
    fault.api = evidence.at("api");
    // The allocator notices after the call that did it.
    if (fault.api.empty() && fault.is_heap_damage()) fault.api = evidence.at("previous");
    evidence["verdict"] = fault.verdict;
    fault.evidence = std::move(evidence);
    faults.push_back(std::move(fault));
  };
  const Json& place = report.at("place");
  const bool in_call = !place.value("api", "").empty();
  if (place.at("unspecified") == true) return;
  if (const std::optional<Fault> crash = crash_in(report)) {
    // Outside a call, the program may have killed itself.
    const Words lines = split(report.at("output").get<std::string>(), "\n");
    const bool in_library = std::ranges::any_of(lines, [&](const std::string& line) {
      return line.starts_with("frame ") && mentions(line, installation_.module);
    });
    if (in_call || in_library || (crash->is_heap_damage() && !place.value("previous", "").empty()))
      add(*crash, place);
  } else if (report.at("ending") == "hang" && !report.contains("outcome") &&
             place.value("oracle", "").empty()) {
    add({.verdict = "timeout", .detail = "the call does not return"}, place);
  } else if (report.value("outcome", "") == "assertion") {
    add({.verdict = "error", .detail = report.at("detail")}, place);
  }
  for (const Json& difference : report.value("differences", Json::array()))
    add({.verdict = difference.at("verdict"), .detail = difference.at("detail")}, difference);
}

Outcome Executor::run(const Program& program, const std::vector<const Oracle*>& oracles, bool measures_lines,
                      double patience) {
  Words names;
  for (const Oracle* oracle : oracles) {
    if (!oracle->compiles) names.push_back(oracle->name);
  }
  // A GPU's driver reserves far more memory than it uses.
  const Allowance allowance{{caps_.seconds * patience, caps_.memory_mb}, false, !contains(names, "gpu")};
  const Message reply = main_.fork(
      {{"action", "run"}, {"text", program.text}, {"oracles", names}, {"lines", measures_lines}}, allowance);
  const Json& report = reply.header;
  Outcome outcome{.kind = report.value("outcome", ""),
                  .message = report.value("detail", ""),
                  .statement = report.at("place").at("statement"),
                  .trace = report,
                  .is_large = report.value("is_large", false),
                  .lines = report.value("lines", std::vector<std::int64_t>())};
  note_faults(report, outcome.faults);
  if (outcome.kind != "returned" && outcome.kind != "exception") {
    outcome.kind = ran_out_of_memory(report)       ? "out-of-memory"
                   : report.at("ending") == "time" ? "too-slow"
                                                   : "contained";
    if (report.at("place").at("unspecified") == true) outcome.kind = "inconclusive";
    if (!outcome.faults.empty()) outcome.kind = "fault";
  }
  if (outcome.kind != "returned" || outcome.is_large) return outcome;
  for (const Oracle* oracle : oracles) {
    const bool has_work = oracle->compiles || (!oracle->environment.empty() && !reply.blobs.at(0).empty());
    Runner* runner = has_work ? runner_for(*oracle) : nullptr;
    if (runner == nullptr) continue;
    Json judged = runner
                      ->fork({{"action", "judge"}, {"text", program.text}, {"oracle", oracle->name}},
                             oracle->compiles ? roomy(caps_) : allowance, reply.blobs.at(0))
                      .header;
    // Only what happens under the oracle is news.
    if (!judged.at("place").value("oracle", "").empty() || judged.contains("differences"))
      note_faults(judged, outcome.faults);
  }
  return outcome;
}

std::map<std::size_t, std::string> Executor::literals(const Program& program) {
  const Json report = main_
                          .fork({{"action", "literals"}, {"text", program.text}},
                                {{std::min(caps_.seconds, 1.0), caps_.memory_mb}})
                          .header;
  return report.value("literals", std::map<std::size_t, std::string>());
}

std::string Executor::reproducer(const Program& program, const Fault& fault) {
  return main_
      .ask({{{"action", "reproducer"},
             {"text", program.text},
             {"fault", fault.evidence},
             {"seconds", caps_.seconds}}})
      .header.at("script");
}

Fault Executor::run_script(const std::string& script) {
  // A script times a hang by the wall clock. Here it leaves that to the runner, which allows for the load.
  static const std::regex timer(R"(\nfaulthandler\.dump_traceback_later\(([\d.]+), exit=True\))");
  const std::string text = std::regex_replace(script, timer, "\nprint('\\nTime limit: $1 s', flush=True)");
  const Json report = main_.fork({{"action", "script"}, {"text", text}}, roomy(caps_)).header;
  if (const std::optional<Fault> crash = crash_in(report)) return *crash;
  const std::string output = report.at("output");
  const std::string ending = report.at("ending");
  if (ending == "0") return {.verdict = "pass"};
  if (ending == "time") return {.verdict = "timeout", .detail = "the call does not return"};
  // The script's own last words; python/jostle/library/reproducer.py writes them.
  const std::string words = last_words(output);
  if (blames_machine(words)) throw SystemError("{} is broken: {}", installation_.module, words);
  if (words == "The results differ.") return {.verdict = "wrong-result", .detail = words};
  if (words.starts_with("The library failed: ")) return {.verdict = "error", .detail = words};
  return {.verdict = "inconclusive", .detail = fmt::format("the script ended with {}: {}", ending, words)};
}

}  // namespace jostle::library

#include "library/compiled/judge.hpp"

#include "library/grow/rules.hpp"
#include "process/machine_faults.hpp"

namespace jostle::library {
namespace {

/// A fork's memory only grows.
constexpr int most_judged_in_fork = 150;
constexpr double most_seconds_for_step = 5;
/// The user's limits are for programs, and must not decide which rules there are.
constexpr Caps caps_for_start{600, 12288};

}  // namespace

std::string stage_of(const std::string& tier) {
  if (tier == "optimized") return "optimizer";
  return tier == "passes" || tier == "stock" ? "inductor" : tier;
}

double memory_share_when_grown(const Request& request) {
  const bool runs_stock_compiler = request.action == Action::judge && request.way.tier == "stock";
  return runs_stock_compiler || request.way.device != "cpu" ? 1 : 1.0 / 3;
}

Judge::Judge(const RunnerSettings& settings, std::string device, bool exports)
    : executor_(settings, {.name = fmt::format("{}{}", exports ? "exports" : "files",
                                               settings.is_trusted ? "-trusted"
                                               : device != "cpu"   ? "-gpu"
                                                                   : "")}),
      device_(std::move(device)),
      is_trusted_(settings.is_trusted) {
  const ForkReport report = fork({Action::available}, /*stays=*/false);
  if (blames_machine(report.detail))
    throw SystemError("torch.compile needs a C++ compiler; install g++, or name one in CXX. {}",
                      report.detail);
  if (!report.detail.empty() || !report.has_succeeded())
    throw InputError("PyTorch cannot compile for {} here: {}", device_,
                     report.detail.empty() ? last_line(report.output) : report.detail);
}

ForkReport Judge::fork(Request request, bool stays, double most_seconds) {
  request.way.device = device_;
  request.file = file;
  if (!stays) judged_in_fork_ = 0;
  const bool runs_program = request.action != Action::available && request.action != Action::describe;
  const Caps caps =
      runs_program ? Caps{std::min(executor_.caps().seconds, most_seconds),
                          executor_.caps().memory_mb * (are_grown ? memory_share_when_grown(request) : 1)}
                   : caps_for_start;
  return executor_.runner().fork(request, {caps, /*may_spawn=*/true, /*refuses_memory=*/false, stays});
}

Words Judge::tiers() { return executor_.runner().greeting().at("tiers"); }

Json Judge::describe() {
  ForkReport report = fork({Action::describe}, /*stays=*/false);
  const std::string cause = fmt::format("it ends with {}: {}", report.summary, last_line(report.output));
  if (report.answer.is_null()) throw SystemError("PyTorch's compiler cannot be read; {}", cause);
  // A limit is no property of the build, so going on would make the programs depend on the machine.
  if (report.ending != Ending::exit && report.ending != Ending::signal)
    throw SystemError("PyTorch's OpInfo database cannot be read; {}", cause);
  if (!report.has_succeeded()) report.answer["obstacle"] = cause;
  return report.answer;
}

Program Judge::clean(const std::string& text, bool prunes) {
  return to_program(executor_.runner().ask({.action = Action::outline, .text = text, .check = !prunes}));
}

Judgement Judge::judge(const std::string& text, Way way, double most_seconds) {
  const bool stays = !is_trusted_ && ++judged_in_fork_ < most_judged_in_fork;
  const ForkReport report =
      fork({.action = Action::judge, .text = text, .way = std::move(way)}, stays, most_seconds);
  const Json answer = report.answer.is_null() ? Json::object() : report.answer;
  Judgement judgement{.calls = answer.value("calls", 0),
                      .problem = answer.value("problem", ""),
                      .reached = answer.value("reached", std::map<std::string, Words>()),
                      .parts = answer.value("parts", Words()),
                      .is_lack = answer.value("is_lack", false)};
  if (const Json found = answer.value("difference", Json()); !found.is_null()) {
    judgement.fault = {
        found.at("verdict"), "compile", "", found.at("detail"), found.value("frames", Words()), found};
    if (blames_machine(judgement.fault->detail))
      throw SystemError("PyTorch cannot compile here: {}", judgement.fault->detail);
  } else if (!report.has_succeeded()) {
    const bool is_compiled_side = !report.place.get<Position>().oracle.empty();
    if (is_compiled_side) judgement.fault = crash_in(report);
    if (judgement.fault) {
      judgement.fault->oracle = "compile";
      judgement.fault->evidence = {{"verdict", Verdict::crash},
                                   {"outputs", answer.value("outputs", Words())}};
    } else if (report.ending == Ending::time || report.ending == Ending::memory) {
      judgement.problem =
          fmt::format("{} needs more {} than --set {} allows",
                      is_compiled_side ? "eager mode ends, but the compiled program" : "it", report.summary,
                      report.ending == Ending::time ? "timeout_seconds" : "memory_mb");
    } else {
      judgement.problem =
          fmt::format("it ends with {} {}: {}", report.summary,
                      is_compiled_side ? "when compiled" : "in eager mode", last_line(report.output));
    }
  }
  return judgement;
}

Precedent Judge::precedent(const std::string& text, Way way, const Fault& fault, double most_seconds) {
  if (!baseline) return Precedent::passes;
  baseline->are_grown = are_grown;
  if (!contains(baseline->tiers(), way.tier)) way.tier = baseline->tiers().back();
  const Judgement there = baseline->judge(text, way, most_seconds);
  if (there.fault) return Precedent::fails;
  if (there.calls > fault.evidence.value("call", 0)) return Precedent::passes;
  return way.is_strict ? Precedent::fails : Precedent::cannot_run;
}

TrialResult Judge::try_out(const Trial& trial) {
  const Json answer =
      fork({.action = Action::grow, .question = trial}, /*stays=*/true, most_seconds_for_step).answer;
  return answer.is_null() ? TrialResult() : answer.get<TrialResult>();
}

std::map<std::size_t, Words> Judge::stand_ins(const Program& program) {
  const Json answer = fork({Action::literals, program.text}, !is_trusted_).answer;
  return answer.is_null() ? std::map<std::size_t, Words>() : answer.get<std::map<std::size_t, Words>>();
}

Json Judge::parts(const std::string& text, const std::string& owner) {
  return fork({.action = Action::parts, .text = text, .question = owner}, /*stays=*/false).answer;
}

Words Judge::graphs(const std::string& text) {
  const Json answer =
      fork({.action = Action::graphs, .text = text, .question = Rules({}).words.at("header").front()},
           /*stays=*/false)
          .answer;
  return answer.is_null() ? Words() : answer.get<Words>();
}

std::string Judge::reproducer(const Program& program, const Fault& fault, Way way) {
  way.device = device_;
  return executor_.runner()
      .ask({.action = Action::reproducer,
            .text = program.text,
            .fault = fault.evidence,
            .way = std::move(way)})
      .at("script");
}

}  // namespace jostle::library

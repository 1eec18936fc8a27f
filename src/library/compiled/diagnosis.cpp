#include "library/compiled/diagnosis.hpp"

#include <fmt/ranges.h>

#include <regex>

#include "base/clock.hpp"
#include "library/findings/severity.hpp"
#include "library/findings/signature.hpp"

namespace jostle::library {
namespace {

constexpr std::size_t most_parts_tried = 8;
/// How often a regression must show while the baseline never fails: before it is reduced, after that, and in
/// fresh interpreters if it may come from stray memory.
constexpr int early_repeats = 2;
constexpr int late_repeats = 8;
constexpr int script_repeats = 3;

bool is_about_alias(const Fault& fault) { return fault.evidence.value("aspect", "") == "alias"; }

}  // namespace

std::string error_signature(const Fault& fault) {
  if (fault.verdict != Verdict::error) return "";
  // The two C++ compilers word their complaints differently, so only the program can tell those apart.
  if (mentions(fault.detail, ": error: ")) return "a kernel does not build";
  if (!fault.frames.empty() &&
      (fault.frames.front().starts_with("onnx/") || fault.frames.front().starts_with("onnxruntime/")))
    return "the model is invalid";
  const std::string type = fault.detail.substr(0, fault.detail.find(':'));
  if (type == "RecursionError") return type + " in the compiler";
  // Checks pass on what others have found wrong.
  static const std::regex check(R"(^torch/(__init__|_prims_common/wrappers)\.py)");
  const auto frame = std::ranges::find_if(
      fault.frames, [](const std::string& each) { return !std::regex_search(each, check); });
  const std::string place = frame != fault.frames.end() ? *frame : "the program";
  // These run other code, so there only the message tells faults apart.
  static const std::regex caller(
      R"(__call__|__init__|dispatch|run_node|run_backward|wrapper|call_function|: (run|inner|call)$|program)");
  if (!std::regex_search(place, caller)) return fmt::format("{} in {}", type, place);
  static const std::regex particular(
      R"(torch\.\w+|\b(b?float|u?int|complex)\d+|Float|Double|Half|Long|Bool|\(.*\))");
  Words words = split(gist_of(std::regex_replace(one_line(fault.detail), particular, "")), " ");
  words.resize(std::min<std::size_t>(words.size(), 6));
  return fmt::format("{} in {}", fmt::join(words, " "), place);
}

bool is_same_failure(const Fault& before, const Fault& now) {
  return before.verdict == now.verdict && is_about_alias(before) == is_about_alias(now) &&
         error_signature(before) == error_signature(now);
}

bool Diagnosis::shows(const std::string& text, const Way& how, double most_seconds) {
  if (precedent == Precedent::fails) return false;
  const Stopwatch judging;
  const Judgement judgement = judge_.judge(text, how, most_seconds);
  if (!judgement.fault || !is_same_failure(fault, *judgement.fault)) return false;
  slowest_ = std::max(slowest_.value_or(0), judging.seconds());
  const Precedent there = judge_.precedent(text, how, *judgement.fault, most_seconds);
  if (there != Precedent::passes && precedent == Precedent::passes) return false;
  precedent = there;
  if (there == Precedent::fails) return false;
  fault = *judgement.fault;
  parts_ = judgement.parts;
  return true;
}

void Diagnosis::find_stage() {
  for (const std::string& tier : judge_.tiers()) {
    if (tier == way.tier) break;
    if (!shows(program.text, in_tier(tier))) continue;
    way.tier = tier;
    break;
  }
  if (way.dynamic && shows(program.text, {.tier = way.tier, .is_strict = way.is_strict})) way.dynamic.reset();
}

bool Diagnosis::reduce_by(std::vector<Move> (*moves)(const StandIns&), int attempts) {
  // An edit may leave a loop without an end.
  const auto still_fails = [&](const Program& candidate) {
    --attempts;
    return shows(candidate.text, way, slowest_ ? (way.tier == "stock" ? 30 : 3) + 4 * *slowest_ : HUGE_VAL);
  };
  program = reduce(program, {.clean = [&](const std::string& text) { return judge_.clean(text); },
                             .still_fails = still_fails,
                             .moves = moves([&](const Program& each) { return judge_.stand_ins(each); }),
                             .attempts = attempts,
                             .weight = weight_of});
  return attempts > 0;
}

void Diagnosis::reduce_coarsely(int attempts) { is_reduced = reduce_by(coarse_moves, attempts); }
void Diagnosis::reduce_finely(int attempts) { reduce_by(fine_moves, attempts); }

void Diagnosis::find_part() {
  const auto cures = [&](std::span<const std::string> parts) {
    return !parts.empty() &&
           judge_.judge(program.text, {way.tier, way.dynamic, {}, {parts.begin(), parts.end()}}).passes();
  };
  const auto of_kind = [&](std::string_view kind) {
    Words parts;
    std::ranges::copy_if(parts_, std::back_inserter(parts), [&](const std::string& each) {
      return mentions(each.substr(0, each.find(':')), kind);
    });
    return parts;
  };
  if (stage() != "decomposition" && stage() != "inductor") return;
  const auto blames_one_of = [&](const Words& parts) {
    for (const std::string& each : parts | std::views::reverse | std::views::take(most_parts_tried)) {
      if (!cures({&each, 1})) continue;
      part = each;
      return;
    }
  };
  const Words suspects = of_kind(stage() == "inductor" ? "passes" : "decomposition");
  if (std::span rest(suspects); cures(rest)) {
    // As in PyTorch's own bisector, the culprit is the first whose presence brings the fault back.
    const std::span all = rest;
    while (rest.size() > 1) {
      const std::size_t half = rest.size() / 2;
      rest = cures(all.subspan(rest.data() - all.data() + half)) ? rest.subspan(half) : rest.first(half);
    }
    part = rest.front();
    if (mentions(part, "pattern")) blames_one_of(of_kind("pattern"));
  } else if (stage() == "inductor") {
    blames_one_of(of_kind("lowerings"));
  }
}

void Diagnosis::make_ordinary() {
  for (const std::string& text : ordinary_texts(program.text, /*may_be_invalid=*/false)) {
    const Program ordinary = judge_.clean(text, /*prunes=*/false);
    if (ordinary.text.empty() || !shows(ordinary.text, way)) continue;
    program = ordinary;
    return;
  }
}

Grade Diagnosis::grade() const {
  const Grade grade = grade_of(fault.verdict, oddities_in(program.text, /*may_be_invalid=*/false));
  if (grade.severity != Severity::high) return grade;
  if (way.dynamic) return {Severity::medium, "it needs a setting that is not the default"};
  return fault.verdict == Verdict::wrong_type ? Grade{Severity::medium, "only the type is wrong"} : grade;
}

Novelty Diagnosis::novelty() {
  if (!judge_.baseline) return Novelty::regression;
  if (precedent == Precedent::fails) return Novelty::shared;
  const Novelty novelty = repeat_on_both(
      script.empty() || way.tier == "stock" ? early_repeats : late_repeats,
      [&] { return judge_.judge(program.text, way).fault.has_value(); },
      [&] { return judge_.precedent(program.text, way, fault) == Precedent::fails; });
  if (novelty != Novelty::regression || script.empty()) return novelty;
  // The baseline may fail only at a later stage, or with another heap.
  const auto fails_on = [&](Judge& side) { return is_failure(side.run_script(script).verdict); };
  const bool may_be_stray = stage() == "inductor" && fault.verdict != Verdict::error;
  if (!may_be_stray) return fails_on(*judge_.baseline) ? Novelty::shared : Novelty::regression;
  return repeat_on_both(
      script_repeats, [&] { return fails_on(judge_); }, [&] { return fails_on(*judge_.baseline); });
}

Confirmation Diagnosis::confirm() {
  script = judge_.reproducer(program, fault, way);
  const Verdict seen = judge_.run_script(script).verdict;
  // Stray accesses give wrong values in one process and end another.
  if (seen == Verdict::crash || seen == (is_stop(fault.verdict) ? fault.verdict : Verdict::wrong_result))
    return Confirmation::fails;
  if (seen != Verdict::pass && way.tier == "inductor") {
    // The stock kernel fails in another way: it may throw where the fast one aborts.
    if (const auto stock = judge_.judge(program.text, in_tier("stock")).fault) {
      fault = *stock;
      way.tier = "stock";
      return confirm();
    }
  }
  return seen == Verdict::pass ? Confirmation::passes : Confirmation::unclear;
}

std::set<std::string> features_of(const Program& program, const Way& way) {
  std::set<std::string> features = features_of(program);
  if (way.dynamic == true) features.insert("dynamic sizes");
  return features;
}

}  // namespace jostle::library

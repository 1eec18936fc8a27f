#include "compiler/findings/failure.hpp"

#include <regex>

#include "base/home.hpp"
#include "base/override.hpp"
#include "compiler/findings/listing.hpp"
#include "compiler/findings/severity.hpp"
#include "compiler/oracle/excuses.hpp"
#include "compiler/reduce/reducer.hpp"
#include "graph/edit.hpp"
#include "graph/proto.hpp"
#include "targets/screening.hpp"

namespace jostle {
namespace {

/// Each step that keeps a hang costs the whole time limit, so steps get this share of it.
constexpr double hang_patience = 0.05;
constexpr double screened_hang_patience = 0.015;
constexpr std::size_t longest_key = 120;

/// The nodes from `begin` to before `end` as a case of their own, if they can be one.
std::optional<Trial> part_of(const Trial& whole, std::size_t begin, std::size_t end) {
  std::set<std::size_t> others;
  for (std::size_t i = 0; i < whole.graph.nodes.size(); ++i) {
    if (i < begin || i >= end) others.insert(i);
  }
  return try_trial(cut_nodes(whole.graph, others, whole.oracle.values(), Binding::input));
}

bool reads_fresh_memory(const Failure& failure, Target& target) {
  const auto answer = [&](int fresh_byte) {
    const Mode mode{.optimize = failure.judgement.needs_optimizer, .fresh_byte = fresh_byte};
    std::string bytes;
    for (const Tensor& output : parts_of(target.run(failure.trial.model, failure.trial.graph, mode).outputs))
      bytes += to_bytes(output);
    return bytes;
  };
  return answer(usual_fresh_byte) != answer(0);
}

/// Whether first looks can stand in for stock runs while it is reduced.
bool is_blind_to_memory(const Failure& failure, Target& target) {
  const Verdict verdict = failure.judgement.verdict;
  return target.traits().is_quick() && verdict != Verdict::crash && verdict != Verdict::timeout &&
         (verdict != Verdict::wrong_result || !reads_fresh_memory(failure, target));
}

/// A smaller case races less often, so reduction would go on until the race is all but gone.
bool races_often(Trial& trial, const Judgement& wanted, Target& target) {
  const Override tries(target.tries, 2);
  bool is_frequent = true;
  for (int turn = 0; turn < 3 && is_frequent; ++turn)
    is_frequent = fails_alike(trial, wanted, target, few_members);
  return is_frequent;
}

/// `quick` takes short cuts that can let the failure slip into noise or mere slowness, so that its result
/// must be checked in full.
std::optional<Failure> try_reduction(const Failure& failure, Target& target, int max_attempts, bool quick,
                                     Severity least = Severity::low) {
  const Judgement& wanted = failure.judgement;
  int attempts = 0;
  const bool is_hasty = quick && is_blind_to_memory(failure, target);
  const auto still_fails = [&](Trial& trial) {
    const Override haste(target.is_hasty, is_hasty);
    ++attempts;
    if (wanted.is_race) return races_often(trial, wanted, target);
    // The quick pass may have slipped into what an optimiser is excused for.
    if (!quick && !is_stop(wanted.verdict) && wanted.needs_optimizer &&
        !trial.examine(target, few_members).failed())
      return false;
    return fails_alike(trial, wanted, target, quick ? few_members : all_members) &&
           (failure.pass.empty() ||
            trial.run(target, {.without_pass = failure.pass}, few_members).accepted()) &&
           (least == Severity::low || grade_of(trial, wanted, target).severity <= least);
  };
  const int budget = wanted.verdict == Verdict::timeout && !quick ? 12 : max_attempts;
  const auto reduce_all = [&] { return reduce(failure.trial, still_fails, budget); };
  const Trial reduced = quick ? screened(target, reduce_all) : reduce_all();
  std::vector<Trial> forms{reduced};
  // A user's model may be valid only as it was written.
  if (std::optional<Trial> plain = try_trial(with_plain_names(reduced.graph)))
    forms.insert(forms.begin(), std::move(*plain));
  for (Trial& form : forms) {
    target.restart();
    Judgement judgement = form.examine(target);
    if (same_failure(judgement, wanted))
      return Failure{
          .trial = std::move(form), .judgement = std::move(judgement), .is_reduced = attempts < budget};
  }
  return std::nullopt;
}

/// Reduction makes a case small, which may make it odd or its error slight. `whole` is what it began with.
Failure most_severe(Failure reduced, Trial whole, Target& target, int max_attempts) {
  const Judgement& wanted = reduced.judgement;
  reduced.grade = grade_of(reduced.trial, wanted, target);
  const Severity worst = grade_of(wanted.verdict, {}).severity;
  if (reduced.grade.severity == worst || wanted.verdict == Verdict::timeout) return reduced;
  std::vector<Trial> forms = ordinary_forms(reduced.trial);
  if (oddities_of(whole).empty()) forms.push_back(std::move(whole));
  // Each costs a slow target as much as a step of the reduction.
  for (Trial& form : std::span(forms).first(std::min<std::size_t>(forms.size(), max_attempts / 8))) {
    if (!fails_alike(form, wanted, target, all_members)) continue;
    const Severity severity = grade_of(form, wanted, target).severity;
    if (severity >= reduced.grade.severity) continue;
    std::optional<Failure> worse =
        try_reduction({form, wanted}, target, max_attempts, /*quick=*/true, severity);
    // With other operators or another pass, it is another fault.
    if (!worse || list_operators(worse->trial.graph) != list_operators(reduced.trial.graph) ||
        (wanted.needs_optimizer && blame(worse->trial, target) != reduced.pass))
      continue;
    worse->pass = reduced.pass;
    worse->grade = grade_of(worse->trial, worse->judgement, target);
    return std::move(*worse);
  }
  return reduced;
}

}  // namespace

std::string message_key(const std::string& message) {
  static const std::regex names(
      R"('[^']*'|"[^"]*"|\{[^}]*\}|\[[^\]]*\]|\b(\w*_)?([vxyct]|token_)\d+\w*|\bN\d+\w+E\b|\b(nearest|linear|cubic)\b)");
  static const std::regex numbers(R"(-?(0x[0-9a-f]+|\d+(\.\d+)*(e[-+]?\d+)?))");
  static const std::regex types(R"(\b(b?float(16|32|64)?|double|u?int\d+(_t)?|bool|[MB]L?Float16)\b)");
  static const std::regex word(R"(\b[A-Z]\w+)");
  std::string rest = std::regex_replace(
      std::regex_replace(std::regex_replace(without_home(message), names, "_"), types, "T"), numbers, "N");
  std::string key;
  for (std::smatch match; std::regex_search(rest, match, word); rest = match.suffix()) {
    key += match.prefix().str() + kin_of(match.str());
  }
  // The end of a long message is mostly a list of the node's operands.
  return (key + rest).substr(0, longest_key);
}

std::string symptom_of(const Judgement& judgement) {
  if (judgement.verdict != Verdict::error && judgement.verdict != Verdict::crash) return {};
  if (!judgement.is_of_rewrite) return message_key(judgement.detail);
  // Whichever node comes after a bad rewrite complains of it, and ONNX's checker goes on to name that node.
  if (judgement.stage == operands_stage) return {};
  const std::string& detail = judgement.detail;
  return message_key(detail.substr(0, std::min(detail.find(" of node:"), detail.find(" ==> Context"))));
}

bool same_failure(const Judgement& a, const Judgement& b) {
  if (a.verdict != b.verdict || a.needs_optimizer != b.needs_optimizer) return false;
  if ((faults_model(a.stage) || faults_model(b.stage)) && a.stage != b.stage) return false;
  if (a.verdict == Verdict::error) return a.detail == b.detail || symptom_of(a) == symptom_of(b);
  if (a.verdict != Verdict::crash) return true;
  return a.detail == b.detail &&
         (a.frames.empty() || b.frames.empty() || a.frames.front() == b.frames.front());
}

bool fails_alike(Trial& trial, const Judgement& judgement, Target& target, int members) {
  // A case that gets past the importer need not be compiled in order to be told from one that does not.
  if (judgement.stage == "import" && judgement.verdict == Verdict::error && !judgement.needs_optimizer &&
      !target.traits().is_quick() &&
      target.run(trial.model, trial.graph, {.optimize = false, .load_only = true}).kind == Outcome::Kind::ran)
    return false;
  const double brief = target.screens ? screened_hang_patience : hang_patience;
  const double patience = judgement.verdict == Verdict::timeout && members < all_members ? brief : 1;
  Judgement seen = trial.run(target, {.optimize = judgement.needs_optimizer, .patience = patience}, members);
  seen.needs_optimizer = judgement.needs_optimizer;
  if (seen.needs_optimizer && seen.verdict == Verdict::unsupported && !target.traits().only_optimizes())
    seen.verdict = Verdict::error;
  if (!same_failure(seen, judgement)) return false;
  return trial.precedent(target) != Precedent::fails &&
         (!judgement.needs_optimizer || trial.run(target, {.optimize = false}, members).accepted());
}

Failure plainest_failure(Failure failure, Target& target) {
  for (Graph& plainer : without_scaffolding(failure.trial)) {
    try {
      Trial trial(std::move(plainer));
      Judgement judgement = trial.screen(target, /*both_modes=*/!failure.judgement.needs_optimizer);
      if (judgement.failed()) return plainest_failure({std::move(trial), std::move(judgement)}, target);
    } catch (const NoAnswer&) {
      // This opset cannot spell it out.
    }
  }
  return failure;
}

Failure first_failure(Failure failure, Target& target) {
  const Graph& graph = failure.trial.graph;
  const Verdict verdict = failure.judgement.verdict;
  if (verdict == Verdict::timeout && target.patience == 1) return failure;
  const bool is_fatal = verdict == Verdict::crash || verdict == Verdict::timeout;
  const auto failure_of_start = [&](std::size_t length) -> std::optional<Failure> {
    std::optional<Trial> start = part_of(failure.trial, 0, length);
    if (!start) return std::nullopt;
    Judgement judgement = start->examine(target, few_members);
    // Of the lesser faults only a wrong shape explains a crash or a hang, which must not hide behind the
    // others.
    const bool explains =
        !is_fatal || judgement.verdict == verdict || judgement.verdict == Verdict::wrong_shape;
    if (judgement.failed() && explains) return Failure{std::move(*start), std::move(judgement)};
    return std::nullopt;
  };
  std::vector<std::size_t> lengths;
  for (std::size_t length = 1; length < graph.nodes.size(); ++length) {
    if (graph.nodes[length - 1].op != "Constant") lengths.push_back(length);
  }
  // A later node may hide a fault again, so every start is tried if the target is quick enough.
  const bool bisects = std::ssize(lengths) > target.traits().reduce_attempts / 16;
  std::optional<Failure> shortest;
  for (std::size_t low = 0, high = lengths.size(); low < high;) {
    const std::size_t middle = bisects ? (low + high) / 2 : low;
    if (std::optional<Failure> start = failure_of_start(lengths[middle])) {
      shortest = std::move(start);
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return shortest ? std::move(*shortest) : std::move(failure);
}

Failure reduce_and_blame(Failure failure, Target& target, int max_attempts) {
  std::optional<Failure> reduced = try_reduction(failure, target, max_attempts, /*quick=*/true);
  if (!reduced) {
    failure.judgement = failure.trial.examine(target);
    if (!failure.judgement.failed()) return failure;
    reduced = try_reduction(failure, target, max_attempts, /*quick=*/false);
  }
  Failure result = reduced ? std::move(*reduced) : failure;
  if (result.judgement.verdict == Verdict::error && !result.judgement.needs_optimizer) {
    // On the way, an earlier node may have come to give the wrong shape that the last one complains of.
    Failure start = first_failure(result, target);
    if (start.trial.graph.size() < result.trial.graph.size())
      return reduce_and_blame(std::move(start), target, max_attempts);
  }
  if (result.judgement.needs_optimizer) result.pass = blame(result.trial, target);
  result = most_severe(std::move(result), std::move(failure.trial), target, max_attempts);
  if (target.tries > 1 && target.threads > 1 && !target.traits().variations.empty()) {
    // The case would pass for anyone who does not ask for threads too.
    std::map<std::string, std::string> settings = result.trial.graph.settings;
    settings["threads"] = target.threads > 2 ? "4" : "2";
    result.trial.set_settings(std::move(settings));
  }
  result.reads_fresh_memory =
      result.judgement.verdict == Verdict::wrong_result && reads_fresh_memory(result, target);
  return result;
}

void lower_opset(Failure& failure, Target& target) {
  const Judgement& wanted = failure.judgement;
  // A translation is the same in every opset, and a hang is too dear.
  if (!failure.is_reduced || target.traits().is_translated || wanted.verdict == Verdict::timeout) return;
  for (Trial& older : in_older_opsets(failure.trial)) {
    Judgement seen = older.examine(target);
    if (!same_failure(seen, wanted) || (!is_stop(seen.verdict) && seen.detail != wanted.detail) ||
        (!failure.pass.empty() && !older.run(target, {.without_pass = failure.pass}).accepted()))
      continue;
    failure.trial = std::move(older);
    failure.judgement = std::move(seen);
    return;
  }
}

bool is_own_limitation(const Failure& failure, Target& target) {
  if (!failure.judgement.needs_optimizer || failure.judgement.verdict != Verdict::error) return false;
  for (std::size_t kept = 0; kept < failure.trial.graph.nodes.size(); ++kept) {
    std::optional<Trial> alone = part_of(failure.trial, kept, kept + 1);
    if (!alone) continue;
    const Judgement seen = alone->run(target, {.optimize = false}, few_members);
    if (seen.verdict == Verdict::unsupported &&
        message_key(seen.detail) == message_key(failure.judgement.detail))
      return true;
  }
  return false;
}

bool only_magnifies_slack(const Failure& failure, Target& target) {
  const Trial& whole = failure.trial;
  if (failure.judgement.verdict != Verdict::wrong_result) return false;
  if (target.traits().allowed_slack() == 0 || whole.graph.size() < 2 || !whole.graph.second_inputs.empty())
    return false;
  const auto first =
      std::ranges::find_if(whole.graph.nodes, [](const Node& node) { return node.op != "Constant"; });
  const std::string& result = first->outputs.front();
  Graph start = whole.graph;
  start.outputs = {result};
  prune(start);
  std::optional<Trial> alone = try_trial(std::move(start));
  if (!alone) return false;
  const Mode mode{.optimize = failure.judgement.needs_optimizer};
  const Outcome given = target.run(alone->model, alone->graph, mode);
  if (alone->oracle.judge(given, few_members).verdict != Verdict::wrong_result ||
      !is_within(target.traits().allowed_slack(), alone->oracle, given))
    return false;
  Values values = whole.oracle.values();
  values.at(result) = given.outputs.front();
  std::optional<Trial> rest = try_trial(cut_nodes(
      whole.graph, {static_cast<std::size_t>(first - whole.graph.nodes.begin())}, values, Binding::input));
  return rest && rest->graph.outputs == whole.graph.outputs &&
         rest->oracle.judge(target.run(whole.model, whole.graph, mode), few_members).accepted();
}

std::string stage_of(Failure& failure, Target& target) {
  const Judgement& judgement = failure.judgement;
  if (judgement.needs_optimizer) return "optimisation";
  if (!judgement.stage.empty()) return judgement.stage;
  if (judgement.verdict < Verdict::error || judgement.verdict == Verdict::timeout) return "run";
  const Outcome loading =
      target.run(failure.trial.model, failure.trial.graph, {.optimize = false, .load_only = true});
  return loading.kind == Outcome::Kind::ran ? "run" : "import";
}

std::string blame(Trial& trial, Target& target) {
  // A hang costs its time limit for every innocent suspect.
  for (const std::string& pass : target.suspect_passes(trial.model, trial.graph)) {
    const auto is_cured = [&] {
      return trial.run(target, {.without_pass = pass, .patience = 0.2}).accepted();
    };
    // A tool that reads stray memory is now and then right by chance.
    int runs_left = target.traits().rewrites ? 3 : 1;
    while (runs_left > 0 && is_cured()) --runs_left;
    if (runs_left == 0) return pass;
  }
  return {};
}

}  // namespace jostle

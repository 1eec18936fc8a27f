#include "compiler/check/user_case.hpp"

#include "base/override.hpp"
#include "compiler/check/recorded.hpp"
#include "compiler/check/versions.hpp"
#include "compiler/findings/failure.hpp"
#include "compiler/oracle/signal.hpp"
#include "graph/model_file.hpp"

namespace jostle {
namespace {

/// How long a case is run again and again in each mode, if the user asks for threads, and if the case itself
/// does. Generated cases come by the thousand, and a reduced race is frequent.
constexpr double race_seconds = 2;
constexpr double own_race_seconds = 0.15;
/// The reducer alone is quick enough for this many.
constexpr int few_nodes = 16;

/// A model that is judged in pieces gets no further set of inputs after this many elements.
constexpr std::int64_t most_elements_to_repeat = 1 << 27;

constexpr const char* in_stored_outputs = "in the stored outputs";
constexpr const char* too_loose = "rounding may change as much as the output says";

std::string joined(const std::string& first, const std::string& second) {
  return first + (first.empty() || second.empty() ? "" : "; ") + second;
}

/// For a case that the reference accepted loosely.
Judgement find_erasure(const Trial& trial, Target& target) {
  for (const bool optimize : {false, true}) {
    Judgement erasure =
        trial.oracle.find_erasure(target.run(trial.model, trial.graph, {.optimize = optimize}));
    erasure.needs_optimizer = optimize;
    if (erasure.failed()) return erasure;
  }
  return {};
}

/// Whether the optimised run is no further off than quantising some more values can explain.
bool is_roughly_right(const Trial& trial, Target& target) {
  constexpr double share_allowed = 0.05;
  const std::vector<Tensor> parts = parts_of(target.run(trial.model, trial.graph, {}).outputs);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Tensor& want = trial.oracle.rounded_part(i);
    if (describe_type(parts[i]) != describe_type(want)) return false;
    const at::Tensor error = (parts[i].as_real() - want.as_real()).abs();
    if (any_set(~(error <= share_allowed * largest_in(want.as_real())))) return false;
  }
  return parts.size() == trial.oracle.part_names().size();
}

/// What `work` gives while each case that passes is run again for so long.
auto repeating(Target& target, double seconds, const auto& work) {
  const Override patient(target.try_seconds, seconds);
  return work();
}

/// Of two verdicts that are no failures, the one with more says more.
std::pair<int, int> weight_of(const Judgement& judgement) {
  constexpr std::array rising{Verdict::unsupported, Verdict::inconclusive, Verdict::partial, Verdict::pass};
  return {std::ranges::find(rising, judgement.verdict) - rising.begin(), judgement.judged_nodes};
}

}  // namespace

Splitter UserCase::splitter_for(Target& target) {
  Values inputs;
  for (const std::string& name : whole_.graph.inputs) inputs[name] = whole_.graph.leaves.at(name);
  return {stored_.inferred, model_file_of(path_), std::move(inputs), target, targets_, progress_};
}

Judgement UserCase::compare_with_stored(Target& target) const {
  if (whole_.trial || !has_recorded_outputs(stored_) || overrides_inputs_) return {Verdict::inconclusive};
  return compare_with(read_recorded_outputs(stored_), in_stored_outputs, whole_, target);
}

Judgement UserCase::examine(Target& target, Splitter& splitter, int members,
                            std::optional<FailingPiece>& failing) {
  const onnx::GraphProto& proto = stored_.inferred.graph();
  // The first set of inputs is enough to show a race.
  double seconds =
      target.threads > 1 ? race_seconds : (whole_.graph.settings.contains("threads") ? own_race_seconds : 0);
  if (!repeated_.insert(&target).second) seconds = 0;
  Judgement whole = repeating(target, seconds, [&] { return whole_.examine(target, members); });
  // A real model with quantised weights would otherwise never get a verdict.
  if (whole.is_traded && whole_.trial && whole_.graph.size() > few_nodes &&
      is_roughly_right(*whole_.trial, target))
    return {.detail = "the target trades accuracy for speed here on purpose, and is right without that"};
  const bool is_coarse = whole.is_coarse && whole_.graph.size() > 1 && !has_quantized_nodes(proto);
  if (whole_.trial && (!(whole.is_loose || is_coarse) || whole.failed())) return whole;
  const Judgement erasure =
      whole_.trial && whole.is_loose ? find_erasure(*whole_.trial, target) : Judgement();
  if (whole_.trial)
    whole = {Verdict::inconclusive, whole.is_loose ? too_loose : "rounding may hide an error of a percent"};
  if (!is_large_ && whole.failed()) return whole;
  const bool is_refused = !is_large_ && whole.verdict == Verdict::unsupported;
  const Judgement refusal{Verdict::unsupported, fmt::format("{}, and {}", lack_, whole.detail)};
  // An error may come from a node that the reference can vouch for.
  if (is_refused && whole_.run_plainly(target).kind != Outcome::Kind::error) return refusal;

  // The worker may still hold the whole model.
  if (is_large_) target.restart();
  constexpr double usual_pieces = 8;
  Splitter::Survey survey = repeating(target, seconds / std::max(usual_pieces, proto.node_size() / 32.0),
                                      [&] { return splitter.survey(); });
  failing = std::move(survey.failing);
  if (failing) return failing->judgement;
  if (whole.failed()) return whole;
  if (is_refused) return refusal;
  // A node whose own allowance is as large as its signal may absorb that by rights.
  if (erasure.failed() && survey.loose_nodes == 0) {
    failing = {0, proto.node_size(), {.model = whole_.bytes(), .graph = whole_.graph}, erasure};
    return erasure;
  }
  if (erasure.failed()) survey.nodes_judged -= survey.loose_nodes;
  if (survey.elements > most_elements_to_repeat) batches_.clear();
  return conclude(target, std::move(whole), std::move(survey), failing);
}

Judgement UserCase::conclude(Target& target, Judgement whole, Splitter::Survey survey,
                             std::optional<FailingPiece>& failing) const {
  const onnx::GraphProto& proto = stored_.inferred.graph();
  const int nodes = count_nodes(proto, 0, proto.node_size());
  const int by_reference = survey.nodes_judged;
  survey.nodes_judged += survey.nodes_confirmed;
  std::string seconded = survey.nodes_confirmed > 0
                             ? fmt::format(", and another target agrees on {} more", survey.nodes_confirmed)
                             : "";
  if (survey.nodes_judged < nodes) {
    const Judgement stored = compare_with_stored(target);
    if (stored.failed()) {
      failing = {0, proto.node_size(), whole_, stored};
      failing->piece.answers = read_recorded_outputs(stored_);
      failing->piece.source = in_stored_outputs;
      return stored;
    }
    if (stored.verdict == Verdict::pass) {
      survey.nodes_judged = nodes;
      seconded = ", and the stored outputs vouch for the rest";
    } else if (stored.verdict == Verdict::inconclusive && !stored.detail.empty()) {
      whole.detail += ", but rounding may or may not explain that " + stored.detail;
    }
  }
  // A tool may do to the whole what it does to no piece.
  const bool is_pieced_rewrite = target.traits().rewrites && !whole_.trial;
  const Verdict verdict = whole.verdict == Verdict::unsupported              ? whole.verdict
                          : survey.nodes_judged == 0 || whole.is_blank       ? Verdict::inconclusive
                          : survey.nodes_judged < nodes || is_pieced_rewrite ? Verdict::partial
                                                                             : Verdict::pass;
  const std::string pieces = survey.pieces > 0 ? " in " + counted(survey.pieces, "piece") : "";
  return {.verdict = verdict,
          .detail = joined(lack_, fmt::format("{} judged {} of {}{}{}; as a whole, {}",
                                              lack_.empty() ? "the reference" : "it", by_reference,
                                              counted(nodes, "node"), pieces, seconded, whole.detail)),
          .judged_nodes = survey.nodes_judged,
          .nodes = nodes};
}

void UserCase::locate(Judgement& judgement, Splitter& splitter,
                      const std::optional<FailingPiece>& failing) const {
  const int nodes = stored_.inferred.graph().node_size();
  // Each step that keeps a hang would cost the whole time limit.
  if (judgement.verdict == Verdict::timeout || judgement.is_race || nodes < 2 || (is_large_ && !failing) ||
      (failing && failing->end - failing->begin == nodes && !failing->piece.answers.empty()))
    return;
  if (const auto first = splitter.first_failure(failing ? failing->begin : 0, failing ? failing->end : nodes))
    judgement.detail += "; it first goes wrong at " + splitter.describe_last_node(*first);
}

std::vector<Judgement> UserCase::judge(bool locates) {
  if (settled_ || !search_) return {targets_.size(), settled_.value_or(Judgement())};
  const InputSearch& search = *search_;
  std::vector<Judgement> judgements;
  // For each target, the sets on which it got that verdict.
  std::vector<std::vector<InputSearch::Sizes>> sets(targets_.size());
  const auto is_settled = [](const Judgement& each) {
    return each.failed() || each.verdict == Verdict::unsupported;
  };
  do {
    std::size_t failures = 0;
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      if (i < judgements.size() && is_settled(judgements[i])) continue;
      Target& target = *targets_[i];
      Splitter splitter = splitter_for(target);
      std::optional<FailingPiece> failing;
      Judgement judgement = examine(target, splitter, all_members, failing);
      judgement.detail = judgement.in_words();
      if (i == judgements.size()) judgements.push_back(judgement);
      if (judgement.failed()) {
        if (locates) locate(judgement, splitter, failing);
        judgement.detail = joined(judgement.detail, search.describe());
        Mode mode = whole_.mode;
        mode.optimize = judgement.needs_optimizer;
        judgement.detail = joined(judgement.detail, target.placement(whole_.bytes(), whole_.graph, mode));
        // What a failure left behind in the worker must not be held against the next case.
        target.restart();
        ++failures;
      }
      if (judgement.failed() || weight_of(judgement) > weight_of(judgements[i])) {
        judgements[i] = judgement;
        sets[i].clear();
      }
      if (judgement.verdict == judgements[i].verdict) sets[i].push_back(search.sizes());
    }
    if (failures > 1 && failures == targets_.size() && whole_.trial &&
        poll_targets(*whole_.trial, targets_).is_unanimous) {
      for (Judgement& judgement : judgements)
        judgement.detail += "; every target fails in this way, so suspect the reference or the specification";
    }
  } while (!std::ranges::all_of(judgements, is_settled) && next_inputs());
  for (std::size_t i = 0; i < judgements.size(); ++i) {
    if (judgements[i].verdict == Verdict::pass || judgements[i].verdict == Verdict::partial)
      judgements[i].detail = joined(judgements[i].detail, search.describe(sets[i]));
    if (!opened_.empty())
      judgements[i].detail = joined(
          judgements[i].detail,
          fmt::format("without the wrong sizes that it declares for '{}'", fmt::join(opened_, "', '")));
  }
  return judgements;
}

std::vector<Judgement> check_case(const fs::path& path, const InputOptions& options, Targets targets,
                                  const OnNote& say, bool locates) {
  std::vector<Judgement> judgements = UserCase(path, options, targets, say).judge(locates);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    // Beside a compiler, a tool has not seen the defaults that a case folder overrides.
    if (const Targets alone = targets.subspan(i, 1);
        are_tools(alone) && !are_tools(targets) && !judgements[i].failed() && model_file_of(path) != path)
      judgements[i] = UserCase(path, options, alone, say).judge(locates).front();
    if (judgements[i].verdict != Verdict::unsupported && judgements[i].verdict != Verdict::error) continue;
    const std::optional<Versions> older = versions_to_load(path, *targets[i]);
    if (!older) continue;
    Judgement& again = judgements[i] =
        UserCase(path, options, targets.subspan(i, 1), say, older).judge(locates).front();
    const std::string marks = fmt::format("IR version {} and opset {}", older->ir, older->opset);
    if (again.verdict == Verdict::invalid || again.verdict == Verdict::unsupported)
      again = {Verdict::unsupported,
               fmt::format("the target loads no more than {}, and in those: {}", marks, again.detail)};
    else
      again.detail = joined(again.detail, "the target loads it only when it is marked as " + marks);
  }
  return judgements;
}

Judgement UserCase::judge_recorded() {
  if (!lack_.empty() && !stored_.graph.nodes.empty() && has_recorded_outputs(stored_))
    return judge_recorded_around(stored_, lack_);
  if (settled_ || !whole_.trial) return settled_.value_or(Judgement());
  whole_.trial->oracle.tell_looseness();
  const Judgement judgement = whole_.trial->oracle.judge({.outputs = read_recorded_outputs(stored_)});
  // It has no pieces to judge. A single node's allowance is the specification's own.
  return judgement.is_loose && whole_.graph.size() > 1 ? Judgement{Verdict::inconclusive, too_loose}
                                                       : judgement;
}

UserCase::Reduction UserCase::reduce(int max_attempts) {
  Target& target = *targets_.front();
  const onnx::GraphProto& proto = stored_.inferred.graph();
  const bool is_long = !whole_.trial || whole_.graph.size() > few_nodes;
  std::optional<Splitter> latest;
  std::optional<FailingPiece> failing;
  Judgement judgement = settled_.value_or(Judgement());
  for (bool has_inputs = !settled_; has_inputs; has_inputs = !judgement.failed() && next_inputs())
    judgement =
        examine(target, latest.emplace(splitter_for(target)), is_long ? few_members : all_members, failing);
  const auto nothing = [&](const Judgement& seen) {
    return InputError("{}: nothing to reduce: the verdict is {}{}{}", path_.string(), seen.verdict,
                      seen.detail.empty() ? "" : ": ", seen.detail);
  };
  if (!judgement.failed() || !latest) throw nothing(judgement);
  Splitter& splitter = *latest;
  if (judgement.is_race) target.tries = race_tries;
  if (is_large_ && !failing)
    throw InputError("{}: it fails only as a whole, which is too large to reduce: {}", path_.string(),
                     judgement.detail);
  FailingPiece found = failing ? std::move(*failing) : FailingPiece{0, proto.node_size(), whole_, judgement};
  if (is_long && judgement.verdict != Verdict::timeout && found.piece.answers.empty()) {
    if (std::optional<FailingPiece> first = splitter.first_failure(found.begin, found.end))
      found = splitter.trim(std::move(*first));
  }
  Reduction result{.nodes_before = count_nodes(proto, 0, proto.node_size())};
  if (found.piece.trial) {
    Failure failure{std::move(*found.piece.trial), found.judgement};
    // One wrong result looks like another, and an edit may stumble on a fault that the user does not have.
    if (found.judgement.needs_optimizer && found.judgement.verdict == Verdict::wrong_result)
      failure.pass = blame(failure.trial, target);
    Failure reduced = reduce_and_blame(std::move(failure), target, max_attempts);
    if (!reduced.judgement.failed()) throw nothing(reduced.judgement);
    result.nodes = reduced.trial.graph.size();
    result.judgement = reduced.judgement;
    result.failure = std::move(reduced);
    return result;
  }
  for (int index = found.begin; index < found.end; ++index) {
    const onnx::NodeProto& node = proto.node(index);
    result.listing += one_line(fmt::format("{} = {}({})", fmt::join(node.output(), ", "), node.op_type(),
                                           fmt::join(node.input(), ", "))) +
                      "\n";
  }
  result.nodes = count_nodes(proto, found.begin, found.end);
  result.judgement = std::move(found.judgement);
  result.piece = std::move(found.piece);
  return result;
}

}  // namespace jostle

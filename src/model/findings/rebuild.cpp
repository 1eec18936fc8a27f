#include "model/findings/rebuild.hpp"

#include "campaign/accuracy.hpp"
#include "model/findings/replay.hpp"
#include "model/front/known_copy.hpp"

namespace jostle::model {
namespace {

Edit edit_of(const Json& stored, const Seed& seed) {
  if (stored.contains("coordinate")) {
    const std::size_t at = stored.at("coordinate");
    if (!seed.vector.defined() || std::cmp_greater_equal(at, seed.vector.size(1)))
      throw InputError("an edit does not fit its embedding");
    return {stored.at("kind"), at, at + 1, "", stored.at("after")};
  }
  Edit edit{stored.at("kind"), stored.at("begin"), stored.at("end")};
  if (edit.begin > edit.end || edit.end > seed.text.size()) throw InputError("an edit does not fit its text");
  edit.text = respelt(seed.text.substr(edit.begin, edit.end - edit.begin), stored.at("spelling"));
  return edit;
}

}  // namespace

Rebuilder::Rebuilder(Context& context)
    : subject_(context, {}, [](const Inputs&) { return Detail::logits; }),
      has_style_(context.options.has(option::style)) {}

std::optional<Mutant> Rebuilder::mutant_of(const Json& record, std::int64_t seed) {
  if (record.contains("edits")) {
    Mutant mutant{seed};
    for (const Json& edit : record.at("edits")) mutant.edits.push_back(edit_of(edit, subject_.seeds[seed]));
    return mutant;
  }
  if (record.at("steps").empty()) return std::nullopt;
  if (!mutator_) mutator_ = subject_.medium->mutator(/*aims=*/false);
  return mutator_->remake({{"seed", seed}, {"steps", record.at("steps")}});
}

CaseVerdict Rebuilder::run(const Json& record) {
  Classifier& model = subject_.model();
  const auto verdict = [&](Verdict word, const std::string& detail) {
    return CaseVerdict{word, detail, model.name()};
  };
  if (record.at("kind") == low_accuracy) {
    const Accuracy then = record.at("accuracy");
    if (then.against < 0 || then.against >= std::ssize(subject_.grades))
      return verdict(Verdict::inconclusive, "it needs --against");
    const Accuracy& now = subject_.grades[then.against].accuracy;
    const bool is_better = now.labelled > 0 ? now.share() > then.share() : now.classes_given > 1;
    return verdict(is_better ? Verdict::pass : Verdict::wrong_result,
                   fmt::format("{} of {} are right", now.correct, now.labelled));
  }
  const std::string id = record.at("id");
  if (subject_.missed.contains(id)) return verdict(Verdict::wrong_result, seed_now_wrong);
  const auto seed = std::ranges::find(subject_.seeds, id, &Seed::id);
  if (seed == subject_.seeds.end() || record.value("input", "image") != subject_.medium->noun())
    return verdict(Verdict::inconclusive, "its seed is not among this run's");
  if (!has_style_ && std::ranges::any_of(record.value("steps", Json::array()),
                                         [](const Json& step) { return step.at("kind") == "style"; }))
    return verdict(Verdict::inconclusive, "it needs --style");
  const std::optional<Mutant> mutant = mutant_of(record, seed - subject_.seeds.begin());
  if (!mutant) return verdict(Verdict::inconclusive, "a perturbation has no steps to make it from");
  if (record.at("kind") == "disagreement" && subject_.models() == 1)
    return verdict(Verdict::inconclusive, "it needs --against");
  const bool watches = record.contains("hidden_value") && !model.anatomy().layers.empty();
  if (watches && model.taps().empty()) model.observe(model.anatomy().layers);
  const Answer answer =
      judge(subject_.confirm(subject_.medium->batch_of({&*mutant, 1}), watches), 0, seed->label, 0);
  return still_fails(record, answer) ? verdict(Verdict::wrong_result, "still broken")
                                     : verdict(Verdict::pass, "fixed");
}

}  // namespace jostle::model

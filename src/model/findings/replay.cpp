#include "model/findings/replay.hpp"

#include "graph/array_file.hpp"
#include "model/data/image_file.hpp"
#include "model/findings/write_up.hpp"
#include "model/front/known_copy.hpp"
#include "model/setup/task.hpp"
#include "protocol/finding.hpp"

namespace jostle::model {
namespace {

constexpr const char* seed_now_wrong = "not fixed: the seed itself is now wrong";

Image stored_image(const fs::path& path) try { return read_image(path); } catch (const CorruptImage& error) {
  throw InputError("{}: {}", path.string(), error.what());
}

/// The seed and the mutant as a batch.
at::Tensor stored_pair(const fs::path& finding, const std::string& input) {
  if (input == "text")
    return text_batch(std::array{decode_text(read_file(finding / "seed.txt")),
                                 decode_text(read_file(finding / "mutant.txt"))});
  std::vector<at::Tensor> pair;
  for (const std::string name : {"seed", "mutant"}) {
    pair.push_back(input == "image" ? view_of(stored_image(finding / (name + ".png"))).unsqueeze(0).clone()
                                    : ArrayFile(open_stream(finding / (name + ".npy"))).all().to(at::kFloat));
  }
  if (pair[0].sizes() != pair[1].sizes())
    throw InputError("{}: the seed and the mutant differ in size", finding.string());
  return at::cat(pair);
}

/// A name that the finding knows for the class, or else its number.
std::string name_in(const Json& record, std::int64_t predicted) {
  const std::vector<std::int64_t> known = record.at("predictions");
  const auto found = std::ranges::find(known, predicted);
  if (predicted == record.at("label")) return record.at("label_name");
  return found != known.end() ? record.at("prediction_names").at(found - known.begin()).get<std::string>()
                              : fmt::format("class {}", predicted);
}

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

/// Whether the answer on a finding's mutant is still a fault of the finding's kind, or worse.
bool still_fails(const Json& record, const Answer& answer) {
  return answer.fault == Fault::non_finite ||
         (answer.fault != Fault::none && record.at("kind") != "non-finite");
}

/// Whether the finding is about a hidden value, for which the model then observes its layers.
bool watch_layers(const Json& record, Network& model) {
  const bool watches = record.contains("hidden_value") && !model.anatomy().layers.empty();
  if (watches && model.taps().empty()) model.observe(model.anatomy().layers);
  return watches;
}

}  // namespace

Network& Replay::model_for(const fs::path& path, const Json& preprocessing, const std::string& input,
                           const at::Tensor& batch) {
  constexpr std::size_t most_models = 8;
  if (models_.size() > most_models && !models_.contains({path, preprocessing})) models_.clear();
  std::unique_ptr<Network>& model = models_[{path, preprocessing}];
  if (model) return *model;
  // The very model that was tested gets what it got then, whatever lies beside it.
  const bool is_named =
      context_.options[option::model] == path || contains(context_.options[option::against], path.string());
  std::optional<ModelFile> file;
  if (is_named) file.emplace(path);
  if (file && input != "embedding" && file->anatomy.reads_text != (input == "text"))
    throw InputError("{}: it does not read {}s, as the finding's model did", path.string(), input);
  LoadedModel loaded =
      file ? load_model(
                 context_, std::move(*file), [&] { return input == "image" ? image_of(batch[0]) : Image(); },
                 preprocessing)
           : load_model_as(context_, path, preprocessing);
  require_single_label(*loaded.network);
  if (input == "embedding" && loaded.network->tokenizer) loaded = head_of(context_, *loaded.network);
  model = std::move(loaded.network);
  return *model;
}

Subject& Replay::load_subject() {
  if (obstacle_) throw InputError("{}", *obstacle_);
  try {
    return subject_ ? *subject_
                    : subject_.emplace(context_, Json(), [](const Inputs&) { return Detail::logits; });
  } catch (const InputError& error) {
    obstacle_ = error.what();
    throw;
  }
}

std::optional<Mutant> Replay::mutant_of(const Json& record, Subject& subject, std::int64_t seed) {
  if (record.contains("edits")) {
    Mutant mutant{seed};
    for (const Json& edit : record.at("edits")) mutant.edits.push_back(edit_of(edit, subject.seeds[seed]));
    return mutant;
  }
  if (record.at("steps").empty()) return std::nullopt;
  if (!mutator_) mutator_ = subject.medium->mutator(/*aims=*/false);
  return mutator_->remake({{"seed", seed}, {"steps", record.at("steps")}});
}

CaseVerdict Replay::rebuild(const Json& record) {
  Subject& subject = load_subject();
  Network& model = subject.model();
  const auto verdict = [&](Verdict word, const std::string& detail) {
    return CaseVerdict{word, detail, model.name()};
  };
  if (record.at("kind") == low_accuracy) {
    const Accuracy then = record.at("accuracy");
    if (then.against < 0 || then.against >= std::ssize(subject.grades))
      return verdict(Verdict::inconclusive, "it needs --against");
    const Accuracy& now = subject.grades[then.against].accuracy;
    const bool is_better = now.labelled > 0 ? now.share() > then.share() : now.classes_given > 1;
    return verdict(is_better ? Verdict::pass : Verdict::wrong_result,
                   fmt::format("{} of {} are right", now.correct, now.labelled));
  }
  const std::string id = record.at("id");
  if (subject.missed.contains(id)) return verdict(Verdict::wrong_result, seed_now_wrong);
  const auto seed = std::ranges::find(subject.seeds, id, &Seed::id);
  if (seed == subject.seeds.end() || record.value("input", "image") != subject.medium->noun())
    return verdict(Verdict::inconclusive, "its seed is not among this run's");
  if (!context_.options.has(option::style) &&
      std::ranges::any_of(record.value("steps", Json::array()),
                          [](const Json& step) { return step.at("kind") == "style"; }))
    return verdict(Verdict::inconclusive, "it needs --style");
  const std::optional<Mutant> mutant = mutant_of(record, subject, seed - subject.seeds.begin());
  if (!mutant) return verdict(Verdict::inconclusive, "a perturbation has no steps to make it from");
  if (record.at("kind") == "disagreement" && subject.models() == 1)
    return verdict(Verdict::inconclusive, "it needs --against");
  const bool watches = watch_layers(record, model);
  const Answer answer =
      judge(subject.confirm(subject.medium->batch_of({&*mutant, 1}), watches), 0, seed->label, 0);
  return still_fails(record, answer) ? verdict(Verdict::wrong_result, "still broken")
                                     : verdict(Verdict::pass, "fixed");
}

CaseVerdict Replay::run(const message::Replay& request) try {
  const fs::path& finding = request.path;
  Json record = read_record(finding).fields;
  record.update(request.changes);
  if (!record.contains("models")) {
    if (!context_.options.has(option::data) || !context_.options.has(option::model))
      return {Verdict::inconclusive, "it is made from your data, so name --model and --data",
              model_name(context_.options.find(option::model).value_or("the model"))};
    return rebuild(record);
  }
  const std::string input = record.value("input", "image");
  const at::Tensor batch = stored_pair(finding, input);
  const std::int64_t label = record.at("label");
  const Names others = context_.options[option::against];
  Passes passes;
  std::string target;
  for (const Json& recorded : record.at("models")) {
    const std::size_t index = passes.size();
    std::string path = recorded.at("path");
    if (index == 0) path = context_.options.find(option::model).value_or(path);
    if (index > 0 && index <= others.size()) path = others[index - 1];
    Network& model = model_for(path, recorded.at("preprocessing"), input, batch);
    if (model.classes() != record.at("classes") || label < 0 || label >= model.classes())
      throw InputError("{}: it has {} classes, and the finding's model had {}", path, model.classes(),
                       to_text(record.at("classes")));
    passes.push_back(model.confirm(batch, index == 0 && watch_layers(record, model)));
    target += (index == 0 ? "" : " against ") + model.name();
  }
  const Answer answer = judge(passes, 1, label, 0);
  const Names names = map_to_vector(answer.classes, std::bind_front(name_in, std::cref(record)));
  const bool fails = still_fails(record, answer);
  if (!fails && !judge(passes, 0, label, 0).is_right) return {Verdict::wrong_result, seed_now_wrong, target};
  return {fails ? Verdict::wrong_result : Verdict::pass,
          one_line(fmt::format("{}: {}: {}{}", fails ? "still broken" : "fixed",
                               record.at("change").get<std::string>(),
                               describe_outcome(record.at("label_name"), names, answer.fault),
                               fails || answer.is_right ? "" : ", but that is not clearly the label")),
          target};
} catch (const Json::exception& error) {
  throw InputError("{}: finding.json is damaged: {}", request.path.string(), error.what());
}

}  // namespace jostle::model

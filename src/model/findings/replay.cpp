#include "model/findings/replay.hpp"

#include "graph/array_file.hpp"
#include "model/data/image_file.hpp"
#include "model/findings/write_up.hpp"
#include "model/front/known_copy.hpp"
#include "model/setup/heads.hpp"
#include "protocol/finding.hpp"
#include "setup/exports.hpp"

namespace jostle::model {
namespace {

constexpr const char* seed_now_wrong = "not fixed: the seed itself is now wrong";

Image stored_image(const fs::path& path) try { return read_image(path); } catch (const CorruptImage& error) {
  throw InputError("{}: {}", path.string(), error.what());
}

/// The seed, the least mutant and any clear one, as a batch.
at::Tensor stored_batch(const fs::path& finding, const Json& record) {
  const std::string input = record.value("input", "image");
  Names names{"seed", "mutant"};
  if (record.contains("clear")) names.emplace_back("clear");
  if (input == "text")
    return text_batch(map_to_vector(
        names, [&](const std::string& name) { return decode_text(read_file(finding / (name + ".txt"))); }));
  const std::vector<at::Tensor> rows = map_to_vector(names, [&](const std::string& name) {
    return input == "image" ? view_of(stored_image(finding / (name + ".png"))).unsqueeze(0).clone()
                            : ArrayFile(open_stream(finding / (name + ".npy"))).all().to(at::kFloat);
  });
  if (std::ranges::any_of(rows, [&](const at::Tensor& row) { return row.sizes() != rows.front().sizes(); }))
    throw InputError("{}: the seed and the mutant differ in size", finding.string());
  return at::cat(rows);
}

/// What describes the least mutant, and any clear one.
std::vector<Json> mutants_in(const Json& record) {
  return record.contains("clear") ? std::vector<Json>{record, record.at("clear")}
                                  : std::vector<Json>(1, record);
}

Label label_in(const Json& stored) {
  return stored.is_number() ? Label{stored.get<double>()} : stored.get<Label>();
}

/// A name that the finding knows for the answer, or else one of numbers.
std::string name_in(const Json& record, const Task& task, const Label& given) {
  if (given == label_in(record.at("label"))) return record.at("label_name");
  for (const Json& mutant : mutants_in(record)) {
    for (std::size_t i = 0; i < mutant.at("predictions").size(); ++i) {
      if (mutant.at("predictions").at(i) == task.to_json(given)) return mutant.at("prediction_names").at(i);
    }
  }
  return task.name_of(given);
}

/// Throws InputError unless the label suits the task.
std::unique_ptr<Task> task_in(const Json& record, Head head, const Labels& none) {
  const std::int64_t columns = record.at("classes");
  const Label label = label_in(record.at("label"));
  const auto is_column = [&](double each) { return each >= 0 && each < static_cast<double>(columns); };
  const bool suits = head == Head::values ? std::ssize(label) == columns
                                          : std::ranges::all_of(label, is_column) &&
                                                (head == Head::labels || label.size() == 1);
  if (!suits)
    throw InputError("the finding's label {} is outside its {} classes", to_text(record.at("label")),
                     columns);
  return make_task(
      head,
      {.labels = none, .columns = columns, .tolerances = record.value("tolerance", std::vector<double>())});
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

Network& Replay::model_for(const fs::path& path, const Json& recorded, const std::string& input, Head head,
                           const at::Tensor& batch) {
  constexpr std::size_t most_models = 8;
  const Json& preprocessing = recorded.at("preprocessing");
  if (models_.size() > most_models && !models_.contains({path, preprocessing})) models_.clear();
  std::unique_ptr<Network>& model = models_[{path, preprocessing}];
  if (model) return *model;
  // The very model that was tested gets what it got then, whatever lies beside it.
  const bool is_named =
      context_.options[option::model] == path || contains(context_.options[option::against], path.string());
  std::optional<ModelFile> file;
  if (names_callable(path) && !is_named)
    throw InputError("{} is Python code, which runs only if you name it: add --model FILE.py:FUNCTION",
                     model_name(path));
  Json recipe = preprocessing;
  if (input == "text") recipe["pairs"] = mentions(texts_of(batch).front(), {&pair_break, 1});
  // A function that was given scaled pixels gets them again.
  if (is_named && !(names_callable(path) && recorded.at("path") == path.string()))
    file = open_model_file(path, recipe);
  if (file && input != "embedding" && file->anatomy.reads_text != (input == "text"))
    throw InputError("{}: it does not read {}s, as the finding's model did", path.string(), input);
  const HeadChoice choose =
      is_named ? same_head(context_.options, head) : HeadChoice([=](const Network&) { return head; });
  LoadedModel loaded =
      file ? load_model(
                 context_, std::move(*file), [&] { return input == "image" ? image_of(batch[0]) : Image(); },
                 recipe, choose)
           : load_model_as(context_, path, recipe, choose);
  if (loaded.origin.empty())
    throw InputError("{}: nothing says how its pixels are scaled; name that with --preprocess",
                     path.string());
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
  std::vector<Mutant> mutants;
  for (const Json& each : mutants_in(record)) {
    std::optional<Mutant> mutant = mutant_of(each, subject, seed - subject.seeds.begin());
    if (!mutant) return verdict(Verdict::inconclusive, "a perturbation has no steps to make it from");
    mutants.push_back(std::move(*mutant));
  }
  if (record.at("kind") == "disagreement" && subject.models() == 1)
    return verdict(Verdict::inconclusive, "it needs --against");
  const Passes passes = subject.confirm(subject.medium->batch_of(mutants), watch_layers(record, model));
  const auto fails = [&](std::int64_t row) {
    return still_fails(record, judge(subject.task(), passes, row, seed->label, 0));
  };
  return std::ranges::any_of(all_axes(std::ssize(mutants)), fails)
             ? verdict(Verdict::wrong_result, "still broken")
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
  const at::Tensor batch = stored_batch(finding, record);
  const Head head = head_named(record.value("task", "")).value_or(Head::classes);
  const Names others = context_.options[option::against];
  Passes passes;
  std::string target;
  for (const Json& recorded : record.at("models")) {
    const std::size_t index = passes.size();
    std::string path = recorded.at("path");
    if (index == 0) path = context_.options.find(option::model).value_or(path);
    if (index > 0 && index <= others.size()) path = others[index - 1];
    Network& model = model_for(path, recorded, input, head, batch);
    if (model.classes() != record.at("classes"))
      throw InputError("{}: it has {} classes, and the finding's model had {}", path, model.classes(),
                       to_text(record.at("classes")));
    passes.push_back(model.confirm(batch, index == 0 && watch_layers(record, model)));
    target += (index == 0 ? "" : " against ") + model.name();
  }
  if (passes.empty()) throw InputError("{}: finding.json names no model", finding.string());
  const Labels none;
  const std::unique_ptr<Task> task = task_in(record, head, none);
  const auto answer_at = [&](std::int64_t row) {
    return judge(*task, passes, row, label_in(record.at("label")), 0);
  };
  // The least mutant lies so near the edge that only both together show a fix.
  const bool shows_clear =
      record.contains("clear") && !still_fails(record, answer_at(1)) && still_fails(record, answer_at(2));
  const Answer answer = answer_at(shows_clear ? 2 : 1);
  const Names names =
      map_to_vector(answer.given, [&](const Label& given) { return name_in(record, *task, given); });
  const bool fails = still_fails(record, answer);
  if (!fails && !answer_at(0).is_right) return {Verdict::wrong_result, seed_now_wrong, target};
  return {fails ? Verdict::wrong_result : Verdict::pass,
          one_line(fmt::format("{}: {}: {}{}", fails ? "still broken" : "fixed",
                               mutants_in(record).at(shows_clear ? 1 : 0).at("change").get<std::string>(),
                               describe_outcome(record.at("label_name"), names, answer.fault),
                               fails || answer.is_right ? "" : ", but that is not clearly the label")),
          target};
} catch (const Json::exception& error) {
  throw InputError("{}: finding.json is damaged: {}", request.path.string(), error.what());
}

}  // namespace jostle::model

#include "model/findings/replay.hpp"

#include "graph/array_file.hpp"
#include "model/data/image_file.hpp"
#include "model/findings/write_up.hpp"
#include "model/setup/head.hpp"
#include "model/setup/task.hpp"
#include "protocol/finding.hpp"

namespace jostle::model {
namespace {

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

}  // namespace

bool still_fails(const Json& record, const Answer& answer) {
  return answer.fault == Fault::non_finite ||
         (answer.fault != Fault::none && record.at("kind") != "non-finite");
}

Classifier& Replay::model_for(const fs::path& path, const Json& preprocessing, const std::string& input,
                              const at::Tensor& batch) {
  constexpr std::size_t most_models = 8;
  if (models_.size() > most_models && !models_.contains({path, preprocessing})) models_.clear();
  std::unique_ptr<Classifier>& model = models_[{path, preprocessing}];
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
  require_single_label(*loaded.classifier);
  if (input == "embedding" && loaded.classifier->tokenizer) loaded = head_of(context_, *loaded.classifier);
  model = std::move(loaded.classifier);
  return *model;
}

Rebuilder& Replay::rebuilder() {
  if (obstacle_) throw InputError("{}", *obstacle_);
  try {
    return rebuilder_ ? *rebuilder_ : rebuilder_.emplace(context_);
  } catch (const InputError& error) {
    obstacle_ = error.what();
    throw;
  }
}

CaseVerdict Replay::run(const message::Replay& request) try {
  const fs::path& finding = request.path;
  Json record = read_record(finding).fields;
  record.update(request.changes);
  if (!record.contains("models")) {
    if (!context_.options.has(option::data) || !context_.options.has(option::model))
      return {Verdict::inconclusive, "it is made from your data, so name --model and --data",
              model_name(context_.options.find(option::model).value_or("the model"))};
    return rebuilder().run(record);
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
    Classifier& model = model_for(path, recorded.at("preprocessing"), input, batch);
    if (model.classes() != record.at("classes") || label < 0 || label >= model.classes())
      throw InputError("{}: it has {} classes, and the finding's model had {}", path, model.classes(),
                       to_text(record.at("classes")));
    const bool watches = index == 0 && record.contains("hidden_value") && !model.anatomy().layers.empty();
    if (watches && model.taps().empty()) model.observe(model.anatomy().layers);
    passes.push_back(model.confirm(batch, watches));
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

#include "model/findings/replay.hpp"

#include "campaign/finding.hpp"
#include "model/data/image_file.hpp"
#include "model/findings/write_up.hpp"

namespace jostle::model {
namespace {

Image stored_image(const fs::path& path) try { return read_image(path); } catch (const CorruptImage& error) {
  throw InputError("{}: {}", path.string(), error.what());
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

Classifier& Replay::model_for(const fs::path& path, const Json& preprocessing, const Image& seed) {
  constexpr std::size_t most_models = 8;
  if (models_.size() > most_models && !models_.contains({path, preprocessing})) models_.clear();
  std::unique_ptr<Classifier>& model = models_[{path, preprocessing}];
  if (model) return *model;
  // The very model that was tested gets what it got then, whatever lies beside it.
  const bool is_named = shop_.options.value("model", "") == path ||
                        contains(shop_.options.value("against", Names()), path.string());
  model = (is_named ? load_model(
                          shop_, ModelFile(path), [&] { return seed; }, preprocessing)
                    : load_model_as(shop_, path, preprocessing))
              .classifier;
  return *model;
}

Json Replay::run(const fs::path& finding) try {
  const Json record = read_finding(finding);
  const Image seed = stored_image(finding / "seed.png");
  const Image mutant = stored_image(finding / "mutant.png");
  if (seed.values.size() != mutant.values.size())
    throw InputError("{}: seed.png and mutant.png differ in size", finding.string());
  const at::Tensor batch = stack(std::array{&seed, &mutant});
  const std::int64_t label = record.at("label");
  const Json others = shop_.options.value("against", Json::array());
  Passes passes;
  std::string target;
  for (const Json& recorded : record.at("models")) {
    const std::size_t index = passes.size();
    const std::string path = index == 0 ? shop_.options.value("model", recorded.at("path"))
                                        : (index <= others.size() ? others[index - 1] : recorded.at("path"));
    Classifier& model = model_for(path, recorded.at("preprocessing"), seed);
    if (model.classes() != record.at("classes") || label < 0 || label >= model.classes())
      throw InputError("{}: it has {} classes, and the finding's model had {}", path, model.classes(),
                       to_text(record.at("classes")));
    const bool watches = index == 0 && record.contains("hidden_value") && !model.anatomy().layers.empty();
    if (watches && model.taps().empty()) model.observe(model.anatomy().layers);
    passes.push_back(model.confirm(batch, watches));
    target += (index == 0 ? "" : " against ") + model.name();
  }
  const Answer answer = judge(passes, 1, label, 0);
  std::vector<std::string> names;
  names.reserve(answer.classes.size());
  for (const std::int64_t predicted : answer.classes) names.push_back(name_in(record, predicted));
  const bool fails =
      answer.fault == Fault::non_finite || (answer.fault != Fault::none && record.at("kind") != "non-finite");
  const std::string outcome = describe_outcome(record.at("label_name"), names, answer.fault);
  std::string caveat = fails || answer.is_right ? "" : ", but that is not clearly the label";
  if (!judge(passes, 0, label, 0).is_right) caveat += ", and the seed itself is now wrong";
  return {{"target", target},
          {"verdict", fails ? "wrong-result" : "pass"},
          {"detail", one_line(fmt::format("{}: {}: {}{}", fails ? "still broken" : "fixed",
                                          record.at("change").get<std::string>(), outcome, caveat))},
          {"failed", fails}};
} catch (const Json::exception& error) {
  throw InputError("{}: finding.json is damaged: {}", finding.string(), error.what());
}

}  // namespace jostle::model

#include "model/setup/loading.hpp"

#include "model/setup/side_files.hpp"
#include "setup/exports.hpp"

namespace jostle::model {
namespace {

const Setting most_tokens{"max_tokens", "",
                          "texts: most tokens that the model reads; by default its tokenizer says", 3,
                          most_count};
const Setting engine_setting{"engine", "auto", "auto, interpreter or onnxruntime"};
const Setting function_scores{"scores", "auto", "what a function returns: auto, logits or probabilities"};

/// The preset of a function that takes the pixels as they are.
constexpr const char* plain_pixels = "pixels";
/// The tokenizer.json or vocab.txt in one of `folders`, or empty.
fs::path tokenizer_in(const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    for (const char* name : {"tokenizer.json", "vocab.txt"}) {
      if (is_file(folder / name)) return folder / name;
    }
  }
  return {};
}

/// The tokenizer that was stated, and where. That of `--tokenizer` is for every model without one beside it.
std::pair<Json, std::string> stated_tokenizer(const Options& options, const fs::path& model) {
  const fs::path named = options[option::tokenizer];
  const fs::path beside = tokenizer_in(folders_of(model));
  if (named.empty() || (!beside.empty() && options[option::model] != model))
    return beside.empty() ? std::pair(Json::object(), "")
                          : std::pair(Json{{"tokenizer", beside}}, "beside the model");
  const fs::path file = is_file(named) ? named : tokenizer_in({named});
  if (file.empty())
    throw InputError("--tokenizer {}: not a file, or a folder with a tokenizer.json or vocab.txt",
                     named.string());
  return {{{"tokenizer", file}}, "as given"};
}

LoadedModel start(Context& context, ModelFile file, const Json& given, std::string origin,
                  const std::function<Image()>& example, const HeadChoice& choose) {
  const bool reads_text = file.anatomy.reads_text;
  const bool is_function = names_callable(file.path);
  if (reads_text && !is_function && !given.value("tokenizer", Json()).is_string())
    throw InputError(
        "{}: it takes token ids, and there is no tokenizer.json beside it; name one with --tokenizer",
        file.path.string());
  if (is_function) {
    const std::string scores = context.tunables.choice(function_scores, {"logits", "probabilities"});
    context.machine.stated_scores = scores == "auto" ? "" : scores;
    if (given.value("preset", "") == plain_pixels) file.anatomy.input_type = Type::uint8;
  }
  Preprocessing preprocessing =
      reads_text ? Preprocessing() : Preprocessing(given, file.anatomy, file.path, example);
  std::unique_ptr<Tokenizer> tokenizer;
  if (reads_text && is_function) {
    tokenizer = std::make_unique<Tokenizer>(given.value("pairs", false));
  } else if (reads_text) {
    tokenizer = std::make_unique<Tokenizer>(
        given.at("tokenizer").get<std::string>(),
        context.tunables.count(most_tokens, given.value("most_tokens", 0)), file.anatomy);
  }
  const std::string runner = context.tunables.choice(engine_setting, {"interpreter", "onnxruntime"});
  auto network =
      std::make_unique<Network>(std::move(file), std::move(preprocessing), std::move(tokenizer),
                                runner == "auto" ? context.usual_runner : runner, context.machine, choose);
  // A crop that is only a guess would move whatever a regression measures.
  Framing& framing = network->preprocessing.framing;
  if (network->engine().head == Head::values && framing.resize == Resize::unless_sized) framing.crop = {0, 0};
  return {std::move(network), std::move(origin)};
}

Names models_in(const Options& options) {
  Names models = options[option::against];
  models.insert(models.end(), {options[option::model], options[option::baseline_model]});
  std::erase(models, "");
  return models;
}

bool has_function(const Options& options) { return std::ranges::any_of(models_in(options), names_callable); }

/// Unlike a module and an ONNX file, it does its own scaling.
bool is_plain_function(const std::string& source) {
  return names_callable(source) && !source.starts_with("module:");
}

/// Only how an image is resized and cropped.
Json framing_of(Json preprocessing) {
  for (const char* key : {"preset", "divide_by", "mean", "std", "channels", "layout"})
    preprocessing.erase(key);
  return preprocessing;
}

/// A function takes pixels as they are, unless the options say how to scale them and can be for no other
/// model.
LoadedModel load_function(Context& context, ModelFile file, const std::function<Image()>& example,
                          const Json& fallback, const HeadChoice& choose) {
  if (file.anatomy.reads_text)
    return start(context, std::move(file), fallback, "as a function takes them", example, choose);
  auto [stated, origin] = stated_preprocessing(context.options, file.path);
  const Options& options = context.options;
  const std::string order =
      lower_case(stated.contains("preset") ? options[option::channels] : stated.value("channels", ""));
  const bool wants_colour = order == "rgb" || order == "bgr";
  Json given = fallback.is_null() ? Json::object() : framing_of(fallback);
  if (is_plain_function(file.path)) {
    given["layout"] = "nhwc";
    // It may crop for itself, so it is given the whole image.
    if (fallback.is_null() && !stated.contains("resize")) given["crop"] = 0;
    if (!origin.empty() && !std::ranges::all_of(models_in(options), is_plain_function))
      std::tie(stated, origin) = std::pair(framing_of(stated), "");
    if (origin.empty()) given.update({{"preset", plain_pixels}, {"divide_by", 1}});
    if (origin.empty()) origin = "as a function takes them";
  }
  given.update(stated);
  return start(
      context, std::move(file), given, std::move(origin),
      [&] { return wants_colour ? with_channels(example(), 3) : example(); }, choose);
}

}  // namespace

Context::Context(Options given, std::function<void(const std::string&)> teller)
    : options(std::move(given)),
      tunables(options[option::set]),
      machine(options, has_function(options)),
      say(std::move(teller)) {
  tunables.require_known(declared_settings);
}

ModelFile open_model_file(const fs::path& path, const Json& recipe) {
  return names_callable(path) ? ModelFile(path, recipe.contains("tokenizer")) : ModelFile(path);
}

LoadedModel load_model(Context& context, ModelFile file, const std::function<Image()>& example,
                       const Json& fallback, const HeadChoice& choose) {
  if (names_callable(file.path)) return load_function(context, std::move(file), example, fallback, choose);
  auto [given, origin] =
      (file.anatomy.reads_text ? stated_tokenizer : stated_preprocessing)(context.options, file.path);
  if (origin.empty() && !fallback.is_null()) {
    const bool has_scaling = fallback.value("preset", "") != plain_pixels;
    Json whole = has_scaling ? fallback : framing_of(fallback);
    whole.update(given);
    return start(context, std::move(file), whole, has_scaling ? "as recorded" : "", example, choose);
  }
  return start(context, std::move(file), given, std::move(origin), example, choose);
}

LoadedModel load_model_as(Context& context, const fs::path& path, const Json& preprocessing,
                          const HeadChoice& choose) {
  const auto example = [&] {
    return Image(preprocessing.at("size")[0], preprocessing.at("size")[1],
                 preprocessing.at("channels") == "grey" ? 1 : 3);
  };
  return start(context, open_model_file(path, preprocessing), preprocessing, "as the run began", example,
               choose);
}

}  // namespace jostle::model

#include "model/setup/loading.hpp"

#include "model/data/formats.hpp"
#include "model/data/image_file.hpp"

namespace jostle::model {
namespace {

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

/// Where files that belong to the model may lie. Hugging Face keeps ONNX files one folder down.
std::vector<fs::path> folders_of(const fs::path& model) {
  const fs::path folder = fs::absolute(model).parent_path();
  return folder.filename() == "onnx" ? std::vector{folder, folder.parent_path()} : std::vector{folder};
}

/// The preprocessing that was stated, and where its scaling was.
std::pair<Json, std::string> stated_preprocessing(const Json& options, const fs::path& model) {
  Json given = Json::object();
  std::string origin;
  const auto overlay = [&](const Json& more, const std::string& source) {
    if (states_scaling(more)) {
      given.erase("preset");
      origin = source;
    }
    given.update(more);
  };
  const std::string named = options.value("preprocess", "");
  for (const fs::path& folder : folders_of(model)) {
    for (const char* name : {"preprocessing.json", "preprocessor_config.json"}) {
      if (given.empty() && !is_file(named) && is_file(folder / name))
        overlay(read_preprocessing(folder / name), fmt::format("from {}", name));
    }
  }
  if (is_file(named)) {
    overlay(read_preprocessing(named), "from " + fs::path(named).filename().string());
  } else if (!named.empty()) {
    overlay(preset_named(named), fmt::format("the preset {}, as given", named));
  }
  Json flags = Json::object();
  for (std::string key : {"mean", "std", "divide-by", "channels", "layout", "size", "crop"}) {
    const Json value = options.value(key, Json());
    std::ranges::replace(key, '-', '_');
    if (!value.is_null()) flags[key] = value;
  }
  overlay(flags, "as given");
  return {given, origin};
}

LoadedModel start(Workshop& shop, ModelFile file, const Json& given, std::string origin,
                  const std::function<Image()>& example) {
  Preprocessing preprocessing(given, file.anatomy, file.path, example);
  const std::string engine = shop.tunables.choice("engine", {"auto", "interpreter", "onnxruntime"});
  return {std::make_unique<Classifier>(std::move(file), std::move(preprocessing), engine, shop.machine),
          std::move(origin)};
}

ClassList class_list_for(const Json& options, const Dataset& data, const Classifier& classifier) {
  if (options.contains("classes")) return read_class_list(options.at("classes").get<std::string>());
  std::vector<fs::path> folders = folders_of(classifier.path());
  const fs::path path =
      (fs::absolute(options.at("data").get<std::string>()) / "").lexically_normal().parent_path();
  folders.insert(folders.end(), {path, path.parent_path(), fs::path(data.labels.source).parent_path()});
  return find_class_list(data.class_lists, folders, classifier.classes());
}

}  // namespace

Workshop::Workshop(Json given, std::function<void(const std::string&)> teller)
    : options(std::move(given)),
      tunables(options.value("set", std::map<std::string, std::string>())),
      machine(options),
      say(std::move(teller)) {}

LoadedModel load_model(Workshop& shop, ModelFile file, const std::function<Image()>& example,
                       const Json& fallback) {
  auto [given, origin] = stated_preprocessing(shop.options, file.path);
  if (origin.empty() && !fallback.is_null()) {
    Json whole = fallback;
    whole.update(given);
    return start(shop, std::move(file), whole, "as recorded", example);
  }
  return start(shop, std::move(file), given, std::move(origin), example);
}

LoadedModel load_model_as(Workshop& shop, const fs::path& path, const Json& preprocessing) {
  const auto example = [&] {
    return Image(preprocessing.at("size")[0], preprocessing.at("size")[1],
                 preprocessing.at("channels") == "grey" ? 1 : 3);
  };
  return start(shop, ModelFile(path), preprocessing, "as the run began", example);
}

Inputs::Inputs(Workshop& shop, const Json& settled) {
  const Json& options = shop.options;
  const std::string path = options.at("model");
  std::optional<ModelFile> file(path);
  data = open_dataset(
      options.at("data").get<std::string>(),
      {options.value("labels", ""), options.value("label-column", ""), file->anatomy.declared_classes});
  if (!settled.is_null()) file.reset();
  model = file ? load_model(shop, std::move(*file), [this] { return example(); })
               : load_model_as(shop, path, settled);
  const auto offset = shop.tunables.has("label_offset")
                          ? std::optional(shop.tunables.count("label_offset", 0, -1, 1))
                          : std::nullopt;
  ClassList list = class_list_for(options, *data, *model.classifier);
  // A folder of images that is named after a class holds that class.
  if (const std::string name = fs::path(options.at("data").get<std::string>()).filename();
      data->labels.texts().empty() && names_class(list, name)) {
    data->labels = {};
    data->labels.source = options.at("data");
    while (data->labels.size() < data->size()) data->labels.add(name);
  }
  labels = std::make_unique<LabelReader>(data->labels, std::move(list), options.contains("classes"),
                                         model.classifier->classes(), offset);
}

Image Inputs::example() const {
  if (const at::Tensor row = data->read_tensor(0); row.defined() && row.dim() == 2)
    return {1, static_cast<int>(row.numel()), 1};
  for (std::int64_t index = 0;; ++index) {
    try {
      return data->read(index);
    } catch (const CorruptImage& error) {
      if (index + 1 == data->size())
        throw InputError("every image is corrupt, such as {}: {}", data->name_of(index), error.what());
    }
  }
}

}  // namespace jostle::model

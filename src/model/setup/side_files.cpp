#include "model/setup/side_files.hpp"

#include "base/errors.hpp"
#include "model/network/model_file.hpp"
#include "model/network/preprocessing.hpp"
#include "setup/exports.hpp"

namespace jostle::model {
namespace {

fs::path preprocessing_beside(const fs::path& model) {
  for (const fs::path& folder : folders_of(model)) {
    for (const char* name : {"preprocessing.json", "preprocessor_config.json"}) {
      if (is_file(folder / name)) return folder / name;
    }
  }
  for (const fs::path& folder : folders_of(model)) {
    if (is_file(folder / "config.json") && settings_beside(model, "config.json").contains("pretrained_cfg"))
      return folder / "config.json";
  }
  return {};
}

/// Exports without a version lost timm's `squash` and torchvision's `transform_input`.
void require_sound_export(const fs::path& model, const Json& given) {
  const Json record = settings_beside(model, "export.json");
  if (record.contains("version") || !record.contains("torch")) return;
  const std::string source = record.value("source", "");
  const bool lost_transform = !record.value("weights", "").empty() &&
                              (source == "torchvision:googlenet" || source == "torchvision:inception_v3");
  const bool lost_crop = (source.starts_with("timm:") || source.starts_with("hf:")) &&
                         given.value("crop", Json()) == 0 && !given.contains("resize");
  if (lost_transform || lost_crop)
    throw InputError("{}: an earlier release exported it with the wrong pixels; export {} again",
                     model.string(), one_line(source));
}

Json preprocessing_in(const fs::path& file, const fs::path& model) {
  const Json type = settings_beside(model, "config.json").value("model_type", Json());
  return read_preprocessing(file, type.is_string() ? type.get<std::string>() : "");
}

/// What the files beside the model state, and where. A processor that cannot be imitated is an error, unless
/// it `is_overruled`.
std::pair<Json, std::string> own_preprocessing(const fs::path& model, bool is_overruled) {
  // What lies beside a function is for the model inside it.
  if (names_callable(model)) return {Json::object(), ""};
  const fs::path file = preprocessing_beside(model);
  Json stated = Json::object();
  try {
    if (!file.empty()) {
      stated = preprocessing_in(file, model);
    } else if (const Json record = settings_beside(model, "export.json");
               record.value("pixel_error", Json()).is_string()) {
      throw InputError("{}: {}", model_name(model), one_line(record.at("pixel_error").get<std::string>()));
    }
  } catch (const InputError&) {
    if (!is_overruled || file.filename() == "preprocessing.json") throw;
  }
  if (!file.empty()) require_sound_export(model, stated);
  return {stated, "from " + file.filename().string()};
}

}  // namespace

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

std::vector<fs::path> folders_of(const fs::path& model) {
  if (names_callers_object(model.string())) return {};
  const fs::path folder = fs::absolute(model).parent_path();
  return folder.filename() == "onnx" ? std::vector{folder, folder.parent_path()} : std::vector{folder};
}

Json settings_beside(const fs::path& model, const std::string& name) {
  for (const fs::path& folder : folders_of(model)) {
    if (!is_file(folder / name)) continue;
    // Python writes Infinity and NaN, which JSON lacks.
    const std::string text = replaced(decode_text(read_file(folder / name)), "Infinity", "1e300");
    const Json settings = Json::parse(replaced(text, ": NaN", ": null"), nullptr, /*allow_exceptions=*/false,
                                      /*ignore_comments=*/true);
    if (settings.is_object()) return settings;
  }
  return Json::object();
}

std::pair<Json, std::string> stated_preprocessing(const Options& options, const fs::path& model) {
  Json given = Json::object();
  std::string origin;
  const auto overlay = [&](const Json& more, const std::string& source) {
    if (states_scaling(more)) {
      given.erase("preset");
      origin = source;
    }
    // A crop that is stated is for every image, and as torchvision makes it.
    if (more.contains("crop") || more.contains("resize")) {
      given["resize"] = "cover";
      if (given.value("centre", Json("none")) == "none") given["centre"] = "even";
    }
    given.update(more);
  };
  Json flags = Json::object();
  for (const OptionEntry& entry : option::preprocessing_group) {
    if (options.has(entry) && entry.key != option::preprocess.key)
      flags[replaced(entry.key, "-", "_")] = options.json(entry);
  }
  const std::string named = options[option::preprocess];
  if (is_file(named)) {
    overlay(preprocessing_in(named, model), "from " + fs::path(named).filename().string());
  } else {
    std::apply(overlay, own_preprocessing(model, !named.empty() || states_scaling(flags)));
    if (!named.empty()) overlay(preset_named(named), fmt::format("the preset {}, as given", named));
  }
  overlay(flags, "as given");
  return {given, origin};
}

}  // namespace jostle::model

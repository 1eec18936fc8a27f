#include "setup/exports.hpp"

#include <sys/stat.h>

#include <fstream>

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "base/random.hpp"
#include "process/child.hpp"
#include "process/folder_lock.hpp"

namespace jostle {
namespace {

constexpr int export_version = 4;
constexpr const char* probes_name = "probes.npz";
/// What lies beside a local source and goes with it.
constexpr std::array side_files{"preprocessing.json", "preprocessor_config.json",
                                "classes.txt",        "class_names.txt",
                                "labels.txt",         "classes.json"};
constexpr std::array torch_extensions{".pt",          ".pth",  ".pt2", ".ts",  ".jit",
                                      ".torchscript", ".ckpt", ".bin", ".pkl", ".safetensors"};

/// Its size and the time of its last change, or null if it is no file.
Json stamp_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

bool is_folder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

/// The file or folder of a local source.
fs::path path_of(const std::string& source) {
  return names_function(source) ? source.substr(0, source.rfind(':')) : source;
}

fs::path home_of(const std::string& source) {
  return is_folder(source) ? fs::path(source) : path_of(source).parent_path();
}

std::vector<fs::path> files_in(const fs::path& folder,
                               const std::function<bool(const std::string&)>& has_extension) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_regular_file(error) && has_extension(lower_case(entry.path().extension().string())))
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

/// The files whose change is known beforehand to outdate the export. It records any others that it reads.
std::vector<fs::path> inputs_of(const Export& request) {
  std::vector<fs::path> files;
  if (!names_hub_model(request.source)) {
    // A function may read weights in native code, where no record is made of it.
    files = files_in(home_of(request.source), [&](const std::string& extension) {
      return is_folder(request.source) || (names_function(request.source) &&
                                           (extension == ".py" || contains(torch_extensions, extension)));
    });
    files.push_back(path_of(request.source));
    for (const char* name : side_files) files.push_back(home_of(request.source) / name);
    files.push_back(home_of(request.source) / "config.json");
  }
  files.insert(files.end(), {request.weights, request.tokenizer});
  return files;
}

Json json_of(const Export& request) {
  return {{"source", request.source}, {"weights", request.weights},     {"tokenizer", request.tokenizer},
          {"size", request.size},     {"embedding", request.embedding}, {"adain", request.adain}};
}

fs::path folder_of(const Export& request) {
  Json key{export_version, json_of(request)};
  for (const fs::path& file : inputs_of(request)) key.push_back(stamp_of(file));
  std::string slug = fs::path(request.source).filename().string().substr(0, 60);
  std::ranges::replace_if(slug, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return fs::absolute(cache_folder()) / "exports" /
         fmt::format("{}-{:016x}", slug, stable_hash(to_text(key)));
}

Json outcome_in(const fs::path& folder) {
  if (stamp_of(folder / "export.json").is_null()) return {};
  const Json outcome = Json::parse(read_file(folder / "export.json"), nullptr, /*allow_exceptions=*/false);
  return outcome.is_object() ? outcome : Json();
}

void require_inputs(const Export& request) {
  const auto require = [](const std::string& option, const fs::path& path) {
    if (std::error_code error; !fs::exists(path, error))
      throw InputError("{}{}: No such file or directory", option, path.string());
  };
  if (!names_hub_model(request.source)) require("", path_of(request.source));
  if (!request.weights.empty() && request.weights != "random") require("--weights ", request.weights);
  if (!request.tokenizer.empty()) require("--tokenizer ", request.tokenizer);
}

}  // namespace

bool names_hub_model(std::string_view source) {
  return source.starts_with("hf:") || source.starts_with("timm:") || source.starts_with("torchvision:");
}

bool names_function(const std::string& source) {
  return source.find(".py:", source.rfind('/') + 1) != std::string::npos;
}

bool names_callers_object(std::string_view source) {
  return source.starts_with("python:") || source.starts_with("module:");
}

bool takes_batch(const std::string& source, const std::string& python) {
  require_inputs({.source = source});
  std::vector<std::string> command = python_command(python.empty() ? bundled_python() : python, "signatures");
  command.push_back(source);
  const std::string answer = last_line(run_program(command));
  if (answer == "absent") throw InputError("{}: the file has no such function or class", source);
  // One that only the converter's Python can load may build a module.
  return answer == "True" || (answer == "unloadable" && !python.empty());
}

std::optional<fs::path> as_onnx(const std::string& source) {
  if (names_hub_model(source) || names_function(source)) return std::nullopt;
  const fs::path path = source;
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".py")
    throw InputError("{0}: name the function that returns the model, as in {0}:build", source);
  const bool is_saved_model = is_folder(path) && !stamp_of(path / "saved_model.pb").is_null();
  if (is_saved_model || contains(std::array{".keras", ".h5", ".hdf5", ".tflite"}, extension)) {
    throw InputError(
        "{}: Jostle runs such a model through a Python function that you write. In model.py, load it, and "
        "define "
        "`def predict(images): return {}`, which gets uint8 [images, height, width, channels] or a list of "
        "texts. "
        "Then name model.py:predict, with --size and with --python for the Python that has {}",
        source, extension == ".tflite" ? "scores" : "model.predict(images / 255, verbose=0)",
        extension == ".tflite" ? "LiteRT" : "Keras");
  }
  if (!is_folder(path)) {
    std::string start(4, '\0');
    if (!stamp_of(path).is_null()) std::ifstream(path).read(start.data(), std::ssize(start));
    return extension != ".onnx" && (contains(torch_extensions, extension) || start == "PK\3\4")
               ? std::nullopt
               : std::optional(path);
  }
  const auto is_onnx = [](const std::string& each) { return each == ".onnx"; };
  // An old export may lie beside weights that have been trained further.
  if (!stamp_of(path / "config.json").is_null() && !files_in(path, [](const std::string& each) {
                                                      return each == ".safetensors" || each == ".bin";
                                                    }).empty())
    return std::nullopt;
  for (const fs::path& folder : {path, path / "onnx"}) {
    const std::vector<fs::path> files = files_in(folder, is_onnx);
    if (files.size() == 1 || contains(files, folder / "model.onnx"))
      return files.size() == 1 ? files.front() : folder / "model.onnx";
    if (!files.empty()) throw InputError("{}: it holds several ONNX files; name one", folder.string());
  }
  if (stamp_of(path / "config.json").is_null())
    throw InputError("{}: the folder holds no ONNX file, and no config.json of Hugging Face", source);
  return std::nullopt;
}

std::optional<fs::path> find_export(const Export& request) {
  const fs::path folder = folder_of(request);
  const Json outcome = outcome_in(folder);
  if (outcome.is_null() || stamp_of(folder / "model.onnx").is_null()) return std::nullopt;
  for (const Json read = outcome.value("read", Json::object()); const auto& [file, stamp] : read.items()) {
    if (stamp_of(file) != stamp) return std::nullopt;
  }
  return folder / "model.onnx";
}

fs::path export_model(const Export& request, const Say& say, const PixelCheck& check, bool again) {
  require_inputs(request);
  const fs::path folder = folder_of(request);
  create_output_folder(folder.parent_path());
  LockFile lock;
  lock.take(fs::path(folder).concat(".lock"), /*waits=*/true);
  if (const std::optional<fs::path> found = again ? std::nullopt : find_export(request)) return *found;
  std::vector<std::string> command = python_command(install_environment("export", say), "export.main");
  say(fmt::format("Converting {} to ONNX (once)", request.source));
  const fs::path draft = fs::path(folder).concat(".draft");
  fs::remove_all(draft);
  create_output_folder(draft);
  Json argument = json_of(request);
  argument.update({{"folder", draft}, {"trust", request.trust}});
  command.push_back(to_text(argument));
  try {
    run_program(command);
    Json outcome = outcome_in(draft);
    if (outcome.is_null()) throw InputError("{}: it ended Python before it was converted", request.source);
    if (outcome.contains("error")) throw InputError("{}", one_line(outcome.at("error").get<std::string>()));
    // The user's own preprocessing.json stands in for the source's processor.
    bool checks_pixels = !stamp_of(draft / probes_name).is_null();
    for (const std::string_view name : side_files) {
      const fs::path file = home_of(request.source) / name;
      // The export's has the processor's defaults too.
      const bool is_better = name == "preprocessor_config.json" && !stamp_of(draft / name).is_null();
      if (names_hub_model(request.source) || stamp_of(file).is_null() || is_better) continue;
      write_file(draft / name, read_file(file));
      checks_pixels &= name != "preprocessing.json";
    }
    outcome["version"] = export_version;
    write_file(draft / "export.json", to_text(outcome, 1));
    try {
      if (checks_pixels) check(draft / "model.onnx", draft / probes_name);
    } catch (const InputError& error) {
      // The network is sound, and serves whoever states its preprocessing.
      outcome["pixel_error"] = replaced(error.what(), (draft / "").string(), "");
      for (const char* name : {"preprocessing.json", "preprocessor_config.json"}) fs::remove(draft / name);
      checks_pixels = false;
    }
    outcome["pixels_checked"] = checks_pixels;
    write_file(draft / "export.json", to_text(outcome, 1));
    fs::remove(draft / probes_name);
    say(fmt::format("The export's scores are within {:.1g} of PyTorch's, relative to the largest score{}.",
                    outcome.at("difference").get<double>(),
                    checks_pixels ? ", and Jostle's pixels are those of its own processor" : ""));
  } catch (...) {
    std::error_code error;
    fs::remove_all(draft, error);
    throw;
  }
  fs::remove_all(folder);
  fs::rename(draft, folder);
  return folder / "model.onnx";
}

}  // namespace jostle


#include "cli/options.hpp"
#include "model/front/front.hpp"
#include "model/front/options.hpp"
#include "model/front/sources.hpp"

namespace jostle {
namespace {

OptionList export_group;

const Option<std::string> stated_preprocessing(
    &export_group, "--preprocess FILE",
    "A preprocessing.json for that copy, in place of the model's own processor", plain_own_rules);
const Option<bool> wants_embedding(&export_group, "--embedding",
                                   "Export a text model's sentence embedding in place of its scores",
                                   plain_own_rules);
const Option<bool> converts_again(&export_group, "--force", "Convert it again, as after a change on the hub",
                                  plain_own_rules);

ExitStatus run_export(const Options& given) {
  Export request = export_request(given);
  request.embedding = given[wants_embedding];
  if (names_function(request.source) && takes_batch(request.source))
    throw InputError("{}: it takes a batch, so it is a model as it is, and needs no export", request.source);
  if (const std::optional<fs::path> file = as_onnx(request.source)) {
    std::error_code error;
    throw InputError("{}: {}", file->string(),
                     fs::exists(*file, error) ? "not a PyTorch model; an ONNX file needs no export"
                                              : "No such file or directory");
  }
  const auto out = given.find(option::out);
  if (out) require_unused_folder(*out);
  const auto preprocessing = given.find(stated_preprocessing);
  if (preprocessing && !out) throw InputError("--preprocess is for the copy that --out makes");
  const std::string stated = preprocessing ? read_file(*preprocessing) : "";
  fs::path model = exported(request, given[converts_again]);
  Json outcome = Json::parse(read_file(model.parent_path() / "export.json"));
  if (outcome.contains("pixel_error") && !preprocessing)
    throw InputError("{}: {}", request.source, outcome.at("pixel_error").get<std::string>());
  if (out) {
    create_output_folder(*out);
    fs::copy(model.parent_path(), *out);
    model = fs::path(*out) / model.filename();
  }
  if (preprocessing) {
    outcome["pixels_checked"] = false;
    write_file(model.parent_path() / "preprocessing.json", stated);
    write_file(model.parent_path() / "export.json", to_text(outcome, 1));
  }
  if (given[option::json]) {
    outcome.erase("read");
    outcome["model"] = fs::absolute(model);
    fmt::print("{}\n", to_text(outcome));
  } else {
    fmt::print("{}\n", printable(model.string()));
  }
  return ExitStatus::done;
}

}  // namespace

Command export_command() {
  return {"export",
          "Convert a PyTorch or Hugging Face model to ONNX, check the result, and print its path",
          {required(option::model.as("hf:NAME, timm:NAME, torchvision:NAME, a Hugging Face folder, a .pt2 or "
                                     "TorchScript file, or FILE.py:FUNCTION")),
           option::out.as(
               "Copy it here, with its labels, preprocessing and tokenizer (default: leave it in the cache)"),
           export_group, option::json.as("Print one JSON object"), option::size, option::source_group},
          "Examples:\n  jostle export hf:microsoft/resnet-50 --out resnet-50\n  jostle export net.py:build "
          "--weights best.pth",
          run_export};
}

}  // namespace jostle

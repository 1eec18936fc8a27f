#include "cli/commands.hpp"
#include "cli/model_sources.hpp"

namespace jostle {
namespace {

ExitStatus run_export(const CLI::App& app) {
  Export request = export_request(app, "MODEL", text_of(app, "MODEL").value_or(""));
  request.embedding = flag_of(app, "--embedding");
  if (const std::optional<fs::path> file = as_onnx(request.source)) {
    std::error_code error;
    throw InputError("{}: {}", file->string(),
                     fs::exists(*file, error) ? "not a PyTorch model; an ONNX file needs no export"
                                              : "No such file or directory");
  }
  const auto out = text_of(app, "--out");
  if (out) require_unused_folder(*out);
  const auto preprocessing = text_of(app, "--preprocess");
  if (preprocessing && !out) throw InputError("--preprocess is for the copy that --out makes");
  const std::string stated = preprocessing ? read_file(*preprocessing) : "";
  fs::path model = exported(request, flag_of(app, "--force"));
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
  if (flag_of(app, "--json")) {
    outcome.erase("read");
    outcome["model"] = fs::absolute(model);
    fmt::print("{}\n", to_text(outcome));
  } else {
    fmt::print("{}\n", printable(model.string()));
  }
  return ExitStatus::done;
}

}  // namespace

Command add_export(CLI::App& parent) {
  CLI::App* app = parent.add_subcommand(
      "export", "Convert a PyTorch or Hugging Face model to ONNX, check the result, and print its path");
  add_text(*app, "MODEL", "SOURCE",
           "hf:NAME, timm:NAME, torchvision:NAME, a Hugging Face folder, a .pt2 or TorchScript file, or "
           "FILE.py:FUNCTION")
      ->required();
  add_text(*app, "--out", "DIR",
           "Copy it here, with its labels, preprocessing and tokenizer (default: leave it in the cache)");
  add_text(*app, "--preprocess", "FILE",
           "A preprocessing.json for that copy, in place of the model's own processor");
  add_repeatable(*app, "--size", "HxW", "The input's size, where the model leaves it open");
  app->add_flag("--embedding", "Export a text model's sentence embedding in place of its scores");
  app->add_flag("--force", "Convert it again, as after a change on the hub");
  app->add_flag("--json", "Print one JSON object");
  add_source_options(*app);
  app->footer(
      "Examples:\n  jostle export hf:microsoft/resnet-50 --out resnet-50\n  jostle export net.py:build "
      "--weights best.pth");
  return {app, [app] { return run_export(*app); }};
}

}  // namespace jostle

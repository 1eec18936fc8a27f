#include "cli/model_options.hpp"

#include "base/errors.hpp"
#include "base/files.hpp"

namespace jostle {
namespace {

std::string absolute_path(const std::string& option, const std::string& path) {
  if (path.empty()) throw InputError("{} is empty", option);
  const fs::path whole = fs::absolute(path);
  // Through a link, ".." leads elsewhere than it seems to.
  std::error_code error;
  const bool is_plain = fs::equivalent(whole, whole.lexically_normal(), error);
  std::string text = is_plain ? whole.lexically_normal() : whole;
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

}  // namespace

void add_data_options(CLI::App& app, const std::string& criterion_help) {
  add_text(app, "MODEL", "FILE", "An ONNX image classifier");
  for (CLI::Option* option :
       {add_text(
            app, "--data", "PATH",
            "Images: a folder, with a folder for each class or a table of labels; IDX, CIFAR, .npy or .npz"),
        add_text(app, "--labels", "FILE", "The labels, if they are not found beside the images"),
        add_text(app, "--label-column", "NAME", "The column of that table, by heading or by number from 1"),
        add_text(app, "--classes", "FILE", "The names of the model's classes in order, one on each line"),
        add_text(app, "--profile", "PATH", "Training data, for the criteria that compare with it")})
    option->group("Data");
  add_repeatable(app, "--criterion", "NAME", criterion_help);
  add_text(app, "--device", "NAME", "cpu (default), cuda or cuda:N");
  add_preprocessing_options(app);
}

void add_preprocessing_options(CLI::App& app) {
  for (CLI::Option* option :
       {add_text(app, "--preprocess", "NAME",
                 "unit, imagenet, symmetric, raw, caffe, cifar, mnist, or a JSON file (default: a file "
                 "beside the model, or the best fit)"),
        add_repeatable(app, "--mean", "LIST", "Subtracted from each channel, after dividing"),
        add_repeatable(app, "--std", "LIST", "Then each channel is divided by this"),
        add_text(app, "--divide-by", "N", "Pixels from 0 to 255 are first divided by this (default: 255)"),
        add_text(app, "--channels", "ORDER", "RGB (default) or BGR"),
        add_text(app, "--layout", "NAME", "NCHW or NHWC, where the model's shape leaves it open"),
        add_repeatable(app, "--size", "HxW", "The input's size, where the model leaves it open"),
        add_text(app, "--crop", "PART",
                 "The part of the shorter side that is kept, or 0 to stretch (default: 0.875 from 128 pixels "
                 "up, else 1)")})
    option->group("Preprocessing");
}

void add_search_options(CLI::App& app, const std::string& method_help) {
  add_repeatable(app, "--method", "NAME", method_help);
  add_repeatable(app, "--against", "FILE", "Another model; look for inputs on which they disagree");
  add_text(app, "--extractor", "FILE",
           "An ONNX classifier whose features judge naturalness (default: MODEL)");
}

Json model_options(const CLI::App& app) {
  Json options = job_options(app);
  options["fuzzer"] = "model";
  if (const auto model = text_of(app, "MODEL")) options["model"] = absolute_path("MODEL", *model);
  for (const std::string name :
       {"model", "data", "labels", "classes", "profile", "extractor", "activations"}) {
    if (const auto path = text_of(app, "--" + name)) options[name] = absolute_path("--" + name, *path);
  }
  for (const std::string& path : list_of(app, "--against"))
    options["against"].push_back(absolute_path("--against", path));
  for (const std::string name : {"label-column", "device", "divide-by", "channels", "layout", "crop"}) {
    if (const auto text = text_of(app, "--" + name)) options[name] = *text;
  }
  for (const std::string name : {"mean", "std", "size"}) {
    if (const auto parts = list_of(app, "--" + name); !parts.empty()) options[name] = parts;
  }
  if (const auto name = text_of(app, "--preprocess")) {
    std::error_code error;
    options["preprocess"] = fs::is_regular_file(*name, error) ? absolute_path("--preprocess", *name) : *name;
  }
  for (const std::string name : {"method", "criterion"}) {
    const std::vector<std::string> names = names_of(app, "--" + name);
    if (app.get_name() == "compare" || names.empty()) continue;
    if (names.size() > 1) throw InputError("--{}: name one at a time, or use `jostle compare`", name);
    options[name] = names.front();
  }
  return options;
}

}  // namespace jostle

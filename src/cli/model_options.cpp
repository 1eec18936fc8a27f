#include "cli/model_options.hpp"

#include "base/errors.hpp"
#include "cli/model_sources.hpp"

namespace jostle {

void add_dataset_options(CLI::App& app) {
  for (CLI::Option* option :
       {add_text(app, "--data", "PATH",
                 "Images: a folder, with a folder for each class or a table of labels; IDX, CIFAR, .npy or "
                 ".npz. Texts: CSV, TSV, JSON Lines, a text on each line, or a folder for each class"),
        add_text(app, "--labels", "FILE", "The labels, if they are not found beside the images"),
        add_text(app, "--label-column", "NAME",
                 "The labels' column in a table, by heading or by number from 1, or `none`"),
        add_text(app, "--text-column", "NAME", "The same for the texts"),
        add_text(app, "--classes", "FILE", "The names of the model's classes in order, one on each line")})
    option->group("Data");
}

void add_data_options(CLI::App& app, const std::string& criterion_help) {
  add_text(app, "MODEL", "SOURCE",
           "A classifier of images or texts: an ONNX file, or anything that `jostle export` takes");
  add_source_options(app);
  add_dataset_options(app);
  add_text(app, "--profile", "PATH", "Training data, for the criteria that compare with it")->group("Data");
  add_repeatable(app, "--criterion", "NAME", criterion_help);
  add_device_option(app);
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
  add_repeatable(app, "--against", "MODEL", "Another model; look for inputs on which they disagree");
  add_text(app, "--extractor", "MODEL",
           "A classifier whose features judge naturalness (default: the one under test)");
  add_text(app, "--synonyms", "PATH",
           "For texts: a table with a word and its synonyms in each row, or WordNet's folder");
  add_text(app, "--phrases", "FILE",
           "For lg: a table of layer, channel and phrase (default: the built-in describer)");
  add_text(app, "--embedder", "MODEL",
           "For lg: a sentence embedder (default: CLIP if it can be had, else MiniLM)");
  add_text(app, "--style", "DIR",
           "Also mutate by style transfer, with the encoder, decoder and paintings in this folder");
}

Json model_options(const CLI::App& app) {
  Json options = job_options(app);
  options["fuzzer"] = "model";
  for (const std::string name :
       {"data", "labels", "classes", "profile", "activations", "tokenizer", "synonyms", "phrases"}) {
    if (const auto path = text_of(app, "--" + name)) options[name] = absolute_path("--" + name, *path);
  }
  for (const std::string name :
       {"label-column", "text-column", "device", "divide-by", "channels", "layout", "crop"}) {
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
  // A mistyped path must not show only after a download.
  if (std::error_code error; options.contains("data") &&
                             !fs::exists(options.at("data").get<std::string>(), error) &&
                             names_hub_model(text_of(app, "MODEL").value_or("")))
    throw InputError("{}: No such file or directory", options.at("data").get<std::string>());
  resolve_models(app, options);
  return options;
}

}  // namespace jostle

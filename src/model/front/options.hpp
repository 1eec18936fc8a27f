#pragma once

#include "protocol/common_options.hpp"

namespace jostle {

/// A hub's name, or else as `as_path`.
Json as_source(const Given& given);
Json as_sources(const Given& given);
/// The absolute path of a file, or else the name of a preset.
Json as_preprocessing(const Given& given);
/// The first three are in the order of `Head`, and the last goes with any of them.
inline const Names task_names{"classification", "multi-label", "regression", "pairs"};
Json as_tasks(const Given& given);
Json as_tolerances(const Given& given);
Json as_split(const Given& given);

/// For a model that may have to be downloaded or converted.
std::string power_of_source(const std::string& source, const Circumstances& circumstances);
std::string power_of_weights(const std::string& source, const Circumstances& circumstances);
std::string power_of_style(const std::string& folder, const Circumstances& circumstances);
std::string power_of_criterion(const std::string& list, const Circumstances& circumstances);

/// The coverage criteria, and with them all that can guide `mutate`.
Names coverage_criteria();
Names guides();

namespace option {

inline const OptionRules data_file{.read = as_path, .trust = harmless, .files = FileUse::data};
inline const OptionRules model_source{.read = as_source, .trust = power_of_source, .files = FileUse::data};

/// Once `resolve_models` has run, this and the other models are ONNX files or functions.
inline const Option<std::string> model(
    "MODEL SOURCE",
    "A model of images or texts: an ONNX file, FILE.py:FUNCTION, or anything that `jostle export` takes",
    {.read = as_source, .trust = power_of_source, .files = FileUse::main_data});

/// How MODEL is converted.
inline OptionList source_group{"Model"};

inline const Option<std::string> weights(
    &source_group, "--weights FILE", "A state_dict or safetensors file for the model, or `random`",
    {.read =
         [](const Given& given) { return given.words.back() == "random" ? as_text(given) : as_path(given); },
     .trust = power_of_weights,
     .scope = Scope::command});
inline const Option<std::string> tokenizer(&source_group, "--tokenizer PATH",
                                           "A text model's tokenizer.json, if it is not beside the model",
                                           data_file);
inline const Option<bool> trust_code(
    &source_group, "--trust-code",
    "Let TorchScript, a .pt2 file, pickled objects and a hub's own code run while a model is converted",
    {.trust = lifts_protection, .scope = Scope::command});

inline OptionList task_group{"Model"};
inline const Option<Names> task(
    &task_group, "--task NAME", "What the model does, if its files do not say: {}",
    {.choices = among(task_names), .repeats = true, .read = as_tasks, .trust = harmless});
inline const Option<std::vector<double>> tolerance(
    &task_group, "--tolerance LIST",
    "How far a regression may be off (default: half the labels' standard deviation)",
    {.repeats = true, .read = as_tolerances, .trust = harmless});

inline OptionList data_group{"Data"};

inline const Option<std::string> data(
    &data_group, "--data PATH",
    "Images: a folder, with a folder for each class or a table of labels; IDX, CIFAR, .npy or .npz. Texts: "
    "CSV, TSV, JSON Lines, Parquet, a text on each line, or a folder for each class",
    {.read = as_path, .trust = harmless, .files = FileUse::main_data});
inline const Option<std::string> labels(&data_group, "--labels FILE",
                                        "The labels, if they are not found beside the images", data_file);
inline const Option<std::string> label_column(
    &data_group, "--label-column NAME",
    "The labels' column in a table, by heading or by number from 1; several, as in a,b; or `none`",
    plain_rules);
inline const Option<std::string> text_column(&data_group, "--text-column NAME",
                                             "The texts' column in the same way, or the two of a pair",
                                             plain_rules);
inline const Option<std::string> split(
    &data_group, "--split NAME", "The part to take of data that has parts: {} (default: test)",
    {.choices = among({"test", "train"}), .read = as_split, .trust = harmless});
inline const Option<std::string> classes(&data_group, "--classes FILE",
                                         "The names of the model's classes in order, one on each line",
                                         data_file);

inline OptionList preprocessing_group{"Preprocessing"};

inline const Option<std::string> preprocess(&preprocessing_group, "--preprocess NAME",
                                            "unit, imagenet, symmetric, raw, caffe, cifar, mnist, or a JSON "
                                            "file (default: a file beside the model, or the best fit)",
                                            {.read = as_preprocessing,
                                             .trust = harmless,
                                             .files = FileUse::data});
// Each of the others is the field of that file that has its name.
inline const Option<Names> mean(&preprocessing_group, "--mean LIST",
                                "Subtracted from each channel, after dividing", plain_list_rules);
inline const Option<Names> deviation(&preprocessing_group, "--std LIST",
                                     "Then each channel is divided by this", plain_list_rules);
inline const Option<std::string> divide_by(&preprocessing_group, "--divide-by N",
                                           "Pixels from 0 to 255 are first divided by this (default: 255)",
                                           plain_rules);
inline const Option<std::string> channels(&preprocessing_group, "--channels ORDER", "RGB (default) or BGR",
                                          plain_rules);
inline const Option<std::string> layout(&preprocessing_group, "--layout NAME",
                                        "NCHW or NHWC, where the model's shape leaves it open", plain_rules);
inline const Option<Names> size(&preprocessing_group, "--size HxW",
                                "The input's size, where the model leaves it open", plain_list_rules);
inline const Option<std::string> crop(
    &preprocessing_group, "--crop PART",
    "The part of the shorter side that is kept, or 0 to stretch (default: 0.875 from 128 pixels up, else 1)",
    plain_rules);

inline OptionList search_group;

// The defaults are those that did best in bench/guidance.py.
inline const Option<std::string> method(
    &search_group, "--method NAME", "How to search (pgd is a control): {}",
    {.fallback = "mutate",
     .choices = among({"mutate", "dlfuzz", "deepxplore", "tensorfuzz", "embedding", "pgd"}),
     .repeats = true,
     .read = as_one_name,
     .trust = harmless});
inline const Option<std::string> criterion(&search_group, "--criterion NAME", "What guides mutate: {}",
                                           {.fallback = "adaptive",
                                            .choices = guides,
                                            .repeats = true,
                                            .read = as_one_name,
                                            .trust = power_of_criterion});
inline const Option<std::string> profile(&search_group, "--profile PATH",
                                         "Training data, for the criteria that compare with it", data_file);
inline const Option<Names> against(
    &search_group, "--against MODEL", "Another model; look for inputs on which they disagree",
    {.repeats = true, .read = as_sources, .trust = power_of_source, .files = FileUse::data});
inline const Option<std::string> extractor(
    &search_group, "--extractor MODEL",
    "A classifier whose features judge naturalness (default: the one under test)", model_source);
inline const Option<std::string> synonyms(
    &search_group, "--synonyms PATH",
    "For texts: a table with a word and its synonyms in each row, or WordNet's folder", data_file);
inline const Option<std::string> phrases(
    &search_group, "--phrases FILE",
    "For lg: a table of layer, channel and phrase (default: the built-in describer)", data_file);
inline const Option<std::string> embedder(
    &search_group, "--embedder MODEL",
    "For lg: a sentence embedder (default: CLIP if it can be had, else MiniLM)", model_source);
/// Its folder, and after `resolve_models` a `Style`.
inline const Option<Json> style(
    &search_group, "--style DIR",
    "Also mutate by style transfer, with the encoder, decoder and paintings in this folder",
    {.read = as_path, .trust = power_of_style, .files = FileUse::data});

inline const Option<std::string> save_mutants(
    "--save-mutants DIR", "Also write the findings' mutants as a labelled data set",
    {.trust = names_output, .files = FileUse::output, .scope = Scope::remembered});

// Those of `score`.
inline const Option<std::string> baseline_model(
    "--baseline OLD", "The model to compare with, such as the last release",
    {.read = as_source, .trust = power_of_source, .scope = Scope::job, .key = "baseline-model"});
inline const Option<std::string> by(
    "--by COLUMN", "Also give the figures for each value of this column of the labels' table",
    {.read = as_text, .trust = harmless, .scope = Scope::job});

// Those of `coverage neurons`.
inline const Option<std::string> activations(
    "--activations FILE",
    "An .npz of layer0, layer1, ... and class, in place of MODEL; --profile is then one too", data_file);
inline const Option<std::string> measured_criterion("--criterion NAME", "{}",
                                                    {.fallback = "nc",
                                                     .choices = coverage_criteria,
                                                     .repeats = true,
                                                     .read = as_one_name,
                                                     .trust = harmless,
                                                     .scope = Scope::job,
                                                     .key = "measured"});
inline const Option<std::int64_t> batch(
    "--batch N", "Inputs that are committed together",
    {.fallback = 10, .read = as_count(1, 1 << 24), .trust = harmless, .scope = Scope::job});

}  // namespace option

struct Style {
  std::string encoder;
  std::string decoder;
  /// A folder.
  std::string paintings;
  JOSTLE_MESSAGE(Style, encoder, decoder, paintings)
};

}  // namespace jostle

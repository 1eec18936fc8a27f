#include "model/setup/unused_options.hpp"

#include "campaign/defaults.hpp"

namespace jostle::model {
namespace {

/// --size and --layout choose only where the model leaves the choice open.
void refuse_other_shape(const Json& options, const Classifier& model) {
  const Preprocessing& input = model.preprocessing;
  const Names sides = split(to_text(options.value("size", Json::array())), "[](),;xX \"");
  const bool has_size = sides.empty() || (parse_number(sides.front()) == input.height &&
                                          parse_number(sides.back()) == input.width);
  const std::string layout = input.channels_last ? "nhwc" : "nchw";
  if (!has_size || lower_case(one_line(options.value("layout", layout))) != layout)
    throw InputError("--{}: the input of {} is fixed as {}", has_size ? "layout" : "size", model.name(),
                     input.describe());
}

}  // namespace

void refuse_unused_keys(const Workshop& shop) {
  for (const std::string& key : shop.tunables.unread()) {
    // A limit holds even where nothing comes near it.
    if (key != "criterion_mb")
      throw InputError("--set {} has no effect with this model, method and criterion; leave it out", key);
  }
}

void refuse_unused_options(const Workshop& shop, const Inputs& inputs) {
  const Json& options = shop.options;
  const auto require = [&](bool holds, std::initializer_list<const char*> names, std::string_view use) {
    for (const char* name : names) {
      if (!holds && options.contains(name))
        throw InputError("--{} has no effect here, since it is for {}", name, use);
    }
  };
  const Classifier& model = *inputs.model.classifier;
  const std::string method = options.value("method", default_model_method);
  const bool has_images = model.noun() == "image";
  require(
      has_images,
      {"preprocess", "mean", "std", "divide-by", "channels", "layout", "size", "crop", "style", "extractor"},
      "images");
  require(!has_images, {"text-column", "tokenizer", "synonyms"}, "texts");
  require(method == "mutate", {"criterion", "style", "synonyms"}, "--method mutate");
  require(options.value("criterion", "") == "lg", {"phrases", "embedder"}, "--criterion lg");
  const bool is_cifars =
      contains(std::array{"coarse", "fine"}, lower_case(options.value("label-column", "")));
  require(is_cifars || !inputs.data->labels.columns.empty(), {"label-column"}, "a table of labels");
  if (has_images && !options.contains("against")) refuse_other_shape(options, model);
}

}  // namespace jostle::model

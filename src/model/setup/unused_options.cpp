#include "model/setup/unused_options.hpp"

#include "model/front/options.hpp"

namespace jostle::model {
namespace {

/// --size and --layout choose only where the model leaves the choice open.
void refuse_other_shape(const Options& options, const Network& model) {
  const Preprocessing& input = model.preprocessing;
  const Names sides = split(to_text(Json(options[option::size])), "[](),;xX \"");
  const bool has_size = sides.empty() || (parse_number(sides.front()) == input.height &&
                                          parse_number(sides.back()) == input.width);
  const std::string layout = input.channels_last ? "nhwc" : "nchw";
  if (!has_size || lower_case(one_line(options.find(option::layout).value_or(layout))) != layout)
    throw InputError("--{}: the input of {} is fixed as {}", has_size ? "layout" : "size", model.name(),
                     input.describe());
}

}  // namespace

void refuse_unused_keys(const Context& context) {
  for (const auto& [key, value] : context.tunables.unread()) {
    // A limit holds even where nothing comes near it.
    if (lower_case(key) != criterion_mb.key)
      throw InputError("--set {} has no effect with this model, method and criterion; leave it out", key);
  }
}

void refuse_unused_options(const Context& context, const Inputs& inputs) {
  const Options& options = context.options;
  const auto require = [&](bool holds, const OptionList& entries, std::string_view use) {
    for (const OptionEntry& entry : entries) {
      if (!holds && options.has(entry))
        throw InputError("{} has no effect here, since it is for {}", entry.name, use);
    }
  };
  const Network& model = *inputs.model.network;
  const std::string method = options[option::method];
  const bool has_images = model.noun() == "image";
  require(has_images, {option::preprocessing_group, option::style, option::extractor}, "images");
  require(!has_images, {option::text_column, option::tokenizer, option::synonyms}, "texts");
  require(method == "mutate", {option::criterion, option::style, option::synonyms}, "--method mutate");
  require(options[option::criterion] == "lg", {option::phrases, option::embedder}, "--criterion lg");
  const bool is_cifars = contains(std::array{"coarse", "fine"}, lower_case(options[option::label_column]));
  require(is_cifars || !inputs.data->labels.columns.empty(), option::label_column, "a table of labels");
  if (has_images && !options.has(option::against) && !options.has(option::baseline_model))
    refuse_other_shape(options, model);
}

}  // namespace jostle::model

#include "model/setup/inputs.hpp"

#include "model/data/formats.hpp"
#include "model/data/image_file.hpp"
#include "model/data/label_columns.hpp"
#include "model/setup/heads.hpp"
#include "model/setup/side_files.hpp"
#include "model/tasks/pairs.hpp"
#include "setup/exports.hpp"

namespace jostle::model {
namespace {

const Setting label_offset{"label_offset", "", "the column of class 0; 1 if the model has a background class",
                           -1, 1};

DataOptions data_options(const Options& options, const Anatomy& anatomy) {
  return {.labels = options[option::labels],
          .label_column = options[option::label_column],
          .classes = anatomy.declared_classes,
          .part = options[option::split] == "train" ? Part::training : Part::test,
          .has_texts = anatomy.reads_text,
          .text_column = options[option::text_column],
          .has_vectors = options[option::method] == "embedding",
          .group_column = options[option::by]};
}

/// One score may be a class's or a quantity, and without labels nothing else tells.
void require_known_score(const Options& options, const Network& network, const Dataset& data,
                         const ClassList& list) {
  const Engine& engine = network.engine();
  // transformers names a regression's one score in the same place as a class.
  const Json config = settings_beside(network.path(), "config.json");
  const Json named = config.value("id2label", Json::object());
  const bool may_be_quantity =
      list.empty() || (!options.has(option::classes) && named.size() == 1 && !named.contains("1"));
  const bool is_stated = config.value("problem_type", Json()).is_string() || is_cross_encoder(config) ||
                         contains(options[option::task], task_name(Head::classes));
  if (engine.head == Head::classes && engine.scores == 1 && !engine.gives_probabilities() &&
      may_be_quantity && data.labels.texts().empty() && !is_stated) {
    throw InputError(
        "{}: nothing shows what its one score is; name its class with --classes, or give --task regression",
        network.name());
  }
}

/// An export that lost the input would give answers that are not the model's.
void require_segments(const Network& network) {
  const Json kinds = settings_beside(network.path(), "config.json").value("type_vocab_size", Json());
  const bool has_port = contains(map_to_vector(network.anatomy().ports, &Port::role), Role::segments);
  if (kinds.is_number() && kinds > 1 && !has_port)
    throw InputError("{}: it has no token_type_ids to tell the sides of a pair by; export it again",
                     network.name());
}

ClassList class_list_for(const Options& options, const Dataset& data, const Network& network) {
  if (options.has(option::classes)) return read_class_list(options[option::classes]);
  std::vector<fs::path> folders = folders_of(network.path());
  const fs::path path = (fs::absolute(options[option::data]) / "").lexically_normal().parent_path();
  folders.insert(folders.end(), {path, path.parent_path(), fs::path(data.labels.source).parent_path()});
  return find_class_list(data.class_lists, folders, network.classes());
}

}  // namespace

Json Inputs::open_for_function(const Options& options) {
  reading = data_options(options, Anatomy(Ports(Type::float32, /*has_texts=*/false)));
  if (reading.has_vectors)
    throw InputError("--method embedding needs a model's neurons, and a function shows none");
  const fs::path path = options[option::data];
  const bool may_be_texts = !options[option::model].starts_with("module:");
  std::exception_ptr as_images;
  try {
    if (!may_be_texts || reading.text_column.empty()) data = open_dataset(path, reading);
    if (data) return {};
  } catch (const InputError&) {
    if (!may_be_texts) throw;
    as_images = std::current_exception();
  }
  reading.has_texts = true;
  try {
    data = open_dataset(path, reading);
  } catch (const InputError&) {
    if (as_images && !names_table(path)) std::rethrow_exception(as_images);
    throw;
  }
  // A table of files is no data of texts, whatever is wrong with it.
  if (as_images && names_image(data->read_sentence(0))) std::rethrow_exception(as_images);
  settle_pairs(model_name(options[option::model]), Json::object(),
               options.has(option::classes) ? read_class_list(options[option::classes]) : ClassList(),
               options, *data);
  return {{"tokenizer", nullptr}, {"pairs", data->second.is_read}};
}

Inputs::Inputs(Context& context, Json settled) {
  const Options& options = context.options;
  const std::string path = options[option::model];
  const Json recipe = names_callable(path) ? open_for_function(options) : Json();
  std::optional<ModelFile> file = open_model_file(path, recipe);
  if (!data) reading = data_options(options, file->anatomy);
  if (reading.has_vectors && !reading.has_texts) {
    if (file->anatomy.input_shape.size() != 2)
      throw InputError("--method embedding needs a model of texts, or one that takes embeddings");
    settled = vector_preprocessing(file->anatomy.input_shape.back());
  }
  // What was settled is then the head's.
  if (reading.has_vectors && reading.has_texts) settled = Json();
  if (!data) data = open_dataset(options[option::data], reading);
  if (options.has(option::split)) data->keep_to(reading.part);
  if (reading.part == Part::training && data->part == Part::test && data->labels.parts.texts().empty())
    throw InputError(
        "{}: its name, or that of its folder, says that it is held out for testing, and --save-mutants and "
        "--split train "
        "need training data; if it is that, rename it",
        options[option::data]);
  if (!settled.is_null()) file.reset();
  const HeadChoice choose = [&](const Network& network) { return find_head(options, network, data->labels); };
  model = file ? load_model(
                     context, std::move(*file), [this] { return example(); }, recipe, choose)
               : load_model_as(context, path, settled, choose);
  if (reading.has_vectors && !reading.has_texts) model.origin = "as they are stored";

  make_own_task(context);
}

void Inputs::make_own_task(const Context& context) {
  const Options& options = context.options;
  const Network& network = *model.network;
  const Head head = network.engine().head;
  ClassList list = head == Head::values ? ClassList() : class_list_for(options, *data, network);
  // A cross-encoder calls its one score LABEL_0, although that is the score of class 1.
  if (list.size() == 1 && list.front().front() == "LABEL_0") list.clear();
  // A folder that is named after a class holds that class.
  if (const std::string name = fs::path(options[option::data]).filename();
      data->labels.texts().empty() && names_class(list, name)) {
    data->labels = {};
    data->labels.source = options[option::data];
    data->labels.are_folders = true;
    while (data->labels.size() < data->size()) data->labels.add(name);
  }
  if (network.tokenizer && !network.is_function())
    settle_pairs(network.name(), settings_beside(network.path(), "config.json"), list, options, *data);
  if (!network.tokenizer && contains(options[option::task], "pairs"))
    throw InputError("--task pairs is for texts, and {} reads none", network.name());
  if (options.has(option::tolerance) && head != Head::values)
    throw InputError("--tolerance is for a regression, and the task of {} is {}", network.name(),
                     task_name(head));
  if (data->second.is_read && !network.is_function()) require_segments(network);
  require_known_score(options, network, *data, list);
  const auto offset =
      context.tunables.has(label_offset) ? std::optional(context.tunables.count(label_offset)) : std::nullopt;
  try {
    task = make_task(head, {data->labels, network.classes(), list, options.has(option::classes), offset,
                            options[option::tolerance]});
  } catch (const InputError& error) {
    if (data->labels.columns.empty() || !reading.label_column.empty()) throw;
    throw InputError("{}. {} --label-column names another, or {}", error.what(),
                     one_line(data->labels.columns), no_label_column);
  }
}

Image Inputs::example() const {
  if (const at::Tensor row = data->read_tensor(0); row.defined() && row.dim() == 2)
    return {1, static_cast<int>(row.numel()), 1};
  constexpr std::int64_t most_images = 16;
  std::vector<Image> images;
  std::string fault;
  const auto take = [&](std::int64_t index) {
    try {
      images.push_back(data->read(index));
    } catch (const CorruptImage& error) {
      fault = fmt::format("{}: {}", data->name_of(index), error.what());
    }
  };
  const std::int64_t count = std::min(most_images, data->size());
  for (std::int64_t i = 0; i < count; ++i) take(i * data->size() / count);
  for (std::int64_t index = 0; images.empty() && index < data->size(); ++index) take(index);
  if (images.empty()) throw InputError("every image is corrupt, such as {}", fault);
  std::ranges::stable_sort(images, {},
                           [](const Image& image) { return std::int64_t{image.height} * image.width; });
  return with_channels(images[images.size() / 2], std::ranges::max(images, {}, &Image::channels).channels);
}

}  // namespace jostle::model

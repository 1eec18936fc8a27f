#include "model/setup/loading.hpp"

#include "model/data/formats.hpp"
#include "model/data/image_file.hpp"
#include "model/data/label_columns.hpp"
#include "model/setup/heads.hpp"
#include "model/setup/side_files.hpp"
#include "model/tasks/pairs.hpp"
#include "setup/exports.hpp"

namespace jostle::model {
namespace {

const Setting most_tokens{"max_tokens", "",
                          "texts: most tokens that the model reads; by default its tokenizer says", 3,
                          most_count};
const Setting engine_setting{"engine", "auto", "auto, interpreter or onnxruntime"};
const Setting function_scores{"scores", "auto", "what a function returns: auto, logits or probabilities"};

/// The preset of a function that takes the pixels as they are.
constexpr const char* plain_pixels = "pixels";
const Setting label_offset{"label_offset", "", "the column of class 0; 1 if the model has a background class",
                           -1, 1};

/// The tokenizer.json or vocab.txt in one of `folders`, or empty.
fs::path tokenizer_in(const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    for (const char* name : {"tokenizer.json", "vocab.txt"}) {
      if (is_file(folder / name)) return folder / name;
    }
  }
  return {};
}

/// The tokenizer that was stated, and where. That of `--tokenizer` is for every model without one beside it.
std::pair<Json, std::string> stated_tokenizer(const Options& options, const fs::path& model) {
  const fs::path named = options[option::tokenizer];
  const fs::path beside = tokenizer_in(folders_of(model));
  if (named.empty() || (!beside.empty() && options[option::model] != model))
    return beside.empty() ? std::pair(Json::object(), "")
                          : std::pair(Json{{"tokenizer", beside}}, "beside the model");
  const fs::path file = is_file(named) ? named : tokenizer_in({named});
  if (file.empty())
    throw InputError("--tokenizer {}: not a file, or a folder with a tokenizer.json or vocab.txt",
                     named.string());
  return {{{"tokenizer", file}}, "as given"};
}

LoadedModel start(Context& context, ModelFile file, const Json& given, std::string origin,
                  const std::function<Image()>& example, const HeadChoice& choose) {
  const bool reads_text = file.anatomy.reads_text;
  const bool is_function = names_callable(file.path);
  if (reads_text && !is_function && !given.value("tokenizer", Json()).is_string())
    throw InputError(
        "{}: it takes token ids, and there is no tokenizer.json beside it; name one with --tokenizer",
        file.path.string());
  if (is_function) {
    const std::string scores = context.tunables.choice(function_scores, {"logits", "probabilities"});
    context.machine.stated_scores = scores == "auto" ? "" : scores;
    if (given.value("preset", "") == plain_pixels) file.anatomy.input_type = Type::uint8;
  }
  Preprocessing preprocessing =
      reads_text ? Preprocessing() : Preprocessing(given, file.anatomy, file.path, example);
  std::unique_ptr<Tokenizer> tokenizer;
  if (reads_text && is_function) {
    tokenizer = std::make_unique<Tokenizer>(given.value("pairs", false));
  } else if (reads_text) {
    tokenizer = std::make_unique<Tokenizer>(
        given.at("tokenizer").get<std::string>(),
        context.tunables.count(most_tokens, given.value("most_tokens", 0)), file.anatomy);
  }
  const std::string runner = context.tunables.choice(engine_setting, {"interpreter", "onnxruntime"});
  return {
      std::make_unique<Network>(std::move(file), std::move(preprocessing), std::move(tokenizer),
                                runner == "auto" ? context.usual_runner : runner, context.machine, choose),
      std::move(origin)};
}

bool has_function(const Options& options) {
  Names models = options[option::against];
  models.insert(models.end(), {options[option::model], options[option::baseline_model]});
  return std::ranges::any_of(models, names_callable);
}

/// Only how an image is resized and cropped.
Json framing_of(Json preprocessing) {
  for (const char* key : {"preset", "divide_by", "mean", "std", "channels", "layout"})
    preprocessing.erase(key);
  return preprocessing;
}

/// A function takes pixels as they are, unless the options say how to scale them.
LoadedModel load_function(Context& context, ModelFile file, const std::function<Image()>& example,
                          const Json& fallback, const HeadChoice& choose) {
  if (file.anatomy.reads_text)
    return start(context, std::move(file), fallback, "as a function takes them", example, choose);
  auto [stated, origin] = stated_preprocessing(context.options, file.path);
  Json given = fallback.is_null() ? Json::object() : framing_of(fallback);
  if (!file.path.string().starts_with("module:")) {
    given["layout"] = "nhwc";
    if (origin.empty()) given.update({{"preset", plain_pixels}, {"divide_by", 1}});
    if (origin.empty()) origin = "as a function takes them";
  }
  given.update(stated);
  return start(context, std::move(file), given, std::move(origin), example, choose);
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

Context::Context(Options given, std::function<void(const std::string&)> teller)
    : options(std::move(given)),
      tunables(options[option::set]),
      machine(options, has_function(options)),
      say(std::move(teller)) {
  tunables.require_known(declared_settings);
}

ModelFile open_model_file(const fs::path& path, const Json& recipe) {
  return names_callable(path) ? ModelFile(path, recipe.contains("tokenizer")) : ModelFile(path);
}

LoadedModel load_model(Context& context, ModelFile file, const std::function<Image()>& example,
                       const Json& fallback, const HeadChoice& choose) {
  if (names_callable(file.path)) return load_function(context, std::move(file), example, fallback, choose);
  auto [given, origin] =
      (file.anatomy.reads_text ? stated_tokenizer : stated_preprocessing)(context.options, file.path);
  if (origin.empty() && !fallback.is_null()) {
    const bool has_scaling = fallback.value("preset", "") != plain_pixels;
    Json whole = has_scaling ? fallback : framing_of(fallback);
    whole.update(given);
    return start(context, std::move(file), whole, has_scaling ? "as recorded" : "", example, choose);
  }
  return start(context, std::move(file), given, std::move(origin), example, choose);
}

LoadedModel load_model_as(Context& context, const fs::path& path, const Json& preprocessing,
                          const HeadChoice& choose) {
  const auto example = [&] {
    return Image(preprocessing.at("size")[0], preprocessing.at("size")[1],
                 preprocessing.at("channels") == "grey" ? 1 : 3);
  };
  return start(context, open_model_file(path, preprocessing), preprocessing, "as the run began", example,
               choose);
}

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
  if (options.has(option::split)) data->wanted_part = reading.part;
  if (reading.part == Part::training && data->part == Part::test && data->labels.parts.texts().empty())
    throw InputError(
        "{}: by its name it is held out for testing, and --save-mutants and --split train need training "
        "data; "
        "a model that is trained on its test set can no longer be graded",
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
  const ClassList list = head == Head::values ? ClassList() : class_list_for(options, *data, network);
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
  constexpr std::int64_t most_images = 8;
  std::optional<Image> first;
  for (std::int64_t index = 0; index < data->size() && (!first || index < most_images); ++index) {
    try {
      const Image image = data->read(index);
      if (!first) first = image;
      if (image.channels > 1) return with_channels(*first, image.channels);
    } catch (const CorruptImage& error) {
      if (!first && index + 1 == data->size())
        throw InputError("every image is corrupt, such as {}: {}", data->name_of(index), error.what());
    }
  }
  return first.value_or(Image());
}

}  // namespace jostle::model

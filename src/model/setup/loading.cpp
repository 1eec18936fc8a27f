#include "model/setup/loading.hpp"

#include "model/data/formats.hpp"
#include "model/data/image_file.hpp"
#include "model/data/label_columns.hpp"
#include "model/setup/side_files.hpp"
#include "model/setup/task.hpp"

namespace jostle::model {
namespace {

const Setting most_tokens{"max_tokens", "",
                          "texts: most tokens that the model reads; by default its tokenizer says", 3,
                          most_count};
const Setting engine_setting{"engine", "auto", "auto, interpreter or onnxruntime"};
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
                  const std::function<Image()>& example) {
  const bool reads_text = file.anatomy.reads_text;
  if (reads_text && !given.contains("tokenizer"))
    throw InputError(
        "{}: it takes token ids, and there is no tokenizer.json beside it; name one with --tokenizer",
        file.path.string());
  Preprocessing preprocessing =
      reads_text ? Preprocessing() : Preprocessing(given, file.anatomy, file.path, example);
  auto tokenizer = reads_text
                       ? std::make_unique<Tokenizer>(
                             given.at("tokenizer").get<std::string>(),
                             context.tunables.count(most_tokens, given.value("most_tokens", 0)), file.anatomy)
                       : nullptr;
  const std::string engine = context.tunables.choice(engine_setting, {"interpreter", "onnxruntime"});
  return {std::make_unique<Network>(std::move(file), std::move(preprocessing), std::move(tokenizer), engine,
                                    context.machine),
          std::move(origin)};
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
    : options(std::move(given)), tunables(options[option::set]), machine(options), say(std::move(teller)) {
  tunables.require_known(declared_settings);
}

LoadedModel load_model(Context& context, ModelFile file, const std::function<Image()>& example,
                       const Json& fallback) {
  auto [given, origin] =
      (file.anatomy.reads_text ? stated_tokenizer : stated_preprocessing)(context.options, file.path);
  if (origin.empty() && !fallback.is_null()) {
    Json whole = fallback;
    whole.update(given);
    return start(context, std::move(file), whole, "as recorded", example);
  }
  return start(context, std::move(file), given, std::move(origin), example);
}

LoadedModel load_model_as(Context& context, const fs::path& path, const Json& preprocessing) {
  const auto example = [&] {
    return Image(preprocessing.at("size")[0], preprocessing.at("size")[1],
                 preprocessing.at("channels") == "grey" ? 1 : 3);
  };
  return start(context, ModelFile(path), preprocessing, "as the run began", example);
}

DataOptions data_options(const Options& options, const Anatomy& anatomy) {
  return {.labels = options[option::labels],
          .label_column = options[option::label_column],
          .classes = anatomy.declared_classes,
          .has_texts = anatomy.reads_text,
          .text_column = options[option::text_column],
          .has_vectors = options[option::method] == "embedding"};
}

Inputs::Inputs(Context& context, Json settled) {
  const Options& options = context.options;
  const std::string path = options[option::model];
  std::optional<ModelFile> file(path);
  const DataOptions reading = data_options(options, file->anatomy);
  if (reading.has_vectors && !reading.has_texts) {
    if (file->anatomy.input_shape.size() != 2)
      throw InputError("--method embedding needs a model of texts, or one that takes embeddings");
    settled = vector_preprocessing(file->anatomy.input_shape.back());
  }
  // What was settled is then the head's.
  if (reading.has_vectors && reading.has_texts) settled = Json();
  data = open_dataset(options[option::data], reading);
  if (!settled.is_null()) file.reset();
  model = file ? load_model(context, std::move(*file), [this] { return example(); })
               : load_model_as(context, path, settled);
  const auto offset =
      context.tunables.has(label_offset) ? std::optional(context.tunables.count(label_offset)) : std::nullopt;
  ClassList list = class_list_for(options, *data, *model.network);
  // A folder that is named after a class holds that class.
  if (const std::string name = fs::path(options[option::data]).filename();
      data->labels.texts().empty() && names_class(list, name)) {
    data->labels = {};
    data->labels.source = options[option::data];
    while (data->labels.size() < data->size()) data->labels.add(name);
  }
  require_single_label(*model.network);
  require_fitting_data(*model.network, *data, list, options.has(option::classes),
                       !reading.text_column.empty());
  if (reading.has_vectors && !reading.has_texts) model.origin = "as they are stored";
  try {
    labels = std::make_unique<LabelReader>(data->labels, std::move(list), options.has(option::classes),
                                           model.network->classes(), offset);
  } catch (const InputError& error) {
    if (data->labels.columns.empty() || !reading.label_column.empty()) throw;
    throw InputError("{}. {} --label-column names another, or {}", error.what(),
                     one_line(data->labels.columns), no_label_column);
  }
}

Image Inputs::example() const {
  if (const at::Tensor row = data->read_tensor(0); row.defined() && row.dim() == 2)
    return {1, static_cast<int>(row.numel()), 1};
  for (std::int64_t index = 0;; ++index) {
    try {
      return data->read(index);
    } catch (const CorruptImage& error) {
      if (index + 1 == data->size())
        throw InputError("every image is corrupt, such as {}: {}", data->name_of(index), error.what());
    }
  }
}

}  // namespace jostle::model

#include "base/random.hpp"
#include "model/setup/loading.hpp"

namespace jostle::model {
namespace {

const Setting embedding_value{"embedding", "",
                              "embedding: the name of the model's value that is the sentence embedding"};

std::string embedding_in(const Context& context, const Network& model, const NativeProgram& program) {
  const Anatomy& anatomy = model.anatomy();
  const std::string named = context.tunables.text(embedding_value);
  Names candidates;
  for (const Tap& cut : anatomy.cuts) {
    if (program.shape_of(cut.value).size() == 2) candidates.push_back(cut.value);
  }
  if (const std::string wanted = named.empty() ? "sentence_embedding" : named; contains(candidates, wanted))
    return wanted;
  if (!named.empty())
    throw InputError(
        "--set embedding={}: not a vector for each text that all later layers depend on alone; those are {}",
        named, fmt::join(candidates, ", "));
  const auto found = std::ranges::find_first_of(candidates, anatomy.layers, {}, {}, &Tap::input);
  if (found == candidates.end())
    throw InputError("{}: no dense layer reads one vector for a whole text", model.name());
  return *found;
}

}  // namespace

LoadedModel head_of(Context& context, Network& whole) {
  const NativeProgram& program = whole.interpreter("--method embedding").program();
  const std::string value = embedding_in(context, whole, program);
  const std::int64_t size = program.shape_of(value).back();
  const std::optional<onnx::ModelProto> head =
      part_after(ModelFile(whole.path()).with_real_layers(), value, size, whole.engine().output);
  if (!head) throw InputError("{}: the layers after '{}' need the text too", whole.name(), value);
  const fs::path folder = fs::absolute(cache_folder()) / "heads" /
                          fmt::format("{}-{:08x}", whole.fingerprint(), stable_hash(value) >> 32);
  create_output_folder(folder);
  write_file(folder / "model.onnx", head->SerializeAsString());
  write_file(folder / "export.json", to_text({{"source", "the head of " + whole.name()}}));
  whole.observe({{.value = value, .dense = true}});
  LoadedModel loaded = load_model_as(context, folder / "model.onnx", vector_preprocessing(size));
  loaded.origin = fmt::format("the value '{}'", value);
  return loaded;
}

}  // namespace jostle::model

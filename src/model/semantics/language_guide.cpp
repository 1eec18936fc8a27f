#include "model/semantics/language_guide.hpp"

#include "base/cache.hpp"
#include "model/criteria/families.hpp"

namespace jostle::model {
namespace {

const Setting lg_layers{"lg_layers", "",
                        "lg: the names of the model's values to read; by default one for each size"};
const Setting lg_threshold{
    "threshold", "0.81|0.72",
    "lg: of the cosine; it is calibrated on the seeds unless the phrases and the embedder are NSGen's", 0, 1};

constexpr std::int64_t describer_version = 1;
constexpr std::size_t most_readings = 20000;
constexpr std::int64_t calibration_pairs = 100;

/// An ONNX model that gives each text a vector, with its tokenizer.json beside it.
Network load_embedder(const fs::path& path, Machine& machine) {
  ModelFile file(path);
  if (!file.anatomy.reads_text) throw InputError("--embedder {}: it reads no texts", model_name(path));
  auto tokenizer = std::make_unique<Tokenizer>(path.parent_path() / "tokenizer.json", 0, file.anatomy);
  return {std::move(file), Preprocessing(), std::move(tokenizer), "onnxruntime", machine, as_classes};
}

/// Rows of length 1.
at::Tensor embed(Network& embedder, std::span<const std::string> texts) {
  const at::Tensor vectors = embedder.run(text_batch(texts)).logits;
  return vectors / vectors.norm(2, 1, true);
}

Phrases phrases_for(Context& context, const Network& model, const Stages& stages,
                    const std::vector<Seed>& seeds, const Names& class_names) {
  if (context.options.has(option::phrases))
    return read_phrases(context.options[option::phrases], stages.names(), stages.sizes());
  std::string recipe = to_text({model.fingerprint(), model.recipe(), stages.names(), class_names});
  for (const Seed& seed : seeds) recipe += seed.id;
  return cached(fmt::format("phrases/{:016x}", stable_hash(recipe)), describer_version, [&] {
    context.say(fmt::format("Describing {} from {}", counted(c10::sum_integers(stages.sizes()), "channel"),
                            counted(std::ssize(seeds), "seed")));
    return Json(describe_channels(stages, seeds, class_names, context.machine.pool));
  });
}

}  // namespace

LanguageGuide::LanguageGuide(Context& context, Network& model, const std::vector<Seed>& seeds,
                             const at::Tensor& seed_logits, const Names& class_names)
    : context_(context),
      model_(model),
      class_names_(class_names),
      stages_(model, split(context.tunables.text(lg_layers), "[], \"'")),
      embedder_(load_embedder(context.options[option::embedder], context.machine)),
      phrases_(phrases_for(context, model, stages_, seeds, class_names)) {
  const bool has_table = context.options.has(option::phrases);
  const bool is_like_paper = has_table && mentions(lower_case(embedder_.name()), "clip-vit-base-patch32");
  const bool calibrates = !is_like_paper && !context.tunables.has(lg_threshold);
  threshold_ = calibrates ? calibrated_threshold(seed_logits)
                          : context.tunables.number(lg_threshold.for_size(model.has_large_images()));
  const std::string describer =
      has_table ? "the table " + fs::path(context.options[option::phrases]).filename().string()
                : "Jostle's built-in describer";
  facts_ = {{"describer", describer},
            {"embedder", embedder_.name()},
            {"threshold", threshold_},
            {"calibrated", calibrates}};
  context.say(
      fmt::format("lg reads layers of {} channels, with phrases from {} and the embedder {}. It accepts a "
                  "cosine below {:.3f}{}.{}",
                  fmt::join(stages_.sizes(), ", "), describer, embedder_.name(), threshold_,
                  calibrates ? ", calibrated on the seeds" : "",
                  is_like_paper ? "" : " NSGen uses MILAN and CLIP, so this is not its own result."));
}

std::string LanguageGuide::sentence_of(std::span<const float> logits,
                                       const std::vector<std::int64_t>& channels) const {
  Names classes;
  for (const std::int32_t top : top_positions(logits, logits.size() > 100 ? 3 : 1))
    classes.push_back(class_names_[top]);
  Names phrases;
  for (std::size_t stage = 0; stage < channels.size(); ++stage) {
    const std::string& phrase = phrases_[stage][channels[stage]];
    if (!phrase.empty() && !contains(phrases, phrase)) phrases.push_back(phrase);
  }
  return fmt::format("a photo of a {} with {}", fmt::join(classes, " or "), fmt::join(phrases, ", "));
}

/// The median cosine between two sentences about a seed that differ in half of their neurons.
double LanguageGuide::calibrated_threshold(const at::Tensor& seed_logits) {
  Random random(0);
  const Shape& sizes = stages_.sizes();
  Names sentences;
  for (std::int64_t pair = 0; pair < calibration_pairs; ++pair) {
    const std::span<const float> logits = row_of(seed_logits, random.between(0, seed_logits.size(0) - 1));
    std::vector<std::int64_t> channels;
    for (const std::int64_t size : sizes) channels.push_back(random.between(0, size - 1));
    sentences.push_back(sentence_of(logits, channels));
    const std::vector<std::int64_t> order = random.permutation(std::ssize(sizes));
    for (const std::int64_t stage : std::span(order).first((order.size() + 1) / 2))
      channels[stage] = random.between(0, sizes[stage] - 1);
    sentences.push_back(sentence_of(logits, channels));
  }
  // Equal sentences must never pass, whatever rounding does.
  return std::min(
      embed(embedder_, sentences).view({calibration_pairs, 2, -1}).prod(1).sum(1).median().item<double>(),
      0.9999);
}

LanguageGuide::Reading LanguageGuide::read(const Image& image, std::int64_t label) {
  const std::uint64_t key = Random(hash_of(image), label).bits();
  if (readings_.contains(key)) return readings_.at(key);
  if (readings_.size() >= most_readings) readings_.clear();
  Reading reading;
  for (const at::Tensor& stage : stages_.conductance(image, label, context_.machine.pool)
                                     .nan_to_num()
                                     .split_with_sizes(stages_.sizes()))
    reading.channels.push_back(stage.argmax().item<std::int64_t>());
  const at::Tensor logits = model_.run(view_of(image).unsqueeze(0)).logits.nan_to_num();
  reading.sentence = sentence_of(row_of(logits, 0), reading.channels);
  reading.vector = embed(embedder_, {&reading.sentence, 1})[0];
  return readings_[key] = reading;
}

double LanguageGuide::similarity(const Image& parent, const Image& mutant, std::int64_t label) {
  return read(parent, label).vector.dot(read(mutant, label).vector).item<double>();
}

Json LanguageGuide::explain(const Image& seed, const Image& mutant, std::int64_t label) {
  Json explanation = facts_;
  for (const auto& [name, image] : {std::pair{"seed", &seed}, {"mutant", &mutant}}) {
    const Reading reading = read(*image, label);
    explanation[name]["sentence"] = reading.sentence;
    for (std::size_t stage = 0; stage < reading.channels.size(); ++stage)
      explanation[name]["neurons"].push_back({{"layer", stages_.names()[stage]},
                                              {"channel", reading.channels[stage]},
                                              {"phrase", phrases_[stage][reading.channels[stage]]}});
  }
  explanation["cosine"] = similarity(seed, mutant, label);
  return explanation;
}

}  // namespace jostle::model

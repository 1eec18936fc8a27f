#include "model/search/subject.hpp"

#include "model/data/names.hpp"
#include "model/media/clustering.hpp"
#include "model/setup/accuracy.hpp"
#include "model/setup/task.hpp"

namespace jostle::model {
namespace {

const Setting most_seeds{
    "seeds", "",
    "most inputs to take from the data, spread over the classes; by default 1000, or fewer of large ones", 1,
    most_count};
const Setting broken_by{"objective", "all", "what counts as broken: all, or non-finite alone"};
const Setting seed_projection{"projection", "pca",
                              "embedding: pca or random, before k-means chooses the seeds"};
const Setting projected_dimensions{"dimensions", "2|64",
                                   "embedding: of that projection; the second is for a random one", 1, 4096};
const Setting seed_clusters{"k", "10", "embedding: seeds", 1, 1000};

constexpr float rounding_tolerance = 1e-4F;
constexpr std::int64_t max_seed_bytes = 1 << 28;

bool is_finite(std::span<const float> values) {
  // Without an early exit, this vectorises.
  std::uint32_t largest = 0;
  for (const float value : values)
    largest = std::max(largest, std::bit_cast<std::uint32_t>(value) & 0x7fffffffU);
  return largest < std::bit_cast<std::uint32_t>(HUGE_VALF);
}

float best_other(std::span<const float> logits, std::int64_t excluded) {
  float best = -HUGE_VALF;
  for (std::int64_t i = 0; i < std::ssize(logits); ++i)
    best = i != excluded ? std::max(best, logits[i]) : best;
  return best;
}

std::uint64_t hash_of(const Seed& seed) {
  if (!seed.text.empty()) return stable_hash(seed.text);
  return seed.vector.defined() ? stable_hash(raw_bytes(seed.vector)) : hash_of(seed.image);
}

std::string seed_id(const Seed& seed, const std::string& name, std::set<std::uint64_t>& taken) {
  std::string slug = comparable(name).substr(0, 24);
  std::ranges::replace(slug, ' ', '-');
  std::erase_if(slug, [](unsigned char letter) {
    return letter > 127 || (std::isalnum(letter) == 0 && letter != '-');
  });
  std::uint64_t hash = Random(hash_of(seed), seed.label).bits() >> 32;
  // Data may hold an input twice.
  while (!taken.insert(hash).second) hash = Random(hash).bits() >> 32;
  return fmt::format("{}-{:08x}", slug.empty() || slug.starts_with('-') ? "class" : slug, hash);
}

/// The accuracy of answers that are given as often as the `predictions`, but blindly.
double chance_accuracy(std::span<const std::int64_t> labels, std::span<const std::int64_t> predictions,
                       std::int64_t classes) {
  std::map<std::int64_t, double> shares;
  for (const std::int64_t label : labels) shares[label] += 1 / static_cast<double>(labels.size());
  // On data of one class, a perfect model looks like one that always gives it.
  if (shares.size() < 2) return 1 / static_cast<double>(classes);
  double sum = 0;
  for (const std::int64_t prediction : predictions) sum += shares[prediction];
  return sum / static_cast<double>(predictions.size());
}

/// `labels` has the right class of each row, where the data's row at that one of the `indices` has a label.
Grade grade_of(const at::Tensor& logits, std::span<const std::int64_t> labels, const Dataset& data,
               std::span<const std::int64_t> indices) {
  Grade grade{
      .accuracy = {.classes = logits.size(1)}, .predictions = predictions_of(logits), .is_undecided = true};
  const std::vector<std::int64_t> answers = answers_of(logits);
  for (std::int64_t row = 0; row < logits.size(0); ++row) {
    const std::span<const float> scores = row_of(logits, row);
    grade.is_undecided &= scores[grade.predictions[row]] == best_other(scores, grade.predictions[row]);
    if (data.labels.of(indices[row]) == Labels::none) continue;
    ++grade.accuracy.labelled;
    grade.accuracy.correct += answers[row] == labels[row] ? 1 : 0;
  }
  grade.accuracy.classes_given = std::ssize(std::set(grade.predictions.begin(), grade.predictions.end()));
  grade.chance = chance_accuracy(labels, grade.predictions, logits.size(1));
  return grade;
}

Json describe(const Network& network) {
  return {{"path", network.path().string()},
          {"fingerprint", network.fingerprint()},
          {"output", network.runtime().output()},
          {"preprocessing", network.recipe()}};
}

}  // namespace

std::string_view format_as(Fault fault) {
  constexpr std::array names{"none", "misclassification", "disagreement", "non-finite"};
  return names.at(static_cast<std::size_t>(fault));
}

Answer judge(const Passes& passes, std::int64_t row, std::int64_t label, float tolerance) {
  Answer answer{.is_right = true};
  bool is_clear = true;
  bool is_wrong = false;
  for (const Pass& pass : passes) {
    const std::span<const float> logits = row_of(pass.logits, row);
    const std::int64_t top = answer.classes.emplace_back(std::ranges::max_element(logits) - logits.begin());
    const float least_lead = tolerance * std::max(std::abs(logits[top]), 1.0F);
    const bool leads = logits[top] - best_other(logits, top) > least_lead;
    if (&pass == &passes.front()) {
      answer.margin = logits[label] - best_other(logits, label);
      is_wrong = -answer.margin > least_lead;
    }
    is_clear &= leads;
    answer.is_right &= leads && top == label;
    if (!is_finite(logits) || (pass.neurons.defined() && !is_finite(row_of(pass.neurons, row))))
      answer.fault = Fault::non_finite;
  }
  if (answer.fault == Fault::non_finite) {
    answer.is_right = false;
  } else if (passes.size() == 1) {
    answer.fault = is_wrong ? Fault::misclassification : Fault::none;
  } else if (is_clear && std::ranges::min(answer.classes) != std::ranges::max(answer.classes)) {
    answer.fault = Fault::disagreement;
  }
  return answer;
}

Subject::Subject(Context& context, const Json& settled, const std::function<Detail(const Inputs&)>& observe)
    : inputs(context, settled.is_null() ? Json() : settled.at("models")[0].at("preprocessing")),
      context_(context),
      only_non_finite_(context.tunables.choice(broken_by, {"non-finite"}) != "all") {
  const bool has_vectors = data_options(context.options, model().anatomy()).has_vectors;
  const bool is_array = inputs.data->read_tensor(0).defined();
  // Shows at once if the data holds something else than pixels.
  if (is_array && !has_vectors) inputs.data->read(0);
  if (has_vectors && model().tokenizer)
    encoder_ = std::exchange(inputs.model, head_of(context, model())).network;
  if (has_vectors && !encoder_ && !is_array)
    throw InputError("--method embedding needs texts, or embeddings in an .npy or .npz file");
  const Detail detail = observe(inputs);
  settle_preprocessing(context, inputs, truth_of(inputs));
  load_others(settled);
  load_seeds(detail);
  std::vector<const Network*> all(models());
  for (std::size_t index = 0; index < all.size(); ++index) all[index] = &model(index);
  if (!seeds.empty()) {
    medium = has_vectors
                 ? make_embeddings(context, seeds)
                 : (model().tokenizer ? make_texts(context, seeds, all) : make_images(context, seeds));
    if (has_vectors) keep_representatives();
  }
  facts["seeds"] = seeds.size();
  for (std::size_t index = 0; index < models(); ++index) facts["models"].push_back(describe(model(index)));
  if (settled.is_null()) return;
  // A head lies in the cache, which is another on each worker of a cluster.
  const auto without_paths = [](Json models) {
    for (Json& each : models) each.erase("path");
    return models;
  };
  if (without_paths(settled.at("models")) != without_paths(facts.at("models")))
    throw InputError("a model has changed since the run began, so the run cannot be resumed");
  if (settled.value("class_names", class_names) != class_names)
    throw InputError(
        "the names of the classes have changed since the run began, so the run cannot be resumed");
  if (settled.at("seeds_hash") != facts.at("seeds_hash"))
    throw InputError("the data has changed since the run began, so the run cannot be resumed");
}

void Subject::load_others(const Json& settled) {
  for (const std::string& path : context_.options[option::against]) {
    ModelFile file(path);
    if (file.anatomy.reads_text != model().anatomy().reads_text)
      throw InputError("--against {}: it does not read {}s, as {} does", path, model().noun(),
                       model().name());
    LoadedModel other =
        settled.is_null()
            ? load_model(
                  context_, std::move(file), [&] { return model().preprocessing.fit(inputs.example()); },
                  model().tokenizer ? model().recipe() : Json())
            : load_model_as(context_, path, settled.at("models")[models()].at("preprocessing"));
    Network& network = *other.network;
    require_single_label(network);
    if (network.classes() != model().classes())
      throw InputError("--against {}: it has {} classes, and {} has {}", path, network.classes(),
                       model().name(), model().classes());
    if (other.origin.empty()) {
      // A copy of the first model, such as a quantised one, must get the same inputs, whichever fit it a
      // little better.
      const Piece piece = calibration_piece(context_, *inputs.data, model());
      const at::Tensor first = top_classes(model(), piece.batch);
      if (network.preprocessing.channels == model().preprocessing.channels)
        network.preprocessing.scaling = model().preprocessing.scaling;
      const at::Tensor agreement = top_classes(network, piece.batch) == first;
      if (agreement.to(at::kFloat).mean().item<double>() >= 0.85) other.origin = "as for " + model().name();
      calibrate(other, piece, truth_of(inputs));
    }
    others_.push_back(std::move(other));
  }
}

std::pair<std::vector<Seed>, Passes> Subject::survey(Detail detail, std::vector<std::int64_t>& indices) {
  Dataset& data = *inputs.data;
  const Network& reader = encoder_ ? *encoder_ : model();
  const Preprocessing& input = model().preprocessing;
  const std::int64_t usual = std::clamp<std::int64_t>(
      max_seed_bytes / std::max(input.height * input.width * input.channels, 1), 1, 1000);
  const std::int64_t count = context_.tunables.count(most_seeds, affordable_count(data, reader, usual));
  std::vector<Seed> drawn;
  std::vector<Passes> pieces(models());
  for_each_piece(context_, data, choose_balanced(data, count), reader, [&](const Piece& piece) {
    const at::Tensor batch =
        encoder_ ? run_cached(*encoder_, piece.batch, Detail::neurons).neurons : piece.batch;
    for (std::size_t index = 0; index < models(); ++index)
      pieces[index].push_back(run_cached(model(index), batch, index == 0 ? detail : Detail::logits));
    const Names texts = is_text_batch(piece.batch) ? texts_of(piece.batch) : Names(piece.indices.size());
    for (std::int64_t row = 0; row < batch.size(0); ++row) {
      indices.push_back(piece.indices[row]);
      drawn.push_back({.source = data.name_of(indices.back()),
                       .image = batch.scalar_type() == at::kByte ? image_of(batch[row]) : Image(),
                       .text = texts[row],
                       .vector = batch.is_floating_point() ? batch[row].reshape({1, -1}) : at::Tensor()});
    }
  });
  if (drawn.empty()) throw InputError("no image can be read. {}", data.notes.back());
  return {std::move(drawn),
          map_to_vector(pieces, [](Passes& each) { return Pass::join(std::exchange(each, {})); })};
}

void Subject::keep_representatives() {
  const Tunables& tunables = context_.tunables;
  const at::Tensor vectors = at::cat(map_to_vector(seeds, &Seed::vector));
  Random random(context_.options[option::seed]);
  const bool by_pca = tunables.choice(seed_projection, {"random"}) == "pca";
  const std::int64_t dimensions = tunables.count(projected_dimensions.for_size(!by_pca));
  const at::Tensor points =
      by_pca ? principal_projection(vectors, dimensions) : random_projection(vectors, dimensions, random);
  const std::vector<std::int64_t> rows = representatives(points, tunables.count(seed_clusters), random);
  context_.say(fmt::format("Seeds: {} of the {} that are right, by {} and k-means.", rows.size(),
                           seeds.size(), by_pca ? "PCA" : "random projection"));
  seeds = map_to_vector(rows, [&](std::int64_t row) { return std::move(seeds[row]); });
  seed_pass = seed_pass.select(rows);
}

void Subject::load_seeds(Detail detail) {
  std::vector<std::int64_t> indices;
  auto [samples, passes] = survey(detail, indices);
  const std::string noun = model().noun();
  const LabelReader::Reading reading = settled_reading(inputs, indices, answers_of(passes.front().logits));
  announce_accuracy(context_, inputs, reading, std::ssize(samples));
  for (const LoadedModel& other : others_) announce_model(context_, other);
  class_names = reading.names;

  std::vector<std::int64_t> rows;
  std::map<Fault, std::vector<std::string>> faulty;
  std::set<std::uint64_t> hashes;
  std::set<std::uint64_t> missed_hashes;
  for (std::int64_t row = 0; row < std::ssize(samples); ++row) {
    const std::int64_t label = reading.columns[row];
    const Answer clean = judge(passes, row, label, rounding_tolerance);
    faulty[clean.fault].push_back(samples[row].source);
    if (!clean.is_right) {
      samples[row].label = label;
      missed.insert(seed_id(samples[row], class_names[label], missed_hashes));
      continue;
    }
    rows.push_back(row);
    Seed& seed = seeds.emplace_back(std::move(samples[row]));
    seed.label = label;
    seed.id = seed_id(seed, class_names[label], hashes);
  }
  for (const auto& [fault, text] : {std::pair{Fault::disagreement, "The models already disagree on"},
                                    {Fault::non_finite, "Warning: values are already not finite on"}}) {
    if (!faulty[fault].empty())
      context_.say(fmt::format("{} {}, such as {}. Those are no seeds.", text,
                               counted(std::ssize(faulty[fault]), noun), faulty[fault].front()));
  }
  if (!seeds.empty()) seed_pass = passes.front().select(rows);
  facts = {{"input", noun},
           {"seeds_hash", std::accumulate(hashes.begin(), hashes.end(), std::uint64_t{0})},
           {"images", samples.size()},
           {"accuracy", reading.labelled > 0 ? Json(reading.accuracy()) : Json()},
           {"already_disagree", faulty[Fault::disagreement]},
           {"class_names", class_names}};
  for (const Pass& pass : passes) {
    Grade grade = grade_of(pass.logits, reading.columns, *inputs.data, indices);
    grade.accuracy.input = noun;
    grade.accuracy.against = std::ssize(grades);
    facts["accuracies"].push_back(grades.emplace_back(std::move(grade)).accuracy);
  }
}

Passes Subject::run(const at::Tensor& batch, const Query& query) const {
  Passes passes;
  for (std::size_t index = 0; index < models(); ++index)
    passes.push_back(model(index).run(batch, index == 0 ? query : Query()));
  return passes;
}

Passes Subject::confirm(const at::Tensor& batch, bool with_neurons) const {
  Passes passes;
  for (std::size_t index = 0; index < models(); ++index)
    passes.push_back(model(index).confirm(batch, with_neurons && !model(index).taps().empty()));
  return passes;
}

Answer Subject::answer(const Passes& passes, std::int64_t row, std::int64_t seed) const {
  Answer result = judge(passes, row, seeds[seed].label, rounding_tolerance);
  if (only_non_finite_ && result.fault != Fault::non_finite) result.fault = Fault::none;
  if (result.fault != Fault::none && passes.front().features.defined())
    result.features = passes.front().features[row];
  return result;
}

}  // namespace jostle::model

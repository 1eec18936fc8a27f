#include "model/search/subject.hpp"

#include "model/data/names.hpp"
#include "model/media/clustering.hpp"
#include "model/setup/accuracy.hpp"
#include "model/setup/heads.hpp"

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

std::uint64_t hash_of(const Seed& seed) {
  if (!seed.text.empty()) return stable_hash(seed.text);
  return seed.vector.defined() ? stable_hash(raw_bytes(seed.vector)) : hash_of(seed.image);
}

std::string seed_id(const Seed& seed, const Task& task, std::set<std::uint64_t>& taken) {
  const std::vector<std::int64_t> classes = task.classes_in(seed.label);
  std::string slug = classes.empty() ? "input" : comparable(task.names[classes.front()]).substr(0, 24);
  std::ranges::replace(slug, ' ', '-');
  std::erase_if(slug, [](unsigned char letter) {
    return letter > 127 || (std::isalnum(letter) == 0 && letter != '-');
  });
  std::uint64_t hash = Random(hash_of(seed), classes.empty() ? 0 : classes.front()).bits() >> 32;
  // Data may hold an input twice.
  while (!taken.insert(hash).second) hash = Random(hash).bits() >> 32;
  return fmt::format("{}-{:08x}", slug.empty() || slug.starts_with('-') ? "class" : slug, hash);
}

/// `labels` has the right answer of each row, where the data's row at that one of the `indices` has a label.
Grade grade_of(const Task& task, const at::Tensor& logits, std::span<const Label> labels, const Dataset& data,
               Indices indices) {
  Grade grade{
      .accuracy = {.classes = logits.size(1)}, .predictions = task.decode(logits), .is_undecided = true};
  std::set<Label> given;
  for (std::int64_t row = 0; row < logits.size(0); ++row) {
    const Label& answer = grade.predictions[row];
    if (is_answer(answer)) given.insert(answer);
    grade.is_undecided &= task.margin(row_of(logits, row), answer).value == 0;
    if (data.labels.of(indices[row]) == Labels::none) continue;
    ++grade.accuracy.labelled;
    grade.accuracy.correct += task.agrees(answer, labels[row]) ? 1 : 0;
  }
  grade.accuracy.classes_given = std::max<std::int64_t>(std::ssize(given), 1);
  grade.chance = task.chance_accuracy(labels, grade.predictions);
  return grade;
}

/// The published methods, and runs from before there was another set, take NSGen's.
std::string usual_mutations(const Options& options, const Task& task, const Json& settled) {
  if (!settled.is_null()) return settled.value("mutations", "nsgen");
  const bool is_published = options.has(option::entrant) || options.has(option::style) ||
                            options[option::criterion] == "lg" ||
                            contains(coverage_criteria(), options[option::criterion]);
  return is_published ? "nsgen" : (task.head == Head::values ? "still-camera" : "camera");
}

Json describe(const Network& network) {
  return {{"path", network.path().string()},
          {"fingerprint", network.fingerprint()},
          {"output", network.engine().output},
          {"preprocessing", network.recipe()}};
}

}  // namespace

std::string_view format_as(Fault fault) {
  constexpr std::array names{"none", "misclassification", "disagreement", "non-finite"};
  return names.at(static_cast<std::size_t>(fault));
}

Answer judge(const Task& task, const Passes& passes, std::int64_t row, const Label& label, float tolerance) {
  Answer answer{.is_right = true, .clarity = HUGE_VALF};
  bool is_clear = true;
  bool is_wrong = false;
  for (const Pass& pass : passes) {
    const Scores scores = row_of(pass.logits, row);
    const Label& given = answer.given.emplace_back(task.decode(scores));
    const float least = tolerance * task.magnitude(scores);
    const float lead = task.margin(scores, given).value;
    const float margin = given == label ? lead : task.margin(scores, label).value;
    if (&pass == &passes.front()) {
      answer.margin = margin;
      is_wrong = -margin > least;
    }
    is_clear &= lead > least;
    answer.clarity = passes.size() == 1 ? -margin : std::min(answer.clarity, lead);
    answer.is_right &= margin > least;
    if (!is_finite(scores) || (pass.neurons.defined() && !is_finite(row_of(pass.neurons, row))))
      answer.fault = Fault::non_finite;
  }
  const auto agrees = [&](const Label& other) { return task.agrees(other, answer.given.front()); };
  if (answer.fault == Fault::non_finite) {
    answer.is_right = false;
  } else if (passes.size() == 1) {
    answer.fault = is_wrong ? Fault::misclassification : Fault::none;
  } else if (is_clear && !answer.is_right && !std::ranges::all_of(answer.given, agrees)) {
    answer.fault = Fault::disagreement;
  }
  return answer;
}

Subject::Subject(Context& context, const Json& settled, const std::function<Detail(const Inputs&)>& observe)
    : inputs(context, settled.is_null() ? Json() : settled.at("models")[0].at("preprocessing")),
      context_(context),
      only_non_finite_(context.tunables.choice(broken_by, {"non-finite"}) != "all") {
  const bool has_vectors = inputs.reading.has_vectors;
  if (has_vectors && task().head != Head::classes)
    throw InputError("--method embedding is for classifiers, and the task of {} is {}", model().name(),
                     task_name(task().head));
  const bool is_array = inputs.data->read_tensor(0).defined();
  // Shows at once if the data holds something else than pixels.
  if (is_array && !has_vectors) inputs.data->read(0);
  if (has_vectors && model().tokenizer)
    encoder_ = std::exchange(inputs.model, head_of(context, model())).network;
  if (has_vectors && !encoder_ && !is_array)
    throw InputError("--method embedding needs texts, or embeddings in an .npy or .npz file");
  const Detail detail = observe(inputs);
  settle_preprocessing(context, inputs);
  load_others(settled);
  load_seeds(detail);
  std::vector<const Network*> all(models());
  for (std::size_t index = 0; index < all.size(); ++index) all[index] = &model(index);
  const std::string mutations = usual_mutations(context.options, task(), settled);
  if (!seeds.empty()) {
    medium = has_vectors ? make_embeddings(context, seeds)
                         : (model().tokenizer ? make_texts(context, seeds, all, task())
                                              : make_images(context, seeds, mutations));
    if (has_vectors) keep_representatives();
    mark_sure_seeds();
  }
  facts.update({{"seeds", seeds.size()}, {"mutations", mutations}});
  for (std::size_t index = 0; index < models(); ++index) facts["models"].push_back(describe(model(index)));
  if (settled.is_null()) return;
  // A head lies in the cache, which is another on each worker of a cluster.
  const auto without_paths = [](Json models) {
    for (Json& each : models) each.erase("path");
    return models;
  };
  if (without_paths(settled.at("models")) != without_paths(facts.at("models")))
    throw InputError("a model has changed since the run began, so the run cannot be resumed");
  if (settled.value("class_names", task().names) != task().names)
    throw InputError(
        "the names of the classes have changed since the run began, so the run cannot be resumed");
  if (settled.at("seeds_hash") != facts.at("seeds_hash"))
    throw InputError("the data has changed since the run began, so the run cannot be resumed");
}

void Subject::load_others(const Json& settled) {
  for (const std::string& path : context_.options[option::against])
    others_.push_back(
        load_rival(context_, inputs, "--against", path,
                   settled.is_null() ? Json() : settled.at("models")[models()].at("preprocessing")));
}

void Subject::mark_sure_seeds() {
  auto margins =
      map_to_vector(all_axes(std::ssize(seeds)), [&](std::int64_t seed) { return seed_margin(seed); });
  std::ranges::sort(margins);
  usual_margin = margins[margins.size() / 2];
  for (std::int64_t seed = 0; seed < std::ssize(seeds); ++seed)
    seeds[seed].is_sure = seed_margin(seed) >= std::min(usual_margin, sure_margin);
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
                       .vector = batch.is_floating_point() ? batch[row].reshape({1, -1}) : at::Tensor(),
                       .source_hash = piece.hashes[row],
                       .is_held_out = data.part_of(indices.back()) == Part::test});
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
  const Reading reading = settled_reading(inputs, indices, task().decode(passes.front().logits));
  announce_accuracy(context_, inputs, reading, std::ssize(samples));
  for (const LoadedModel& other : others_) announce_model(context_, other);

  std::vector<std::int64_t> rows;
  std::map<Fault, std::vector<std::string>> faulty;
  std::set<std::uint64_t> hashes;
  std::set<std::uint64_t> missed_hashes;
  for (std::int64_t row = 0; row < std::ssize(samples); ++row) {
    Seed& sample = samples[row];
    sample.label = reading.labels[row];
    const Answer clean = judge(task(), passes, row, sample.label, rounding_tolerance);
    faulty[clean.fault].push_back(sample.source);
    if (!clean.is_right) {
      missed.insert(seed_id(sample, task(), missed_hashes));
      continue;
    }
    rows.push_back(row);
    sample.id = seed_id(sample, task(), hashes);
    seeds.push_back(std::move(sample));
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
           {"task", task_name(task().head)},
           {"class_names", task().names}};
  for (const Pass& pass : passes) {
    Grade grade = grade_of(task(), pass.logits, reading.labels, *inputs.data, indices);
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
  Answer result = judge(task(), passes, row, seeds[seed].label, rounding_tolerance);
  if (only_non_finite_ && result.fault != Fault::non_finite) result.fault = Fault::none;
  if (result.fault != Fault::none && passes.front().features.defined())
    result.features = passes.front().features[row];
  return result;
}

}  // namespace jostle::model

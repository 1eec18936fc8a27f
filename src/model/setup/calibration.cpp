#include "model/setup/calibration.hpp"

#include "base/random.hpp"
#include "model/setup/heads.hpp"
#include "setup/exports.hpp"

namespace jostle::model {
namespace {

/// Most presets are ruled out on this many images.
constexpr std::int64_t first_round = 24;

struct Candidate {
  Scaling scaling;
  at::Tensor logits;
  double accuracy = 0;
  /// For each image.
  at::Tensor losses;
  double loss = 0;
};

void grade(Candidate& candidate, std::span<const std::int64_t> indices, const Task& task) {
  const Reading reading = task.read(indices, task.decode(candidate.logits));
  constexpr double worst_loss = 1e3;
  candidate.losses = task.losses(candidate.logits, reading.labels).nan_to_num(worst_loss, worst_loss);
  if (reading.labelled > 0) {
    candidate.accuracy = reading.accuracy();
  } else {
    // A model that is fed wrongly gives most images the same few classes.
    const at::Tensor shares =
        candidate.logits.argmax(1).bincount().to(at::kDouble) / static_cast<double>(candidate.logits.size(0));
    candidate.losses += shares.xlogy(shares).sum().item<double>();
  }
  candidate.loss = candidate.losses.mean().item<double>();
}

/// Whether the candidate's loss is within chance of the `best` one's.
bool is_as_good(const Candidate& candidate, const Candidate& best) {
  constexpr double negligible_loss = 0.01;
  const at::Tensor excess = candidate.losses - best.losses;
  const double standard_error = excess.std(/*unbiased=*/false).item<double>() / std::sqrt(excess.numel());
  return candidate.loss - best.loss <= 1.5 * standard_error + negligible_loss;
}

/// Throws InputError unless every preset gives each image the same class.
void require_no_choice(Network& network, const Piece& piece, const Task& task) {
  const std::vector<Scaling>& presets = network.preprocessing.presets;
  std::vector<Label> first;
  for (const Scaling& preset : presets) {
    network.preprocessing.scaling = preset;
    const std::vector<Label> answers = answers_to(piece.batch, network, task);
    if (first.empty()) first = answers;
    if (const std::int64_t changed = count_differences(task, first, answers); changed > 0) {
      throw InputError(
          "{}: nothing says how its pixels are scaled, and without labels that cannot be found: the presets "
          "{} and {} differ on {} of {}; name it with --preprocess, or in a preprocessing.json beside the "
          "model",
          network.name(), presets.front().name, preset.name, changed, counted(std::ssize(first), "image"));
    }
  }
}

/// Throws InputError unless the usual crops give each image the same class.
void require_no_choice_of_crop(Context& context, Dataset& data, Network& network, const Task& task) {
  Framing& framing = network.preprocessing.framing;
  const Framing usual = framing;
  const Piece piece = calibration_piece(context, data, network);
  for (const double crop : {0.0, 1.0}) {
    if (crop == usual.crop[0]) continue;
    framing.crop.fill(crop);
    const at::Tensor batch = calibration_piece(context, data, network).batch;
    framing = usual;
    if (batch.equal(piece.batch)) continue;
    const std::int64_t changed =
        count_differences(task, answers_to(batch, network, task), answers_to(piece.batch, network, task));
    if (changed > 0) {
      throw InputError(
          "{}: nothing says how its images are cropped, and without labels a wrong guess would not show: "
          "--crop {:g} and --crop {:g} differ on {} of {}; name one, or give a crop in a preprocessing.json",
          network.name(), usual.crop[0], crop, changed, counted(batch.size(0), "image"));
    }
  }
}

}  // namespace

Piece calibration_piece(Context& context, Dataset& data, const Network& network) {
  const std::int64_t count = network.has_large_images() || network.tokenizer ? 72 : piece_size;
  Piece piece = read_piece(context, data, choose_balanced(data, count), network);
  if (!piece.batch.defined()) throw InputError("no image can be read. {}", data.notes.back());
  const std::vector<std::int64_t> order = Random(0).permutation(std::ssize(piece.indices));
  return {piece.batch.index_select(0, integer_list(order)),
          map_to_vector(order, [&](std::int64_t position) { return piece.indices[position]; })};
}

Calibration best_preset(Network& network, const Piece& piece, const Task& task) {
  Scaling& scaling = network.preprocessing.scaling;
  const Scaling own = scaling;
  auto candidates = map_to_vector(network.preprocessing.presets, [&](const Scaling& preset) {
    return Candidate{preset, at::empty({0, network.classes()})};
  });
  for (const std::int64_t end : {std::min(first_round, piece.batch.size(0)), piece.batch.size(0)}) {
    for (Candidate& candidate : candidates) {
      if (candidate.logits.size(0) == end) continue;
      scaling = candidate.scaling;
      const at::Tensor more =
          run_cached(network, piece.batch.slice(0, candidate.logits.size(0), end), Detail::logits).logits;
      candidate.logits = at::cat({candidate.logits, more});
      grade(candidate, std::span(piece.indices).first(end), task);
    }
    // Chance alone moves an accuracy by about this much, so among the rest the loss decides.
    const double best = std::ranges::max(candidates, {}, &Candidate::accuracy).accuracy;
    const double slack = (end == piece.batch.size(0) ? 0.35 : 1) / std::sqrt(end);
    std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.accuracy < best - slack; });
    // Large images are slow, so only the commonest and the two best go on.
    while (network.has_large_images() && candidates.size() > 3)
      candidates.erase(
          std::ranges::max_element(candidates.begin() + 1, candidates.end(), {}, &Candidate::loss));
  }
  scaling = own;
  const Candidate best = std::ranges::min(candidates, {}, &Candidate::loss);
  std::erase_if(candidates, [&](const Candidate& candidate) { return !is_as_good(candidate, best); });
  return {candidates.front().scaling, candidates.front().accuracy,
          map_to_vector(std::span(candidates).subspan(1),
                        [](const Candidate& rival) { return rival.scaling.name; })};
}

void calibrate(LoadedModel& model, const Piece& piece, const Task& task) {
  if (!model.origin.empty()) return;
  if (piece.batch.scalar_type() != at::kByte) {
    model.origin = "not applied, since the data is already normalised";
    return;
  }
  Network& network = *model.network;
  const bool has_labels = task.read(piece.indices, std::vector(piece.indices.size(), no_answer)).labelled > 0;
  if (!has_labels) require_no_choice(network, piece, task);
  const Calibration best = best_preset(network, piece, task);
  network.preprocessing.scaling = best.scaling;
  model.origin = fmt::format("the preset {}, {}", best.scaling.name,
                             has_labels ? "chosen as the one that fits the labels best"
                                        : "since every preset gives the same classes");
  if (!best.rivals.empty())
    model.origin += fmt::format("; {} would fit about as well", fmt::join(best.rivals, " or "));
}

void settle_preprocessing(Context& context, Inputs& inputs) {
  Network& network = *inputs.model.network;
  Dataset& data = *inputs.data;
  if (inputs.model.origin.empty())
    calibrate(inputs.model, calibration_piece(context, data, network), *inputs.task);
  const bool is_guessed = network.noun() == "image" &&
                          network.preprocessing.framing.resize == Resize::unless_sized &&
                          network.preprocessing.framing.crop[0] != 0;
  if (is_guessed && !context.options[option::has_begun] && data.labels.texts().empty() &&
      !data.read_tensor(0).defined())
    require_no_choice_of_crop(context, data, network, *inputs.task);
}

LoadedModel load_rival(Context& context, const Inputs& inputs, const std::string& flag,
                       const std::string& path, const Json& settled, bool may_differ) {
  Network& first = *inputs.model.network;
  const Task& task = *inputs.task;
  Json recipe = first.recipe();
  if (inputs.data->second.is_read) recipe["pairs"] = true;
  ModelFile file = open_model_file(path, recipe);
  if (file.anatomy.reads_text != first.anatomy().reads_text)
    throw InputError("{} {}: it does not read {}s, as {} does", flag, path, first.noun(), first.name());
  const HeadChoice choose = same_head(context.options, task.head);
  const bool inherits = first.tokenizer || names_callable(path);
  LoadedModel other = settled.is_null() ? load_model(
                                              context, std::move(file),
                                              [&] { return first.preprocessing.fit(inputs.example()); },
                                              inherits ? recipe : Json(), choose)
                                        : load_model_as(context, path, settled, choose);
  Network& network = *other.network;
  if (network.classes() != first.classes())
    throw InputError("{} {}: it has {} classes, and {} has {}", flag, path, network.classes(), first.name(),
                     first.classes());
  if (!other.origin.empty()) return other;
  // A copy of the first model, such as a quantised one, must get the same inputs, whichever fit it a little
  // better.
  Preprocessing& own = network.preprocessing;
  const Preprocessing& theirs = first.preprocessing;
  if (own.height == theirs.height && own.width == theirs.width && own.framing.resize == Resize::unless_sized)
    own.framing = theirs.framing;
  if (own.channels == theirs.channels) own.scaling = theirs.scaling;
  const bool takes_the_same = theirs.input_shape(1) == own.input_shape(1) && !first.is_function() &&
                              !network.is_function() &&
                              first.anatomy().input_type == network.anatomy().input_type;
  if (takes_the_same && !may_differ) return {std::move(other.network), "as for " + first.name()};
  const Piece piece = calibration_piece(context, *inputs.data, first);
  const std::int64_t differences =
      count_differences(task, answers_to(piece.batch, first, task), answers_to(piece.batch, network, task));
  if (static_cast<double>(differences) <= 0.15 * static_cast<double>(piece.indices.size()))
    other.origin = "as for " + first.name();
  calibrate(other, piece, task);
  return other;
}

}  // namespace jostle::model

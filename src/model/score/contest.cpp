#include "model/score/contest.hpp"

#include "model/data/formats.hpp"
#include "model/data/names.hpp"
#include "model/setup/side_files.hpp"
#include "model/setup/unused_options.hpp"
#include "setup/exports.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t bytes_for_sessions = std::size_t{1} << 30;
constexpr std::size_t most_groups = 10000;

bool has_side_files(const fs::path& model) {
  constexpr std::array names{"config.json",    "preprocessing.json", "preprocessor_config.json",
                             "tokenizer.json", "vocab.txt",          "classes.txt",
                             "labels.txt"};
  return std::ranges::any_of(folders_of(model), [&](const fs::path& folder) {
    return std::ranges::any_of(names, [&](const char* name) { return is_file(folder / name); });
  });
}

/// Makes the baseline the job's MODEL, unless only the new model has files that describe it.
bool lead_with_baseline(Context& context) {
  if (context.machine.device.is_cpu()) context.usual_runner = "onnxruntime";
  context.machine.session_bytes = bytes_for_sessions;
  Options& options = context.options;
  const std::string model = options[option::model];
  const std::string baseline = options[option::baseline_model];
  if (baseline.empty() || (has_side_files(model) && !has_side_files(baseline))) return false;
  options.set(option::model, baseline).set(option::baseline_model, model);
  return true;
}

Inputs inputs_of_leader(Context& context, bool is_baseline) try {
  return Inputs(context);
} catch (const InputError& error) {
  throw InputError("{}",
                   is_baseline ? replaced(error.what(), "the model's", "the baseline's") : error.what());
}

ClassList list_beside(const Network& network) {
  return find_class_list({}, folders_of(network.path()), network.classes());
}

/// Where the files beside both name the classes.
void require_same_classes(const Network& first, const Network& second) {
  const ClassList ours = list_beside(first);
  const ClassList theirs = list_beside(second);
  for (std::size_t i = 0; i < ours.size() && ours.size() == theirs.size(); ++i) {
    const auto is_theirs = [&](const std::string& name) { return names_class({theirs[i]}, name); };
    if (is_placeholder(ours[i].front()) || is_placeholder(theirs[i].front()) ||
        std::ranges::any_of(ours[i], is_theirs))
      continue;
    throw InputError(
        "the two models have other classes: number {} is '{}' for {}, and '{}' for {}; if those are the "
        "same, "
        "name the classes with --classes",
        i, one_line(ours[i].front(), 60), first.path().string(), one_line(theirs[i].front(), 60),
        second.path().string());
  }
}

bool take_same_pixels(const Network& first, const Network& second) {
  const Preprocessing& a = first.preprocessing;
  const Preprocessing& b = second.preprocessing;
  // A border has the colour that the scaling makes zero.
  const bool pads_alike = a.framing.resize != Resize::contain || first.recipe() == second.recipe();
  return std::tie(a.height, a.width, a.channels, a.framing) ==
             std::tie(b.height, b.width, b.channels, b.framing) &&
         pads_alike;
}

}  // namespace

Contest::Contest(Context& context)
    : baseline_leads(lead_with_baseline(context)),
      inputs(inputs_of_leader(context, baseline_leads)),
      context_(context) {
  const Options& options = context.options;
  Dataset& data = *inputs.data;
  Network& first = *inputs.model.network;
  refuse_unused_options(context, inputs);
  if (!options.has(option::split) &&
      std::ranges::any_of(data.labels.parts.texts(),
                          [](const std::string& name) { return part_hinted(name) == Part::test; })) {
    data.keep_to(Part::test);
    data.notes.emplace_back("Taking only the rows that the table holds out.");
  }
  require_labelled_inputs();
  settle_preprocessing(context, inputs);
  const Piece piece = calibration_piece(context, data, first);
  reading_ = settled_reading(inputs, piece.indices, answers_to(piece.batch, first, *inputs.task));
  if (data.part_of(piece.indices.front()) == Part::training)
    caveats.emplace_back("By its name this is training data, on which a model looks better than it is.");
  if (!options.has(option::baseline_model)) return;
  Network& second =
      *rival_
           .emplace(load_rival(context, inputs, baseline_leads ? "the model" : "--baseline",
                               options[option::baseline_model], {}, /*may_differ=*/!baseline_leads))
           .network;
  if (!options.has(option::classes) && inputs.task->head != Head::values) require_same_classes(first, second);

  if (!options.has(option::classes) || !baseline_leads) require_same_order(piece, second);
  if (!first.tokenizer) note_scaling(piece);
  if (!take_same_pixels(first, second)) rivals_data_ = open_dataset(options[option::data], inputs.reading);
}

void Contest::announce() {
  announce_reading(context_, inputs, reading_);
  if (rival_) announce_model(context_, *rival_);
}

void Contest::require_same_order(const Piece& piece, Network& second) const {
  const Labels& labels = inputs.data->labels;
  const ClassList list = baseline_leads ? list_beside(second) : ClassList();
  // A new model that answers in another order, and does not say so, is simply worse.
  if (inputs.task->head != Head::classes || (baseline_leads && list.empty()) ||
      std::ssize(labels.texts()) != second.classes() || std::ranges::any_of(labels.texts(), is_numeric) ||
      !std::ranges::all_of(labels.texts(),
                           [&](const std::string& name) { return list.empty() || names_class(list, name); }))
    return;
  const std::vector<Label> answers = answers_to(piece.batch, second, *inputs.task);
  const Reading own = make_classification({labels, second.classes(), list})->read(piece.indices, answers);
  // A reading that only follows the answers always fits a little better.
  const std::int64_t luck = own.doubt.empty() ? 2 : std::max(second.classes(), own.labelled / 10);
  if (own.correct > inputs.task->read(piece.indices, answers).correct + luck)
    throw InputError(
        "the two models have other classes: the answers of {} fit another order than those of {}",
        second.path().string(), inputs.model.network->path().string());
}

void Contest::note_scaling(const Piece& piece) {
  constexpr double clear_lead = 0.2;
  Network& model = *models().front()->network;
  const Network& baseline = *models().back()->network;
  if (model.is_function() || baseline.is_function()) return;
  if (model.describe_inputs() != baseline.describe_inputs()) {
    caveats.push_back(fmt::format("The two take other inputs. The model gets {}, and the baseline {}.",
                                  model.describe_inputs(), baseline.describe_inputs()));
    return;
  }
  const double accuracy =
      inputs.task->read(piece.indices, answers_to(piece.batch, model, *inputs.task)).accuracy();
  if (accuracy + clear_lead > reading_.accuracy()) return;
  if (const Calibration best = best_preset(model, piece, *inputs.task); best.accuracy > accuracy + clear_lead)
    caveats.push_back(
        fmt::format("The model got the baseline's scaling. With the preset {} it gets about {:.0f}% right; "
                    "if it is meant to "
                    "take that, say so in a preprocessing.json beside it.",
                    best.scaling.name, 100 * best.accuracy));
}

void Contest::require_labelled_inputs() const {
  Dataset& data = *inputs.data;
  const std::string path = context_.options[option::data];
  if (data.read_tensor(0).defined())
    throw InputError(
        "{}: its values are no pixels, so no camera can change them; save the images before normalising them",
        path);
  if (labelled().empty())
    throw InputError("{}: it has no labels, and a score needs them; see --labels", path);
  if (inputs.task->head == Head::labels && data.labels.are_folders)
    throw InputError(
        "{}: a folder tells one class of an input, and a multi-label score needs all; list them in a table",
        path);
  if (data.labels.groups.texts().size() > most_groups)
    throw InputError("--by {}: it has over {} different values", inputs.reading.group_column, most_groups);
}

std::vector<const LoadedModel*> Contest::models() const {
  if (!rival_) return {&inputs.model};
  return {baseline_leads ? &*rival_ : &inputs.model, baseline_leads ? &inputs.model : &*rival_};
}

std::vector<Piece> Contest::read(Indices indices) {
  std::vector<Piece> pieces{read_piece(context_, *inputs.data, indices, *inputs.model.network)};
  if (!rival_ || !rivals_data_) return pieces;
  pieces.push_back(read_piece(context_, *rivals_data_, indices, *rival_->network));
  if (pieces.front().indices != pieces.back().indices)
    throw InputError("{}: it changed while it was read", context_.options[option::data]);
  if (baseline_leads) std::ranges::reverse(pieces);
  return pieces;
}

std::vector<std::int64_t> Contest::labelled() const {
  std::vector<std::int64_t> indices = choose_all(*inputs.data);
  std::erase_if(indices, [&](std::int64_t index) { return inputs.data->labels.of(index) == Labels::none; });
  return indices;
}

}  // namespace jostle::model

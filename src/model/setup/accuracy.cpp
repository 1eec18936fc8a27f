#include "model/setup/accuracy.hpp"

namespace jostle::model {
namespace {

constexpr double suspect_accuracy = 0.5;
/// Below this, a preprocessing that was stated is held against the presets.
constexpr double doubtful_accuracy = 0.85;
constexpr double clear_lead = 0.08;
constexpr std::size_t most_data_notes = 25;

std::string warning_for(Context& context, Inputs& inputs, double accuracy) {
  Network& network = *inputs.model.network;
  if (accuracy >= doubtful_accuracy) return "";
  const bool reads_images = network.noun() == "image";
  const Piece piece = reads_images ? calibration_piece(context, *inputs.data, network) : Piece();
  if (reads_images && piece.batch.scalar_type() == at::kByte) {
    const Calibration best = best_preset(network, piece, truth_of(inputs));
    const bool is_own = best.scaling.name == network.preprocessing.scaling.name;
    const LabelReader::Reading own =
        is_own ? LabelReader::Reading()
               : inputs.labels->read(piece.indices,
                                     answers_of(run_cached(network, piece.batch, Detail::logits).logits));
    if (own.labelled > 0 && own.doubt.empty() && best.accuracy > own.accuracy() + clear_lead) {
      return fmt::format(
          "Warning: the preprocessing is probably wrong. --preprocess {} gives an accuracy of about {:.0f}%.",
          best.scaling.name, 100 * best.accuracy);
    }
  }
  // Of two classes, a guess gets half.
  if (accuracy >= (network.classes() == 2 ? suspect_accuracy + 0.1 : suspect_accuracy)) return "";
  return fmt::format(
      "Warning: so low an accuracy suggests {}, or that the labels from "
      "{} are not those of the model's classes (see --labels and --classes).",
      reads_images ? "wrong preprocessing (see --preprocess)"
                   : "the wrong column or tokenizer (see --text-column and --tokenizer)",
      inputs.data->labels.source);
}

}  // namespace

Truth truth_of(const Inputs& inputs) { return std::bind_front(&LabelReader::read, inputs.labels.get()); }

LabelReader::Reading settled_reading(const Inputs& inputs, std::span<const std::int64_t> indices,
                                     std::span<const std::int64_t> answers, bool needs_labels) {
  const Network& network = *inputs.model.network;
  if (!answers.empty() && std::ranges::max(answers) < 0)
    throw InputError("{}: its scores are NaN for every one of {}, before any change", network.name(),
                     counted(std::ssize(answers), network.noun()));
  LabelReader::Reading reading = inputs.labels->read(indices, answers);
  if (reading.doubt.empty()) return reading;
  if (needs_labels) throw InputError("{}", reading.doubt);
  reading.labelled = reading.correct = 0;
  return reading;
}

void announce_model(const Context& context, const LoadedModel& model) {
  const Network& network = *model.network;
  context.say(
      fmt::format("Preprocessing for {}: {} ({}).", network.name(), network.describe_inputs(), model.origin));
  if (!network.obstacle().empty())
    context.say(
        fmt::format("{} runs in ONNX Runtime, without gradients: {}.", network.name(), network.obstacle()));
}

void announce_accuracy(Context& context, Inputs& inputs, const LabelReader::Reading& reading,
                       std::int64_t images) {
  const Dataset& data = *inputs.data;
  const std::string noun = inputs.model.network->noun();
  const std::string drawn =
      images + std::ssize(data.notes) < data.size() ? fmt::format(", drawn from {}", data.size()) : "";
  if (!reading.doubt.empty()) {
    context.say(fmt::format("Clean accuracy: unknown. {}.", reading.doubt));
  } else if (reading.labelled == 0) {
    context.say(
        fmt::format("Clean accuracy: unknown, since there are no labels. The model's own prediction is the "
                    "label of each of {}{}.",
                    counted(images, noun), drawn));
  } else {
    context.say(fmt::format("Clean accuracy: {:.1f}% ({} of {}{}).", 100 * reading.accuracy(),
                            reading.correct, counted(reading.labelled, noun), drawn));
    if (const std::string warning = warning_for(context, inputs, reading.accuracy()); !warning.empty())
      context.say(warning);
    if (reading.labelled < images)
      context.say(fmt::format("Without a label: {}, for which the model's own prediction stands.",
                              counted(images - reading.labelled, noun)));
  }
  announce_model(context, inputs.model);
  if (!data.labels.columns.empty()) context.say(one_line(data.labels.columns));
  if (!reading.assumption.empty()) context.say(reading.assumption);
  for (const std::string& note : std::span(data.notes).first(std::min(data.notes.size(), most_data_notes)))
    context.say(note);
  if (data.notes.size() > most_data_notes)
    context.say(fmt::format("Skipped {} more corrupt images.", data.notes.size() - most_data_notes));
}

}  // namespace jostle::model

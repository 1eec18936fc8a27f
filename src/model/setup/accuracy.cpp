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
  const bool may_scale =
      reads_images && (!network.is_function() || network.anatomy().input_type != Type::uint8);
  const Piece piece = may_scale ? calibration_piece(context, *inputs.data, network) : Piece();
  if (may_scale && piece.batch.scalar_type() == at::kByte) {
    const Calibration best = best_preset(network, piece, *inputs.task);
    const bool is_own = best.scaling.name == network.preprocessing.scaling.name;
    const Reading own =
        is_own ? Reading() : inputs.task->read(piece.indices, answers_to(piece.batch, network, *inputs.task));
    if (own.labelled > 0 && own.doubt.empty() && best.accuracy > own.accuracy() + clear_lead) {
      return fmt::format(
          "Warning: the preprocessing is probably wrong. --preprocess {} gives an accuracy of about {:.0f}%.",
          best.scaling.name, 100 * best.accuracy);
    }
  }
  // Other tasks are hard to get all right.
  if (inputs.task->head != Head::classes) return "";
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

Reading settled_reading(Inputs& inputs, Indices indices, std::span<const Label> answers, bool needs_labels) {
  const Network& network = *inputs.model.network;
  if (!answers.empty() && std::ranges::none_of(answers, is_answer))
    throw InputError("{}: its scores are NaN for every one of {}, before any change", network.name(),
                     counted(std::ssize(answers), network.noun()));
  Reading reading = inputs.task->settle(indices, answers);
  if (reading.doubt.empty()) return reading;
  if (needs_labels) throw InputError("{}", reading.doubt);
  reading.labelled = reading.correct = 0;
  return reading;
}

void announce_model(const Context& context, const LoadedModel& model) {
  const Network& network = *model.network;
  context.say(
      fmt::format("Preprocessing for {}: {} ({}).", network.name(), network.describe_inputs(), model.origin));
  if (!network.obstacle().empty() && !network.is_function() && context.usual_runner == "auto")
    context.say(
        fmt::format("{} runs in ONNX Runtime, without gradients: {}.", network.name(), network.obstacle()));
}

void announce_accuracy(Context& context, Inputs& inputs, const Reading& reading, std::int64_t images) {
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

    if (reading.labelled < images)
      context.say(fmt::format("Without a label: {}, for which the model's own prediction stands.",
                              counted(images - reading.labelled, noun)));
  }
  announce_reading(context, inputs, reading);
}

void announce_reading(Context& context, Inputs& inputs, const Reading& reading) {
  const Dataset& data = *inputs.data;
  if (const std::string warning =
          reading.labelled > 0 ? warning_for(context, inputs, reading.accuracy()) : "";
      !warning.empty())
    context.say(warning);
  announce_model(context, inputs.model);
  if (inputs.task->head == Head::labels)
    context.say(
        "The model is multi-label: an answer is right if it has just the right classes, each by a chance "
        "above a half.");
  if (!data.labels.columns.empty()) context.say(one_line(data.labels.columns));
  if (!reading.assumption.empty()) context.say(reading.assumption);
  for (const std::string& note : std::span(data.notes).first(std::min(data.notes.size(), most_data_notes)))
    context.say(note);
  if (data.notes.size() > most_data_notes)
    context.say(fmt::format("Skipped {} more corrupt images.", data.notes.size() - most_data_notes));
}

}  // namespace jostle::model

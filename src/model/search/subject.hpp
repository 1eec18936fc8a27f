// What is under test: one model or several, and the inputs that they get right.
#pragma once

#include "campaign/accuracy.hpp"
#include "model/media/medium.hpp"

namespace jostle::model {

/// In rising order of severity.
enum class Fault : std::uint8_t { none, misclassification, disagreement, non_finite };
std::string_view format_as(Fault fault);

/// What the models make of one input.
struct Answer {
  /// What each model answers.
  std::vector<Label> given;
  /// With several models, only their disagreement counts as wrong.
  Fault fault = Fault::none;
  /// Whether every model gives the label, and none is tied with another answer.
  bool is_right = false;
  /// The first model's, for the label.
  float margin = 0;
  /// How far a fault is from being none.
  float clarity = 0;
  /// The first model's, if there is a fault and the pass has them.
  at::Tensor features;
};

/// One for each model.
using Passes = std::vector<Pass>;

/// A margin smaller than `tolerance` of the scores' magnitude is none.
Answer judge(const Task& task, const Passes& passes, std::int64_t row, const Label& label, float tolerance);

/// How one model does on the unchanged inputs.
struct Grade {
  Accuracy accuracy;
  /// The accuracy that blind answers would have had.
  double chance = 0;
  /// Its answer for each input.
  std::vector<Label> predictions;
  /// Whether it is tied with another on every input.
  bool is_undecided = false;
};

class Subject {
 public:
  /// Loads the models and the data, and runs up to `--set seeds` inputs. `settled` is an earlier `facts`, or
  /// null. `observe` sets the first model's taps, and says whether `seed_pass` is to have neurons. Throws
  /// InputError.
  Subject(Context& context, const Json& settled, const std::function<Detail(const Inputs&)>& observe);

  Network& model(std::size_t index = 0) const {
    return *(index == 0 ? inputs.model : others_[index - 1]).network;
  }
  std::size_t models() const { return 1 + others_.size(); }
  const Task& task() const { return *inputs.task; }
  float seed_margin(std::int64_t seed) const {
    return task().margin(row_of(seed_pass.logits, seed), seeds[seed].label).value;
  }

  /// `query` is for the first model. The others give only logits.
  Passes run(const at::Tensor& batch, const Query& query = {}) const;
  /// The same in their engines.
  Passes confirm(const at::Tensor& batch, bool with_neurons) const;
  /// With room for the rounding in which the interpreter and ONNX Runtime differ.
  Answer answer(const Passes& passes, std::int64_t row, std::int64_t seed) const;

  Inputs inputs;
  /// A dead model may leave none.
  std::vector<Seed> seeds;
  /// The ids that the inputs which are not classified correctly would have had as seeds.
  std::set<std::string> missed;
  /// One for each model.
  std::vector<Grade> grades;
  /// Null if there are no seeds.
  std::unique_ptr<Medium> medium;
  /// The first model's, with a row for each seed.
  Pass seed_pass;
  /// The median of `seed_margin`.
  float usual_margin = 0;
  /// What the set-up learnt, for the run to keep.
  Json facts;

 private:
  void load_others(const Json& settled);
  /// Every input that was drawn, and each model's pass over them.
  std::pair<std::vector<Seed>, Passes> survey(Detail detail, std::vector<std::int64_t>& indices);
  void load_seeds(Detail detail);
  void keep_representatives();
  void mark_sure_seeds();

  Context& context_;
  std::vector<LoadedModel> others_;
  /// The text model, where the first is only its head.
  std::unique_ptr<Network> encoder_;
  bool only_non_finite_;
};

}  // namespace jostle::model

// All that differs between classifiers, multi-label heads and regressions. The search, the findings and the
// score know only this.
#pragma once

#include "model/data/classes.hpp"
#include "model/network/pass.hpp"
#include "model/tasks/label.hpp"

namespace jostle::model {

/// One row of `Pass::logits`.
using Scores = std::span<const float>;

/// How far some scores are from a fault, in units like a logit's. Below 0 they are one.
struct Margin {
  float value = 0;
  /// The score that raises it and the one that lowers it, or -1.
  std::int64_t friend_column = -1;
  std::int64_t rival_column = -1;

  /// Sets the weights of those two, so that their sum with the scores moves as `sign` times the margin does.
  void set_slope(std::span<float> weights, float sign) const {
    if (friend_column >= 0) weights[friend_column] = sign;
    if (rival_column >= 0) weights[rival_column] = -sign;
  }
};

/// Odds of about 9 to 1. A model is sure above this margin, and clearly wrong as far below 0.
inline constexpr float sure_margin = 2.19F;

/// The labels of some inputs, held against a model's answers.
struct Reading {
  /// For each input. One without a label has the answer.
  std::vector<Label> labels;
  /// Of the inputs that have a label.
  std::int64_t labelled = 0;
  std::int64_t correct = 0;
  /// As in `LabelReader::Reading`.
  std::string assumption;
  std::string doubt;

  double accuracy() const { return static_cast<double>(correct) / static_cast<double>(labelled); }
};

using Indices = std::span<const std::int64_t>;

/// Several threads may use a const one at once.
class Task {
 public:
  Task(Head own, const Labels& labels) : head(own), written(labels) {}
  virtual ~Task() = default;

  /// What the model answers. Scores with a NaN give `no_answer`.
  Label decode(Scores scores) const;
  std::vector<Label> decode(const at::Tensor& logits) const;

  /// Whether the answer counts as the label.
  virtual bool agrees(const Label& answer, const Label& label) const { return answer == label; }

  virtual Margin margin(Scores scores, const Label& label) const = 0;

  /// What the rounding of a margin is in proportion to.
  virtual float magnitude(Scores /*scores*/) const { return 1; }

  /// How likely the model takes the label to be, if its scores say that.
  virtual std::optional<double> confidence(Scores /*scores*/, const Label& /*label*/) const { return {}; }

  /// For each row, a figure that is the smaller the better it fits its label.
  virtual at::Tensor losses(const at::Tensor& logits, std::span<const Label> labels) const;

  /// The classes that a label has, as places among the `names`.
  virtual std::vector<std::int64_t> classes_in(const Label& label) const;

  virtual std::string name_of(const Label& label) const = 0;

  /// As finding.json has it.
  virtual Json to_json(const Label& label) const { return classes_in(label); }

  /// What `Brief::tolerances` was or became.
  virtual std::vector<double> tolerances() const { return {}; }

  /// Reads the labels of the data at `indices`, in whichever way suits the `answers` best.
  virtual Reading read(Indices indices, std::span<const Label> answers) const;

  /// The same, and from now on they are read only in that way.
  virtual Reading settle(Indices indices, std::span<const Label> answers) { return read(indices, answers); }

  /// How often answers as frequent as these would be right if they were given blindly.
  double chance_accuracy(std::span<const Label> labels, std::span<const Label> answers) const;

  const Head head;
  /// One for each column, once it is settled.
  Names names;

 protected:
  virtual Label answer_in(Scores scores) const = 0;

  /// What the label at this place among the data's `texts` stands for. The `answer` fills any gaps.
  virtual Label meaning_of(int /*text*/, const Label& answer) const { return answer; }

  /// The labels as the data has them.
  const Labels& written;
};

/// What a task is made from.
struct Brief {
  /// They must outlive the task.
  const Labels& labels;
  /// Of the model's logits.
  std::int64_t columns;
  ClassList list;
  /// As for `LabelReader`.
  bool is_binding = false;
  std::optional<std::int64_t> offset;
  /// How far a regression may be off: one for all its values, one for each, or none to work them out.
  std::vector<double> tolerances;
};

/// Throws InputError if the labels do not suit it.
std::unique_ptr<Task> make_task(Head head, Brief brief);

// Each is in a file of its own.
std::unique_ptr<Task> make_classification(Brief brief);
std::unique_ptr<Task> make_multi_label(Brief brief);
std::unique_ptr<Task> make_regression(Brief brief);

/// The items of a label such as "[0, 2]", "['cat', 'dog']" or "cat|dog".
Names items_of(const std::string& label);

}  // namespace jostle::model

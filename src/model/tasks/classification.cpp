// One class of several is right, and the model answers with its highest score.
#include "base/errors.hpp"
#include "model/tasks/task.hpp"

namespace jostle::model {
namespace {

class Classification final : public Task {
 public:
  explicit Classification(Brief brief)
      : Task(Head::classes, brief.labels),
        reader_(brief.labels, std::move(brief.list), brief.is_binding, brief.columns, brief.offset) {}

  Margin margin(Scores scores, const Label& label) const override {
    const std::int64_t own = class_of(label);
    std::int64_t rival = own == 0 ? 1 : 0;
    for (std::int64_t i = 0; i < std::ssize(scores); ++i)
      rival = i != own && scores[i] > scores[rival] ? i : rival;
    return {own < 0 ? NAN : scores[own] - scores[rival], own, rival};
  }

  float magnitude(Scores scores) const override { return std::max(std::abs(std::ranges::max(scores)), 1.0F); }

  std::optional<double> confidence(Scores scores, const Label& label) const override {
    if (!is_answer(label)) return {};
    double odds = 0;
    for (const float score : scores) odds += std::exp(static_cast<double>(score) - scores[class_of(label)]);
    return std::isnan(odds) ? std::nullopt : std::optional(1 / odds);
  }

  at::Tensor losses(const at::Tensor& logits, std::span<const Label> labels) const override {
    // Inputs that are too large make a model surer and hardly less accurate. Smoothing the labels tells
    // against them.
    constexpr double smoothing = 0.01;
    const at::Tensor surprise = -logits.log_softmax(1);
    const at::Tensor columns = integer_list(map_to_vector(labels, class_of)).unsqueeze(1);
    return (1 - smoothing) * surprise.gather(1, columns).squeeze(1) + smoothing * surprise.mean(1);
  }

  std::string name_of(const Label& label) const override {
    const auto column = static_cast<std::size_t>(class_of(label));
    return column < names.size() ? names[column]
                                 : (is_answer(label) ? fmt::format("class {}", column) : "none");
  }

  Json to_json(const Label& label) const override { return std::max<std::int64_t>(class_of(label), 0); }

  Reading read(Indices indices, std::span<const Label> answers) const override {
    return converted(reader_.read(indices, map_to_vector(answers, class_of)));
  }

  Reading settle(Indices indices, std::span<const Label> answers) override {
    const LabelReader::Reading reading = reader_.read(indices, map_to_vector(answers, class_of));
    reader_.keep_to(reading);
    names = reader_.names();
    return converted(reading);
  }

 private:
  Label answer_in(Scores scores) const override {
    return {static_cast<double>(std::ranges::max_element(scores) - scores.begin())};
  }

  static Reading converted(const LabelReader::Reading& reading) {
    return {map_to_vector(reading.columns,
                          [](std::int64_t column) { return Label{static_cast<double>(column)}; }),
            reading.labelled, reading.correct, reading.assumption, reading.doubt};
  }

  LabelReader reader_;
};

}  // namespace

std::unique_ptr<Task> make_classification(Brief brief) {
  if (!brief.labels.several.empty())
    throw InputError(
        "{}; the model is taken for a classifier, and if it is none, give --task multi-label or regression",
        brief.labels.several);
  return std::make_unique<Classification>(std::move(brief));
}

}  // namespace jostle::model

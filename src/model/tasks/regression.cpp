// The model gives some quantities. An answer is right if each is within its tolerance.
#include <cfloat>
#include "base/errors.hpp"
#include "model/tasks/task.hpp"

namespace jostle::model {
namespace {

/// The usual tolerance, in standard deviations of the labels.
constexpr double usual_tolerance = 0.5;

class Regression final : public Task {
 public:
  explicit Regression(Brief brief)
      : Task(Head::values, brief.labels), tolerances_(std::move(brief.tolerances)) {
    for (std::int64_t column = 0; column < brief.columns; ++column)
      names.push_back(fmt::format("value {}", column + 1));
    if (tolerances_.size() == 1) tolerances_.resize(names.size(), tolerances_.front());
    if (!tolerances_.empty() && tolerances_.size() != names.size())
      throw InputError("--tolerance has {} numbers, and the model gives {}", tolerances_.size(),
                       names.size());
    for (const std::string& text : written.texts()) meanings_.push_back(values_in(text));
    if (meanings_.empty()) return;
    spread_over(written.size(), [&](std::int64_t row) -> const Label& {
      return written.of(row) == Labels::none ? no_answer : meanings_[written.of(row)];
    });
  }

  bool agrees(const Label& answer, const Label& label) const override {
    return is_answer(answer) && is_answer(label) && worst_of(answer, label).first <= 1;
  }

  /// An error of twice the tolerance is a clear fault.
  Margin margin(Scores scores, const Label& label) const override {
    if (!is_answer(label)) return {NAN};
    const auto [error, column] = worst_of(answer_in(scores), label);
    const auto value = static_cast<float>(sure_margin * (1 - error));
    return scores[column] < label[column] ? Margin{value, column, -1} : Margin{value, -1, column};
  }

  std::vector<std::int64_t> classes_in(const Label& /*label*/) const override { return {}; }
  std::string name_of(const Label& label) const override {
    return fmt::format("{:.4g}", fmt::join(label, ", "));
  }
  Json to_json(const Label& label) const override { return label; }
  std::vector<double> tolerances() const override { return tolerances_; }

  Reading settle(Indices indices, std::span<const Label> answers) override {
    spread_over(std::ssize(answers), [&](std::int64_t row) -> const Label& { return answers[row]; });
    Reading reading = read(indices, answers);
    reading.assumption = fmt::format(
        "The task is a regression: an answer is right if it is within {} of the label{}.",
        name_of(tolerances_), is_derived_ ? ", which is half a standard deviation; see --tolerance" : "");
    return reading;
  }

 private:
  Label answer_in(Scores scores) const override { return {scores.begin(), scores.end()}; }
  Label meaning_of(int text, const Label& /*answer*/) const override { return meanings_[text]; }

  /// The largest error, in tolerances, and its column.
  std::pair<double, std::int64_t> worst_of(const Label& answer, const Label& label) const {
    std::pair<double, std::int64_t> worst{0, 0};
    for (std::int64_t column = 0; column < std::ssize(label); ++column) {
      const double error =
          std::abs(answer[column] - label[column]) / (tolerances_.empty() ? FLT_MIN : tolerances_[column]);
      if (error > worst.first || std::isnan(error)) worst = {error, column};
    }
    return worst;
  }

  Label values_in(const std::string& text) const {
    const Names items =
        names.size() == 1 && !text.starts_with('[') ? Names{replaced(text, ",", ".")} : items_of(text);
    const Label values =
        map_to_vector(items, [](const std::string& item) { return parse_number(item).value_or(NAN); });
    if (values.size() == names.size() &&
        std::ranges::all_of(values, [](double x) { return std::isfinite(x); }))
      return values;
    throw InputError("{}: the label '{}' is not {}, as the model's answer is",
                     written.place_of(meanings_.size()), one_line(text, 60),
                     counted(std::ssize(names), "number"));
  }

  /// Takes the tolerances from the spread of some rows, unless there are some.
  void spread_over(std::int64_t rows, const std::function<const Label&(std::int64_t)>& row_at) {
    is_derived_ |= tolerances_.empty();
    for (std::size_t column = tolerances_.size(); column < names.size(); ++column) {
      double count = 0;
      double mean = 0;
      double squares = 0;
      for (std::int64_t row = 0; row < rows; ++row) {
        if (!is_answer(row_at(row)) || !std::isfinite(row_at(row)[column])) continue;
        const double step = row_at(row)[column] - mean;
        mean += step / ++count;
        squares += step * (row_at(row)[column] - mean);
      }
      if (squares <= 0)
        throw InputError(
            "every input has the same value, so say with --tolerance how far an answer may be off");
      tolerances_.push_back(usual_tolerance * std::sqrt(squares / count));
    }
  }

  /// Empty until there are labels or answers to take them from.
  std::vector<double> tolerances_;
  bool is_derived_ = false;
  /// For each text of the labels.
  std::vector<Label> meanings_;
};

}  // namespace

std::unique_ptr<Task> make_regression(Brief brief) { return std::make_unique<Regression>(std::move(brief)); }

}  // namespace jostle::model

#include "model/score/grading.hpp"

#include "model/front/score/sums.hpp"
#include "model/score/changes.hpp"
#include "model/score/contest.hpp"
#include "model/score/plan.hpp"
#include "model/setup/heads.hpp"
#include "model/setup/unused_options.hpp"

namespace jostle::model {
namespace {

/// A batch has about this many bytes, within limits. The threads wait for each other after each.
constexpr std::int64_t batch_bytes = 1 << 23;
constexpr std::int64_t most_draws_at_once = 1024;

/// The first inputs of the shuffle tell what blind answers would get.
constexpr std::int64_t inputs_for_chance = 1000;

/// Right answers among some draws of one input.
struct Marks {
  int draws = 0;
  /// The model's and the baseline's.
  std::array<int, 2> right{};

  void operator+=(const Marks& more) {
    *this = {draws + more.draws, {right[0] + more.right[0], right[1] + more.right[1]}};
  }

  void add_to(PairedSums& sums) const {
    if (draws == 0) return;
    sums.model.add(right[0], draws);
    sums.baseline.add(right[1], draws);
    sums.difference.add(right[0] - right[1], draws);
  }
};

/// How one input has done.
struct Sheet {
  Marks clean;
  /// By kind, and within that by strength.
  std::vector<Marks> cells;
  Label label;
  /// Each model's, before any change.
  std::array<Label, 2> answers;
};

class Grading {
 public:
  Grading(Service& service, Context& context, message::Score request)
      : service_(service),
        context_(context),
        request_(std::move(request)),
        contest_(context),
        data_(*contest_.inputs.data),
        task_(*contest_.inputs.task),
        changes_(make_changes(context, contest_.inputs)),
        cells_(static_cast<int>(changes_->kinds.size()) * changes_->strengths),
        plan_(contest_.labelled(), cells_, request_.cases, context.options[option::seed]) {
    refuse_unused_keys(context);
    sums_.strengths.resize(changes_->strengths);
    for (const std::string& kind : changes_->kinds)
      sums_.kinds.push_back({.name = kind, .strengths = std::vector<PairedSums>(changes_->strengths)});
  }

  message::ScoreSums run() && {
    contest_.announce();
    const std::size_t notes = data_.notes.size();
    const std::int64_t size = draws_at_once();
    const std::int64_t inputs_at_once = std::min(size, piece_size);
    report(0);
    for (std::span rest = plan_.entries; !rest.empty();) {
      const std::span some = rest.first(std::min<std::size_t>(rest.size(), inputs_at_once));
      grade(some, size);
      rest = rest.subspan(some.size());
    }
    if (data_.notes.size() > notes) context_.say(data_.notes[notes]);
    if (labels_.empty()) throw InputError("no image that was drawn can be read");
    for (std::size_t i = 0; const LoadedModel* model : contest_.models()) {
      const Network& network = *model->network;
      sums_.models.push_back({network.name(), network.fingerprint(),
                              fmt::format("{} ({})", network.describe_inputs(), model->origin),
                              task_.chance_accuracy(labels_, answers_.at(i++))});
    }
    sums_.input = contest_.inputs.model.network->noun();
    sums_.task = task_name(task_.head);
    const std::int64_t read = std::ssize(hashes_);
    const std::int64_t corrupt = std::ssize(plan_.entries) - read;
    sums_.labelled = std::ssize(contest_.labelled()) - corrupt;
    sums_.cases_for_input =
        static_cast<double>(plan_.cases_for_input() * (read + corrupt)) / static_cast<double>(read);
    sums_.caveats = contest_.caveats;
    if (corrupt > 0)
      sums_.caveats.push_back(fmt::format("It leaves out {}.", counted(corrupt, "corrupt image")));
    std::ranges::sort(hashes_);
    if (const std::int64_t copies = std::ssize(std::ranges::unique(hashes_)); 20 * copies > read)
      sums_.caveats.push_back(
          fmt::format("{} of the inputs are copies of others, so the intervals may be too narrow.", copies));
    return std::move(sums_);
  }

 private:
  std::int64_t draws_at_once() const {
    std::int64_t bytes = 1;
    for (const LoadedModel* model : contest_.models()) {
      const Preprocessing& input = model->network->preprocessing;
      bytes = std::max<std::int64_t>(bytes, std::int64_t{input.height} * input.width * input.channels);
    }
    return std::clamp<std::int64_t>(batch_bytes / bytes, 2, most_draws_at_once);
  }

  void report(std::int64_t more) {
    service_.send(pack(message::ScoreProgress{done_ += more, plan_.cases()}));
  }

  /// Neighbouring cells differ in kind and in strength, so that each input gets a mixture.
  Draw draw_of(std::int64_t row, int cell) const {
    const auto kinds = static_cast<int>(changes_->kinds.size());
    return {row, cell % kinds, 1 + (cell / kinds + cell % kinds) % changes_->strengths};
  }

  void require_untrained(const Piece& piece) const {
    for (std::size_t row = 0; row < piece.indices.size() && !request_.trained_on.empty(); ++row) {
      const std::string name = data_.name_of(piece.indices[row]);
      for (const std::string& key : {fmt::format("{:016x}", piece.hashes[row]), name}) {
        if (!request_.trained_on.contains(key)) continue;
        throw InputError(
            "{}: the mutants in {} were made from it, so a model that was trained on those would look better "
            "than it is; score on other inputs, or if no model here was, add --trained-on none",
            name, request_.trained_on.at(key));
      }
    }
  }

  void grade(std::span<const Plan::Entry> entries, std::int64_t size) {
    const std::vector<Piece> pieces = contest_.read(map_to_vector(entries, &Plan::Entry::index));
    const std::vector<std::int64_t>& indices = pieces.front().indices;
    require_untrained(pieces.front());
    hashes_.insert(hashes_.end(), pieces.front().hashes.begin(), pieces.front().hashes.end());
    const auto entry_at = [&](std::int64_t row) {
      return *std::ranges::lower_bound(entries, indices[row], {}, &Plan::Entry::index);
    };
    std::vector<Draw> draws;
    for (std::int64_t row = 0; row < std::ssize(indices); ++row) {
      draws.push_back({row, -1, 0});
      for (const int cell : plan_.cells_of(entry_at(row))) draws.push_back(draw_of(row, cell));
    }
    std::vector<Sheet> sheets(indices.size(), {.cells = std::vector<Marks>(cells_)});
    for (std::int64_t first = 0; first < std::ssize(draws); first += size) {
      const std::int64_t count = std::min(size, std::ssize(draws) - first);
      mark(pieces, {draws.begin() + first, draws.begin() + first + count}, sheets);
      report(count);
    }
    for (std::int64_t row = 0; row < std::ssize(indices); ++row) add(entry_at(row), sheets[row]);
  }

  void mark(const std::vector<Piece>& pieces, std::vector<Draw> draws, std::vector<Sheet>& sheets) const {
    at::Tensor batch;
    for (std::size_t model = 0; const LoadedModel* each : contest_.models()) {
      if (model < pieces.size()) batch = changes_->apply(pieces[model], draws);
      if (draws.empty()) return;
      const std::vector<Label> answers = task_.decode(each->network->logits_in_bulk(batch));
      const auto indices =
          map_to_vector(draws, [&](const Draw& draw) { return pieces.front().indices[draw.row]; });
      const std::vector<Label> labels = task_.read(indices, answers).labels;
      for (std::size_t i = 0; i < draws.size(); ++i) {
        const auto [row, kind, strength] = draws[i];
        Sheet& sheet = sheets[row];
        Marks& marks = kind < 0 ? sheet.clean : sheet.cells[kind * changes_->strengths + strength - 1];
        marks.draws = 1;
        marks.right.at(model) = task_.agrees(answers[i], labels[i]) ? 1 : 0;
        if (kind < 0) std::tie(sheet.label, sheet.answers.at(model)) = std::tie(labels[i], answers[i]);
      }
      ++model;
    }
  }

  void add(const Plan::Entry& entry, const Sheet& sheet) {
    Marks changed;
    for (auto cell = sheet.cells.begin(); KindSums& kind : sums_.kinds) {
      Marks all;
      for (PairedSums& strength : kind.strengths) {
        cell->add_to(strength);
        all += *cell++;
      }
      all.add_to(kind.all);
      changed += all;
    }
    for (int strength = 0; strength < changes_->strengths; ++strength) {
      Marks all;
      for (int cell = strength; cell < cells_; cell += changes_->strengths) all += sheet.cells[cell];
      all.add_to(sums_.strengths[strength]);
    }
    std::set<SliceSums*> slices{&sums_.all};
    for (const std::int64_t each : task_.classes_in(sheet.label))
      slices.insert(&sums_.classes[task_.names.at(each)]);
    if (data_.labels.groups.size() > 0)
      slices.insert(&sums_.groups[data_.labels.groups.text_of(entry.index)]);
    for (SliceSums* slice : slices) {
      sheet.clean.add_to(slice->clean);
      changed.add_to(slice->changed);
    }
    if (entry.place >= inputs_for_chance) return;
    labels_.push_back(sheet.label);
    for (std::size_t model = 0; model < answers_.size(); ++model)
      answers_.at(model).push_back(sheet.answers.at(model));
  }

  Service& service_;
  Context& context_;
  message::Score request_;
  Contest contest_;
  const Dataset& data_;
  const Task& task_;
  std::unique_ptr<Changes> changes_;
  int cells_;
  Plan plan_;
  std::int64_t done_ = 0;
  message::ScoreSums sums_;
  std::vector<std::uint64_t> hashes_;
  /// For the accuracy of blind answers.
  std::vector<Label> labels_;
  std::array<std::vector<Label>, 2> answers_;
};

}  // namespace

void serve_score(Service& service, Context& context) {
  service.on<message::Score>(
      [&](message::Score request) { return Grading(service, context, std::move(request)).run(); });
}

}  // namespace jostle::model

#include "model/criteria/causal.hpp"

#include "base/errors.hpp"
#include "model/criteria/families.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t max_sections = 64;
const Setting causal_sections{"k", "8", "cac: sections", 2, max_sections};
const Setting causal_significance{"significance", "0.05", "cac: of the test for independence", 1e-12, 1};
const Setting least_expected{"min_expected", "5", "cac: every cell of a table must expect this many inputs"};
const Setting causal_mode{"mode", "textbook", "cac: textbook, or published for the authors' expected counts"};

struct IndependenceTest {
  std::int64_t k;
  double critical_value;
  double min_expected;
  bool as_published;

  bool rejects(std::span<const std::uint32_t> table) const {
    std::array<double, max_sections> rows{};
    std::array<double, max_sections> columns{};
    double total = 0;
    for (std::int64_t cell = 0; cell < k * k; ++cell) {
      rows[cell / k] += table[cell];
      columns[cell % k] += table[cell];
      total += table[cell];
    }
    // The authors' code divides by the number of cells, which makes it no test of independence.
    const double divisor = as_published ? static_cast<double>(k * k) : total;
    double statistic = 0;
    for (std::int64_t cell = 0; cell < k * k; ++cell) {
      const double expected = rows[cell / k] * columns[cell % k] / divisor;
      if (total == 0 || expected == 0 || expected < min_expected) return false;
      statistic += (table[cell] - expected) * (table[cell] - expected) / expected;
    }
    return statistic >= critical_value;
  }
};

/// The state: a table of sections for each edge, and whether the edge is covered.
struct Edges {
  std::vector<std::uint32_t> tables;
  std::vector<bool> covered;
  std::int64_t count = 0;

  /// `cells` has the cell of each edge's table that an input falls in, or -1.
  void tally(const std::vector<std::int16_t>& cells) {
    const std::size_t room = tables.size() / cells.size();
    for (std::size_t edge = 0; edge < cells.size(); ++edge) {
      if (cells[edge] >= 0) ++tables[edge * room + cells[edge]];
    }
  }

  bool judge(const IndependenceTest& test) {
    const std::int64_t before = count;
    const std::size_t room = test.k * test.k;
    for (std::size_t edge = 0; edge < covered.size(); ++edge) {
      if (covered[edge] || !test.rejects(std::span(tables).subspan(edge * room, room))) continue;
      covered[edge] = true;
      ++count;
    }
    return count > before;
  }
};

std::int64_t edges_between(std::span<const std::int64_t> sizes) {
  std::int64_t edges = 0;
  for (std::size_t layer = 1; layer < sizes.size(); ++layer) edges += sizes[layer - 1] * sizes[layer];
  return edges;
}

class Causes final : public Criterion {
 public:
  Causes(const CriterionSetup& setup, IndependenceTest test)
      : sizes_(setup.sizes),
        pool_(setup.pool),
        test_(test),
        model_(setup.interventions()),
        ranges_(setup.profile()),
        edges_{std::vector<std::uint32_t>(edges_between(sizes_) * test.k * test.k),
               std::vector<bool>(edges_between(sizes_))} {
    for (std::size_t link = 0; link + 1 < sizes_.size(); ++link)
      damping_.push_back(damping_for(model_->profile_sources(link)));
  }

  double count() const override { return static_cast<double>(edges_.count); }
  double value() const override { return count() / static_cast<double>(edges_.covered.size()); }

 private:
  std::vector<std::int16_t> cells_of(const Rows& rows, std::int64_t row) const {
    const std::vector<at::Tensor> effects = model_->effects(rows.inputs.narrow(0, row, 1), damping_);
    const std::span<const float> neurons = row_of(rows.neurons, row);
    std::vector<std::int16_t> cells;
    cells.reserve(edges_.covered.size());
    std::int64_t sources = 0;
    for (std::size_t link = 0; link < effects.size(); sources += sizes_[link++]) {
      for (std::int64_t i = 0; i < sizes_[link]; ++i) {
        const std::int64_t from = ranges_.section(sources + i, neurons[sources + i], test_.k);
        for (std::int64_t j = 0; const float effect : row_of(effects[link], i)) {
          const std::int64_t to = ranges_.section(sources + sizes_[link] + j++, effect, test_.k);
          cells.push_back(static_cast<std::int16_t>(from < 0 || to < 0 ? -1 : from * test_.k + to));
        }
      }
    }
    return cells;
  }

  /// Tallies every row, and calls `after_each`.
  void tally(Edges& edges, const Rows& rows, const std::function<void()>& after_each = [] {}) const {
    for (std::int64_t first = 0, most = 4 * pool_.size(); first < rows.size(); first += most) {
      std::vector<std::vector<std::int16_t>> cells(std::min(most, rows.size() - first));
      pool_.for_each(std::ssize(cells), [&](std::int64_t i) { cells[i] = cells_of(rows, first + i); });
      for (const std::vector<std::int16_t>& each : cells) {
        edges.tally(each);
        after_each();
      }
    }
  }

  double gain_of(const Rows& rows) const override {
    Edges copy = edges_;
    tally(copy, rows);
    copy.judge(test_);
    return static_cast<double>(copy.count - edges_.count);
  }

  void take(const Rows& rows) override {
    tally(edges_, rows);
    edges_.judge(test_);
  }

  /// An edge needs hundreds of inputs, so rows that do not gain must count too, or none ever would.
  std::vector<bool> take_each(const Rows& rows) override {
    std::vector<bool> gained;
    tally(edges_, rows, [&] { gained.push_back(edges_.judge(test_)); });
    return gained;
  }

  Shape sizes_;
  ThreadPool& pool_;
  IndependenceTest test_;
  std::unique_ptr<Interventions> model_;
  Ranges ranges_;
  std::vector<at::Tensor> damping_;
  Edges edges_;
};

}  // namespace

at::Tensor damping_for(const at::Tensor& sources) {
  const at::Tensor centred = sources.to(at::kDouble) - sources.to(at::kDouble).mean(0);
  const at::Tensor strength = centred.t().mm(centred).abs().fill_diagonal_(0);
  return (1 - (strength / strength.sum(1, true)).nan_to_num(0)).to(at::kFloat);
}

double chi_squared_critical_value(double degrees_of_freedom, double significance) {
  const at::Tensor shape = at::scalar_tensor(degrees_of_freedom / 2, at::kDouble);
  double low = 0;
  double high = 10 * degrees_of_freedom + 100;
  for (int step = 0; step < 60; ++step) {
    const double middle = (low + high) / 2;
    const auto tail = at::igammac(shape, at::scalar_tensor(middle / 2, at::kDouble)).item<double>();
    (tail > significance ? low : high) = middle;
  }
  return high;
}

static std::unique_ptr<Criterion> make_cac(const CriterionSetup& setup) {
  const Tunables& tunables = setup.tunables;
  const std::int64_t k = tunables.count(causal_sections);
  const IndependenceTest test{k,
                              chi_squared_critical_value(static_cast<double>((k - 1) * (k - 1)),
                                                         tunables.number(causal_significance)),
                              tunables.number(least_expected),
                              tunables.choice(causal_mode, {"published"}) == "published"};
  if (setup.sizes.size() < 2) throw InputError("cac needs at least two layers");
  setup.require_memory("cac", [&](auto sizes) {
    return static_cast<double>(sizeof(std::uint32_t) * edges_between(sizes) * k * k);
  });
  return std::make_unique<Causes>(setup, test);
}
const CriterionKind cac_criterion{make_cac};

}  // namespace jostle::model

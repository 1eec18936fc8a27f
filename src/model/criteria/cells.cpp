// The criteria whose state is one bit for each cell: NC, KMNC, NBC, SNAC and TKNC.
#include "model/criteria/families.hpp"

namespace jostle::model {
namespace {

const Setting firing_threshold{"threshold", "0.75", "nc: a neuron is covered above this", -1e12};
const Setting scaled_layers{"scaled", "true", "nc: scale each layer to the range from 0 to 1 first"};
const Setting range_sections{"k", "100", "kmnc: sections", 1, most_count};
const Setting top_count{"k", "10", "tknc: top neurons", 1, most_count};

/// `ListCells` calls its second argument with each cell that a row covers.
template <class ListCells>
class Cells final : public Criterion {
 public:
  Cells(std::int64_t cells, ListCells list) : covered_(cells), list_(std::move(list)) {}

  double count() const override { return static_cast<double>(count_); }
  double value() const override { return count() / static_cast<double>(covered_.size()); }

 private:
  double gain_of(const Rows& rows) const override {
    Cells copy = *this;
    copy.take_each(rows);
    return copy.count() - count();
  }

  std::vector<bool> take_each(const Rows& rows) override {
    std::vector<bool> gained;
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      const std::int64_t before = count_;
      list_(row_of(rows.neurons, row), [&](std::int64_t cell) {
        count_ += covered_[cell] ? 0 : 1;
        covered_[cell] = true;
      });
      gained.push_back(count_ > before);
    }
    return gained;
  }

  std::vector<bool> covered_;
  std::int64_t count_ = 0;
  ListCells list_;
};

template <class ListCells>
std::unique_ptr<Criterion> make_cells(std::int64_t cells, ListCells list) {
  return std::make_unique<Cells<ListCells>>(cells, std::move(list));
}

std::unique_ptr<Criterion> make_corners(const CriterionSetup& setup, bool has_lower) {
  return make_cells(setup.neurons() * (has_lower ? 2 : 1),
                    [ranges = Ranges(setup.profile()), has_lower](std::span<const float> row, auto cover) {
                      for (std::int64_t i = 0; i < std::ssize(row); ++i) {
                        if (row[i] > ranges.highest[i]) cover(i);
                        if (has_lower && row[i] < ranges.lowest[i]) cover(std::ssize(row) + i);
                      }
                    });
}

}  // namespace

static std::unique_ptr<Criterion> make_nc(const CriterionSetup& setup) {
  const double threshold = setup.tunables.number(firing_threshold);
  const bool scales = setup.tunables.flag(scaled_layers);
  return make_cells(setup.neurons(), [=, sizes = setup.sizes](std::span<const float> row, auto cover) {
    for_each_layer(row, sizes, [&](std::span<const float> layer, std::int64_t start) {
      const auto [lowest, highest] = std::ranges::minmax(layer);
      if (scales && lowest == highest) return;
      const double bar = scales ? lowest + threshold * (static_cast<double>(highest) - lowest) : threshold;
      for (std::int64_t i = 0; i < std::ssize(layer); ++i) {
        if (layer[i] > bar) cover(start + i);
      }
    });
  });
}
const CriterionKind nc_criterion{make_nc, /*is_warmed=*/true};

static std::unique_ptr<Criterion> make_kmnc(const CriterionSetup& setup) {
  const std::int64_t k = setup.tunables.count(range_sections);
  setup.require_memory("kmnc",
                       [&](auto sizes) { return static_cast<double>(k * c10::sum_integers(sizes)) / 8; });
  return make_cells(k * setup.neurons(),
                    [k, ranges = Ranges(setup.profile())](std::span<const float> row, auto cover) {
                      for (std::int64_t i = 0; i < std::ssize(row); ++i) {
                        if (const std::int64_t section = ranges.section(i, row[i], k); section >= 0)
                          cover(i * k + section);
                      }
                    });
}
const CriterionKind kmnc_criterion{make_kmnc, /*is_warmed=*/true};

const CriterionKind nbc_criterion{[](const auto& setup) { return make_corners(setup, /*has_lower=*/true); }};
const CriterionKind snac_criterion{
    [](const auto& setup) { return make_corners(setup, /*has_lower=*/false); }};

static std::unique_ptr<Criterion> make_tknc(const CriterionSetup& setup) {
  return make_cells(setup.neurons(), [k = setup.tunables.count(top_count), sizes = setup.sizes](
                                         std::span<const float> row, auto cover) {
    for_each_layer(row, sizes, [&](std::span<const float> layer, std::int64_t start) {
      for (const std::int32_t position : top_positions(layer, k)) cover(start + position);
    });
  });
}
const CriterionKind tknc_criterion{make_tknc, /*is_warmed=*/true};

}  // namespace jostle::model

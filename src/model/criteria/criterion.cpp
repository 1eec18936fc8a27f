#include "model/criteria/criterion.hpp"

#include <fmt/ranges.h>

#include <numeric>

#include "base/errors.hpp"
#include "model/criteria/families.hpp"
#include "model/front/options.hpp"

namespace jostle::model {
namespace {

const Setting warm_start{"warm_start_with_whole_profile", "",
                         "commit the profile first; by default only when fuzzing"};

const CriterionKind& kind_named(const std::string& given) {
#define JOSTLE_CRITERION(name) \
  if (lower_case(given) == #name) return name##_criterion;
#include "model/criteria.inc"
#undef JOSTLE_CRITERION
  throw InputError("--criterion {}: no such criterion; the criteria are {}", given,
                   fmt::join(coverage_criteria(), ", "));
}

std::vector<std::int64_t> finite_positions(const Rows& rows) {
  // Any NaN or infinity makes the sum of a row's zeros NaN.
  const at::Tensor sums = (rows.neurons * 0).sum(1);
  std::vector<std::int64_t> positions;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    if (sums.const_data_ptr<float>()[row] == 0) positions.push_back(row);
  }
  return positions;
}

}  // namespace

Rows Rows::select(const std::vector<std::int64_t>& positions) const {
  if (std::ssize(positions) == size()) return {neurons.contiguous(), classes, inputs};
  const at::Tensor index = integer_list(positions);
  Rows chosen{neurons.index_select(0, index), {}, inputs.defined() ? inputs.index_select(0, index) : inputs};
  for (std::size_t i = 0; i < positions.size() && !classes.empty(); ++i)
    chosen.classes.push_back(classes[positions[i]]);
  return chosen;
}

Rows finite_rows(const Rows& rows) { return rows.select(finite_positions(rows)); }

double Criterion::probe(const Rows& rows) const {
  const Rows finite = finite_rows(rows);
  return finite.size() > 0 ? gain_of(finite) : 0;
}

void Criterion::commit(const Rows& rows) {
  if (const Rows finite = finite_rows(rows); finite.size() > 0) take(finite);
}

std::vector<bool> Criterion::offer(const Rows& rows) {
  const std::vector<std::int64_t> positions = finite_positions(rows);
  std::vector<bool> gained(rows.size());
  if (positions.empty()) return gained;
  const std::vector<bool> finite = take_each(rows.select(positions));
  for (std::size_t i = 0; i < positions.size(); ++i) gained[positions[i]] = finite[i];
  return gained;
}

void CriterionSetup::require_memory(
    std::string_view name, const std::function<double(std::span<const std::int64_t>)>& bytes_for) const {
  const double limit = memory_limit();
  if (bytes_for(sizes) <= limit) return;
  // The latest layers tell the most, so the advice is as many of those as fit.
  Shape fitting;
  std::vector<std::size_t> layers;
  const std::vector<std::int64_t> chosen = tunables.counts(layers_setting.within(INT32_MIN, INT32_MAX));
  for (std::size_t layer = sizes.size(); layer-- > 0 && layers.size() < 6;) {
    fitting.insert(fitting.begin(), sizes[layer]);
    if (bytes_for(fitting) <= limit) {
      layers.insert(layers.begin(), chosen.empty() ? layer : chosen[layer]);
    } else {
      fitting.erase(fitting.begin());
    }
  }
  throw InputError(
      "{} would take {:.0f} MB on these layers, past the limit of {:.0f}; {}raise --set criterion_mb", name,
      bytes_for(sizes) / 0x1p20, limit / 0x1p20,
      layers.empty() ? ""
                     : fmt::format("choose fewer, such as --set layers={}, or ", fmt::join(layers, ",")));
}

void require_criterion(const std::string& name) { kind_named(name); }

std::unique_ptr<Criterion> make_criterion(const std::string& name, const CriterionSetup& setup) {
  const CriterionKind& kind = kind_named(name);
  std::unique_ptr<Criterion> criterion = kind.make(setup);
  if (setup.tunables.flag(warm_start, setup.warms && kind.is_warmed)) criterion->commit(setup.profile());
  return criterion;
}

Ranges::Ranges(const Rows& profile) {
  const auto [low, high] = profile.neurons.aminmax(0, /*keepdim=*/true);
  std::ranges::copy(row_of(low, 0), std::back_inserter(lowest));
  std::ranges::copy(row_of(high, 0), std::back_inserter(highest));
}

std::vector<bool> in_any_layer(const std::vector<std::vector<bool>>& layers) {
  std::vector<bool> any(layers.front().size());
  for (const std::vector<bool>& layer : layers)
    std::transform(any.begin(), any.end(), layer.begin(), any.begin(), std::logical_or());
  return any;
}

std::vector<std::int32_t> top_positions(std::span<const float> values, std::int64_t k) {
  std::vector<std::int32_t> positions(values.size());
  std::iota(positions.begin(), positions.end(), 0);
  const auto end = positions.begin() + std::min(k, std::ssize(values));
  std::partial_sort(positions.begin(), end, positions.end(), [&](std::int32_t a, std::int32_t b) {
    return values[a] > values[b] || (values[a] == values[b] && a < b);
  });
  positions.erase(end, positions.end());
  return positions;
}

}  // namespace jostle::model

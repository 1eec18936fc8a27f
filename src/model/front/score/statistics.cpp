#include "model/front/score/statistics.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

namespace jostle {
namespace {

double normal_tail(double z) { return std::erfc(z / std::numbers::sqrt2) / 2; }

/// The inverse of that.
double normal_point(double tail) {
  double low = 0;
  double high = 40;
  while (high - low > 1e-12) (normal_tail((low + high) / 2) > tail ? low : high) = (low + high) / 2;
  return low;
}

const double interval_z = normal_point(loss_level);

/// Of the mean over all draws, by how far each input's total is from its share of the whole.
double variance_of(const Sums& sums) {
  const double mean = sums.total / sums.draws;
  const double squares = sums.total_squared - 2 * mean * sums.product + mean * mean * sums.draws_squared;
  return std::max(squares, 0.0) / (sums.draws * sums.draws);
}

/// As Agresti and Min do, it counts one more input on which the models differ. Where none does, the interval
/// is Wilson's for no event.
double error_of_difference(const Sums& sums) {
  return std::max(std::sqrt(variance_of(sums) + 1 / (sums.inputs * sums.inputs)),
                  interval_z / (sums.inputs + interval_z * interval_z));
}

}  // namespace

Estimate share_of(const Sums& sums) {
  if (sums.inputs == 0) return {.high = 1};
  const double share = sums.total / sums.draws;
  const double spread = share * (1 - share);
  const double count =
      spread > 0 ? std::clamp(spread / variance_of(sums), sums.inputs, sums.draws) : sums.inputs;
  const double pull = interval_z * interval_z / count;
  const double middle = (share + pull / 2) / (1 + pull);
  const double half = std::sqrt(pull * (spread + pull / 4)) / (1 + pull);
  return {share, std::clamp(middle - half, 0.0, share), std::clamp(middle + half, share, 1.0),
          std::llround(sums.inputs)};
}

Estimate difference_of(const Sums& sums) {
  if (sums.inputs == 0) return {.low = -1, .high = 1};
  const double mean = sums.total / sums.draws;
  const double half = interval_z * error_of_difference(sums);
  return {mean, std::max(mean - half, -1.0), std::min(mean + half, 1.0), std::llround(sums.inputs)};
}

double chance_of_such_loss(const Sums& differences, double allowed) {
  if (differences.inputs == 0) return 1;
  return normal_tail((-differences.total / differences.draws - allowed) / error_of_difference(differences));
}

std::vector<bool> significant_by_holm(const std::vector<double>& chances, double level) {
  std::vector<std::size_t> order(chances.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t test) { return chances[test]; });
  std::vector<bool> significant(chances.size());
  for (std::size_t left = order.size(); const std::size_t test : order) {
    if (chances[test] * static_cast<double>(left--) >= level) break;
    significant[test] = true;
  }
  return significant;
}

double detectable_loss(const Sums& differences, std::size_t tests) {
  if (differences.inputs == 0) return 1;
  const double reach = std::pow(normal_point(loss_level / static_cast<double>(tests)) + normal_point(0.2), 2);
  // A loss brings a variance of its own, at most that of whole inputs which go wrong.
  const double own = reach / differences.inputs / 2;
  return std::min(own + std::sqrt(own * own + reach * variance_of(differences)), 1.0);
}

}  // namespace jostle

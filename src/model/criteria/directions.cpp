#include "model/criteria/directions.hpp"

#include <numbers>
#include <numeric>

#include "base/random.hpp"
#include "model/network/pass.hpp"

namespace jostle::model {
namespace {

constexpr double wanted_recall = 0.96;
constexpr std::int64_t trial_pairs = 2000;
constexpr std::int64_t most_planes = 16;
constexpr std::int64_t most_tables = 64;
constexpr std::int64_t members_per_block = 2048;
constexpr std::int64_t queries_at_once = 64;
constexpr std::int32_t no_member = -1;

struct Link {
  std::int32_t member;
  std::int32_t table;
};

/// In an order that the compiler may vectorise.
float dot(std::span<const float> a, std::span<const float> b) {
  constexpr std::size_t lanes = 8;
  std::array<float, lanes> sums{};
  std::size_t i = 0;
  for (; i + lanes <= a.size(); i += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return std::reduce(sums.begin(), sums.end());
}

at::Tensor normal_draws(at::IntArrayRef shape, Random& random) {
  const at::Tensor draws = at::empty(shape);
  std::generate_n(draws.data_ptr<float>(), draws.numel(), [&] { return random.normal(); });
  return draws;
}

/// As many as leave about `most_tables` to reach the recall.
std::int64_t planes_for(double cosine) {
  // A random plane leaves two vectors on one side unless it passes between them.
  const double same_side = 1 - std::acos(cosine) / std::numbers::pi;
  const double in_one_table = 1 - std::pow(1 - wanted_recall, 1.0 / most_tables);
  return std::llround(std::clamp<double>(std::log(in_one_table) / std::log(same_side), 1, most_planes));
}

/// [size, planes, tables]. A table's planes are at right angles as far as there is room, which evens out its
/// buckets. No formula gives the recall then, so tables are added until enough pairs at the threshold meet.
at::Tensor draw_planes(std::int64_t size, double cosine, Random& random) {
  const std::int64_t count = planes_for(cosine);
  const at::Tensor firsts = normal_draws({trial_pairs, size}, random);
  const at::Tensor away = normal_draws({trial_pairs, size}, random);
  const at::Tensor own = firsts / firsts.norm(2, 1, true);
  const at::Tensor across = away - own * (away * own).sum(1, true);
  const at::Tensor others =
      cosine * own + std::sqrt(1 - cosine * cosine) * across / across.norm(2, 1, true).clamp_min(1e-6);
  std::vector<at::Tensor> tables;
  const at::Tensor met = at::zeros({trial_pairs}, at::kBool);
  while (met.sum().item<double>() < wanted_recall * trial_pairs && std::ssize(tables) < 2 * most_tables) {
    const at::Tensor frame = std::get<0>(at::linalg_qr(normal_draws({std::max(size, count), count}, random)));
    tables.push_back(frame.slice(0, 0, size));
    met.logical_or_((own.mm(tables.back()) * others.mm(tables.back()) >= 0).all(1));
  }
  return at::stack(tables, 2);
}

}  // namespace

Directions::Directions(std::int64_t size, double threshold, bool hashes, std::uint64_t seed)
    : least_cosine_(static_cast<float>(1 - threshold * threshold / 2)),
      members_(at::empty({members_per_block, size + 1})) {
  if (!hashes) return;
  Random random(seed);
  const at::Tensor planes = draw_planes(size, std::clamp<double>(least_cosine_, -0.9, 1 - 1e-9), random);
  tables_ = planes.size(2);
  planes_ = at::constant_pad_nd(planes.flatten(1), {0, 0, 0, 1});
  newest_.resize(tables_ << planes.size(1), no_member);
}

std::int64_t Directions::bytes() const { return count_ * 4 * (members_.size(1) + tables_); }

at::Tensor Directions::units_of(const at::Tensor& rows) {
  const at::Tensor lengths = rows.norm(2, 1, true);
  return at::cat({(rows / lengths).nan_to_num(0, 0, 0), (lengths == 0).to(at::kFloat)}, 1);
}

std::vector<std::int32_t> Directions::buckets_of(const at::Tensor& units) const {
  const std::int64_t planes = planes_.size(1) / tables_;
  const at::Tensor sides = units.mm(planes_);
  std::vector<std::int32_t> buckets(units.size(0) * tables_);
  for (std::int64_t row = 0; row < units.size(0); ++row) {
    const std::span own = std::span(buckets).subspan(row * tables_, tables_);
    const std::span<const float> side = row_of(sides, row);
    std::iota(own.begin(), own.end(), 0);
    for (std::int64_t plane = 0; plane < planes; ++plane) {
      for (std::size_t table = 0; table < own.size(); ++table)
        own[table] = 2 * own[table] + (side[plane * own.size() + table] > 0 ? 1 : 0);
    }
  }
  return buckets;
}

std::vector<bool> Directions::search_all(const at::Tensor& units) const {
  at::Tensor best = at::full({units.size(0)}, -2.0F);
  // A mutant is most often near a recent member.
  for (std::int64_t end = count_; end > 0 && best.min().item<float>() < least_cosine_;
       end -= members_per_block)
    best = best.maximum(
        units.mm(members_.slice(0, std::max<std::int64_t>(end - members_per_block, 0), end).t()).amax(1));
  return map_to_vector(row_of(best.view({1, -1}), 0), [&](float cosine) { return cosine >= least_cosine_; });
}

bool Directions::is_near_in(std::span<const float> unit, std::span<const std::int32_t> buckets) const {
  const float* members = members_.const_data_ptr<float>();
  // Nearly all of the time goes into waiting for memory, so the buckets are walked side by side, and each
  // member is asked for a round before it is read.
  std::array<Link, 2 * most_tables> front{};
  std::size_t open = 0;
  const auto visit = [&](std::int32_t member, std::int32_t table) {
    if (member == no_member) return;
    front[open++] = {member, table};
    __builtin_prefetch(members + member * unit.size());
    __builtin_prefetch(members + (member * unit.size()) + 16);
    __builtin_prefetch(&older_[member * tables_ + table]);
  };
  for (std::int32_t table = 0; table < tables_; ++table) visit(newest_[buckets[table]], table);
  while (open > 0) {
    for (const auto [member, table] : std::span(front).first(std::exchange(open, 0))) {
      if (dot(unit, {members + member * unit.size(), unit.size()}) >= least_cosine_) return true;
      visit(older_[member * tables_ + table], table);
    }
  }
  return false;
}

std::vector<bool> Directions::search_buckets(const at::Tensor& units) const {
  const std::vector<std::int32_t> buckets = buckets_of(units);
  const auto own = [&](std::int64_t row) { return std::span(buckets).subspan(row * tables_, tables_); };
  std::vector<bool> near(units.size(0));
  for (std::int64_t row = 0; row < std::ssize(near); ++row) {
    for (const std::int32_t bucket : own(std::min(row + 1, std::ssize(near) - 1)))
      __builtin_prefetch(&newest_[bucket]);
    near[row] = is_near_in(row_of(units, row), own(row));
  }
  return near;
}

std::vector<bool> Directions::has_near(const at::Tensor& rows) const {
  return planes_.defined() ? search_buckets(units_of(rows)) : search_all(units_of(rows));
}

void Directions::add(const at::Tensor& rows) {
  const at::Tensor units = units_of(rows);
  const std::int64_t first = std::exchange(count_, count_ + rows.size(0));
  if (count_ > members_.size(0)) members_.resize_({count_ + count_ / 2, members_.size(1)});
  members_.slice(0, first, count_).copy_(units);
  if (!planes_.defined()) return;
  for (std::int64_t i = 0; const std::int32_t bucket : buckets_of(units))
    older_.push_back(std::exchange(newest_[bucket], static_cast<std::int32_t>(first + i++ / tables_)));
}

std::vector<bool> Directions::add_new(const at::Tensor& rows) {
  std::vector<bool> all;
  for (const at::Tensor& part : rows.split(queries_at_once)) {
    const at::Tensor units = units_of(part);
    std::vector<std::int64_t> added;
    for (std::int64_t row = 0; const bool is_near : has_near(part)) {
      all.push_back(!is_near && std::ranges::none_of(added, [&](std::int64_t other) {
        return dot(row_of(units, row), row_of(units, other)) >= least_cosine_;
      }));
      if (all.back()) added.push_back(row);
      ++row;
    }
    if (!added.empty()) add(part.index_select(0, integer_list(added)));
  }
  return all;
}

}  // namespace jostle::model

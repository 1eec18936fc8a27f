// Criteria whose state is a set of keys, and TKNP, whose keys are hashes of patterns.
#include <unordered_set>

#include "base/random.hpp"
#include "model/criteria/families.hpp"

namespace jostle::model {
namespace {

const Setting pattern_size{"k", "50", "tknp: top neurons", 1, most_count};
const Setting pattern_order{"ordered", "true", "tknp: the order of the top neurons is part of a pattern"};

class KeySet final : public Criterion {
 public:
  explicit KeySet(KeysOf keys_of) : keys_of_(std::move(keys_of)) {}

  double count() const override { return static_cast<double>(seen_.size()); }
  bool is_full() const override { return seen_.size() >= max_keys; }

 private:
  /// About 350 MB. Two patterns among as many share a 64-bit hash once in 500,000 runs.
  static constexpr std::size_t max_keys = 1 << 23;

  double gain_of(const Rows& rows) const override {
    std::unordered_set<std::int64_t> fresh;
    for (const std::optional<std::int64_t>& key : keys_of_(rows)) {
      if (key && !seen_.contains(*key) && !is_full()) fresh.insert(*key);
    }
    return static_cast<double>(fresh.size());
  }

  std::vector<bool> take_each(const Rows& rows) override {
    return map_to_vector(keys_of_(rows), [&](std::optional<std::int64_t> key) {
      return key && !is_full() && seen_.insert(*key).second;
    });
  }

  KeysOf keys_of_;
  std::unordered_set<std::int64_t> seen_;
};

}  // namespace

std::unique_ptr<Criterion> make_key_set(KeysOf keys_of) {
  return std::make_unique<KeySet>(std::move(keys_of));
}

static std::unique_ptr<Criterion> make_tknp(const CriterionSetup& setup) {
  const std::int64_t k = setup.tunables.count(pattern_size);
  const bool ordered = setup.tunables.flag(pattern_order);
  return make_key_set([=, sizes = setup.sizes, &pool = setup.pool](const Rows& rows) {
    std::vector<std::optional<std::int64_t>> keys(rows.size());
    pool.for_each(rows.size(), [&](std::int64_t row) {
      std::uint64_t hash = 0;
      for_each_layer(row_of(rows.neurons, row), sizes,
                     [&](std::span<const float> layer, std::int64_t /*start*/) {
                       std::vector<std::int32_t> top = top_positions(layer, k);
                       if (!ordered) std::ranges::sort(top);
                       for (const std::int32_t position : top) hash = Random(hash, position).bits();
                     });
      keys[row] = static_cast<std::int64_t>(hash);
    });
    return keys;
  });
}
const CriterionKind tknp_criterion{make_tknp};

}  // namespace jostle::model

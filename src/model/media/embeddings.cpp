#include "base/markdown.hpp"
#include "model/media/medium.hpp"
#include "model/mutate/sentence.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t coordinates_per_step = 5;

/// Of all entries of all embeddings.
struct Spread {
  double mean, deviation, lowest, highest;
};

class EmbeddingMutator final : public Mutator {
 public:
  EmbeddingMutator(const Tunables& tunables, const std::vector<Seed>& seeds, Spread spread)
      : seeds_(seeds), spread_(spread), kinds_(tunables.words(mutations_setting)) {
    if (kinds_.empty()) kinds_ = {"normal"};
    for (const std::string& kind : kinds_) {
      if (!contains(std::array{"normal", "flip", "uniform"}, kind))
        throw InputError("--set mutations: '{}' is not one of those for embeddings: normal, flip, uniform",
                         kind);
    }
  }

  std::vector<std::optional<Mutant>> children(std::span<const Mutant> parents, std::uint64_t seed) override {
    Random random(seed);
    std::vector<std::optional<Mutant>> drawn;
    for (Mutant child : parents) {
      const std::string& kind = random.pick(kinds_);
      for (std::int64_t i = 0; i < coordinates_per_step; ++i) overwrite(child, kind, random);
      drawn.emplace_back(std::move(child));
    }
    return drawn;
  }

  Outcomes& outcomes() override { return outcomes_; }

 private:
  void overwrite(Mutant& mutant, const std::string& kind, Random& random) const {
    const std::span<const float> own = row_of(seeds_[mutant.seed].vector, 0);
    const std::size_t at = random.between(0, std::ssize(own) - 1);
    const auto earlier = std::ranges::find(mutant.edits, at, &Edit::begin);
    double value = -(earlier == mutant.edits.end() ? own[at] : earlier->value);
    if (kind == "normal") value = spread_.mean + spread_.deviation * random.normal();
    if (kind == "uniform") value = random.uniform(spread_.lowest, spread_.highest);
    if (earlier != mutant.edits.end()) mutant.edits.erase(earlier);
    mutant.edits.push_back({kind, at, at + 1, "", static_cast<float>(value)});
  }

  const std::vector<Seed>& seeds_;
  Spread spread_;
  Names kinds_;
  Outcomes outcomes_;
};

class Embeddings final : public Medium {
 public:
  Embeddings(Context& context, const std::vector<Seed>& seeds) : context_(context), seeds_(seeds) {
    const at::Tensor all = at::cat(map_to_vector(seeds, &Seed::vector));
    spread_ = {all.mean().item<double>(), all.std(/*unbiased=*/false).item<double>(),
               all.min().item<double>(), all.max().item<double>()};
  }

  std::string noun() const override { return "embedding"; }

  at::Tensor batch_of(std::span<const Mutant> mutants) const override {
    at::Tensor batch = at::empty({std::ssize(mutants), seeds_.front().vector.size(1)});
    for (std::int64_t row = 0; row < batch.size(0); ++row) {
      std::ranges::copy(row_of(seeds_[mutants[row].seed].vector, 0), mutable_row_of(batch, row).begin());
      for (const Edit& edit : mutants[row].edits) mutable_row_of(batch, row)[edit.begin] = edit.value;
    }
    return batch;
  }

  std::map<std::string, double> measure(const Mutant& mutant) const override {
    return {{"valid_faults", is_valid(mutant)}, {"edits", size_of(mutant)}};
  }

  Depiction depict(const Mutant& mutant) const override {
    const Seed& seed = seeds_[mutant.seed];
    Json edits = Json::array();
    std::string table = "| Coordinate | Seed | Mutant |\n|---|---|---|";
    for (const Edit& edit : in_order(mutant.edits)) {
      const float old = row_of(seed.vector, 0)[edit.begin];
      edits.push_back(
          {{"kind", edit.kind}, {"coordinate", edit.begin}, {"before", old}, {"after", edit.value}});
      table += fmt::format("\n| {} | {:.4g} | {:.4g} |", edit.begin, old, edit.value);
    }
    Depiction depiction{
        fmt::format("{} of {} changed", edits.size(), counted(seed.vector.size(1), "coordinate")),
        table,
        "The mutant is an embedding, and no text is known that has it.",
        {{"edits", edits}, {"valid", is_valid(mutant)}}};
    if (seed.text.empty()) return depiction;
    depiction.exhibit = fenced(seed.text) + "\n\n" + table;
    depiction.fields["diff"] = Json::array({{{"state", "same"}, {"text", seed.text}}});
    depiction.files["seed.txt"] = seed.text;
    return depiction;
  }

  std::unique_ptr<Mutator> mutator(bool /*aims*/) const override {
    return std::make_unique<EmbeddingMutator>(context_.tunables, seeds_, spread_);
  }

 private:
  /// As for the words of a text: a tenth may change, or else one step's worth.
  bool is_valid(const Mutant& mutant) const {
    return std::ssize(mutant.edits) <= std::max(seeds_.front().vector.size(1) / 10, coordinates_per_step);
  }

  Context& context_;
  const std::vector<Seed>& seeds_;
  Spread spread_{};
};

}  // namespace

std::unique_ptr<Medium> make_embeddings(Context& context, const std::vector<Seed>& seeds) {
  return std::make_unique<Embeddings>(context, seeds);
}

}  // namespace jostle::model

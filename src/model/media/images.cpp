#include <fmt/ranges.h>

#include "model/data/image_file.hpp"
#include "model/media/image_shrinker.hpp"
#include "model/media/medium.hpp"
#include "model/mutate/stylist.hpp"

namespace jostle::model {
namespace {

/// DLFuzz's bound on a perturbation that cannot be seen.
constexpr double imperceptible = 0.02;

std::unique_ptr<Stylist> stylist_for(Context& context) {
  if (!context.options.has(option::style)) return nullptr;
  const Style style = context.options[option::style];
  return std::make_unique<Stylist>(style.encoder, style.decoder, style.paintings, context.machine);
}

class ImageMutator final : public Mutator {
 public:
  ImageMutator(Context& context, const std::vector<Seed>& seeds, const std::string& usual_set)
      : pool_(context.machine.pool),
        seeds_(seeds),
        stylist_(stylist_for(context)),
        menu_(context.tunables, stylist_.get(), usual_set),
        validity_(context.tunables) {
    // Networks that do not fit must show before the run begins.
    if (stylist_) stylist_->paint(seeds.front().image, 0, 1);
  }

  std::vector<std::optional<Mutant>> children(std::span<const Mutant> parents, std::uint64_t seed) override {
    std::vector<std::optional<Mutant>> drawn(parents.size());
    pool_.for_each(std::ssize(parents), [&](std::int64_t i) {
      Random random(seed, i);
      drawn[i] = mutate(parents[i], seeds_[parents[i].seed].image, menu_, validity_, random);
    });
    return drawn;
  }

  void learn(const Mutant& child, bool broke) override {
    menu_.learn(child.steps.back(), broke);
    // Both steps show in the finding, so both count toward their families' shares.
    if (broke && menu_.is_camera() && child.steps.size() > 1) menu_.learn(child.steps.front(), broke);
  }
  Outcomes& outcomes() override { return menu_.outcomes; }

  Mutant remake(const Json& entry) const override {
    Mutant mutant{entry.at("seed")};
    for (const Json& step : entry.at("steps"))
      mutant.steps.emplace_back(step_from_json(step)).stylist = stylist_.get();
    mutant.image = apply_all(mutant.steps, seeds_.at(mutant.seed).image);
    return mutant;
  }

  /// Only the seed can still take any geometric step. From 0.6 to 0.85 did equally well on CIFAR-10 and
  /// MNIST.
  double from_seed_chance() const override { return 0.75; }
  bool is_realistic() const override { return menu_.is_camera(); }

 private:
  ThreadPool& pool_;
  const std::vector<Seed>& seeds_;
  std::unique_ptr<Stylist> stylist_;
  Menu menu_;
  Validity validity_;
};

/// Grey where nothing changed, with the largest change at black or white.
Image difference_of(const Image& seed, const Image& mutant, int largest) {
  Image difference = seed;
  const float gain = 127.5F / static_cast<float>(std::max(largest, 1));
  std::ranges::transform(seed.values, mutant.values, difference.values.begin(),
                         [&](float from, float to) { return to_pixel(127.5F + gain * (to - from)); });
  return difference;
}

class Images final : public Medium {
 public:
  Images(Context& context, const std::vector<Seed>& seeds, std::string usual_set)
      : context_(context), seeds_(seeds), usual_set_(std::move(usual_set)), validity_(context.tunables) {}

  std::string noun() const override { return "image"; }
  Mutant unchanged(std::int64_t seed) const override { return {seed, seeds_[seed].image}; }

  at::Tensor batch_of(std::span<const Mutant> mutants) const override {
    return stack(map_to_vector(mutants, [](const Mutant& mutant) { return &mutant.image; }));
  }

  double size_of(const Mutant& mutant) const override { return distance(seed_of(mutant), mutant.image).l2; }

  std::string cause_of(const Mutant& mutant) const override {
    if (!is_by_camera(mutant.steps)) return "";
    const auto share = [](const Step& step) { return step.amount / step.kind->camera->plain_strength; };
    return std::ranges::max(mutant.steps, {}, share).kind->family();
  }

  /// Each is further toward the strongest that is plain.
  std::vector<Mutant> stronger(const Mutant& mutant) const override {
    if (!is_by_camera(mutant.steps)) return {};
    std::vector<std::vector<Step>> ladder{mutant.steps};
    for (std::size_t turn = 0, failures = 0; failures < mutant.steps.size(); ++turn) {
      std::vector<Step> steps = ladder.back();
      Step& step = steps[turn % steps.size()];
      step.amount += step.kind->unit;
      failures = are_plain(steps) ? 0 : failures + 1;
      if (failures == 0) ladder.push_back(std::move(steps));
    }
    std::vector<Mutant> mutants;
    for (const std::size_t rung : std::set{ladder.size() / 3, ladder.size() - 1}) {
      if (rung > 0) mutants.push_back({mutant.seed, apply_all(ladder[rung], seed_of(mutant)), ladder[rung]});
    }
    return mutants;
  }

  std::map<std::string, double> measure(const Mutant& mutant) const override {
    const Distance apart = distance(seed_of(mutant), mutant.image);
    // A chain of steps was checked when it was made.
    return {{"valid_faults", !mutant.steps.empty() || validity_.allows(mutant.image, seed_of(mutant))},
            {"imperceptible_faults", apart.relative < imperceptible},
            {"l2", apart.l2},
            {"linf", apart.linf},
            {"relative_l2", apart.relative}};
  }

  std::unique_ptr<Shrinker> shrinker(Mutant faulty) const override {
    const Image& seed = seed_of(faulty);
    return std::make_unique<ImageShrinker>(std::move(faulty), seed, validity_);
  }

  Depiction depict(const Mutant& mutant) const override {
    const Image& seed = seed_of(mutant);
    const Distance apart = distance(seed, mutant.image);
    const bool is_valid = validity_.allows(mutant, seed);
    const Names steps = map_to_vector(mutant.steps, &Step::describe);
    return {steps.empty() ? fmt::format("change of up to {}/255", apart.linf)
                          : fmt::to_string(fmt::join(steps, ", ")),
            "| Seed | Mutant | Difference |\n|---|---|---|\n| ![seed](seed.png) | ![mutant](mutant.png) | "
            "![difference](difference.png) |",
            fmt::format(
                "The change has an L2 norm of {:.1f} and an L∞ norm of {}, in pixel values from 0 to 255.{}",
                apart.l2, apart.linf,
                is_valid ? "" : " That is past the validity rule, so look whether the label still holds."),
            {{"steps", steps_to_json(mutant.steps)},
             {"l2", apart.l2},
             {"linf", apart.linf},
             {"relative_l2", apart.relative},
             {"valid", is_valid}},
            {{"seed.png", encode_png(seed)},
             {"mutant.png", encode_png(mutant.image)},
             {"difference.png", encode_png(difference_of(seed, mutant.image, apart.linf))}}};
  }

  std::unique_ptr<Mutator> mutator(bool /*aims*/) const override {
    return std::make_unique<ImageMutator>(context_, seeds_, usual_set_);
  }

 private:
  const Image& seed_of(const Mutant& mutant) const { return seeds_[mutant.seed].image; }

  Context& context_;
  const std::vector<Seed>& seeds_;
  std::string usual_set_;
  Validity validity_;
};

}  // namespace

std::unique_ptr<Medium> make_images(Context& context, const std::vector<Seed>& seeds, std::string usual_set) {
  return std::make_unique<Images>(context, seeds, std::move(usual_set));
}

}  // namespace jostle::model

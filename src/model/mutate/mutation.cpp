#include "model/mutate/mutation.hpp"

#include <fmt/ranges.h>

#include <numbers>

#include "base/errors.hpp"
#include "model/mutate/filters.hpp"
#include "model/mutate/stylist.hpp"

namespace jostle::model {
namespace {

struct Direction {
  int x, y;
  std::string_view name;
};
constexpr std::array<Direction, 6> translations{{{1, 0, "right"},
                                                 {-1, 0, "left"},
                                                 {0, 1, "down"},
                                                 {0, -1, "up"},
                                                 {1, 1, "down and right"},
                                                 {-1, -1, "up and left"}}};

int whole(const Step& step) { return static_cast<int>(step.amount); }

Image translate(const Image& image, const Step& step) {
  const Direction& direction = translations.at(step.variant);
  return warp(image, {.dx = -direction.x * step.amount, .dy = -direction.y * step.amount});
}

/// Anticlockwise.
Image rotate(const Image& image, const Step& step) {
  const double angle = step.amount * std::numbers::pi / 180;
  return warp(image,
              {.xx = std::cos(angle), .xy = -std::sin(angle), .yx = std::sin(angle), .yy = std::cos(angle)});
}

/// Each value changed by `change`, which also gets a stream that does not depend on the step's strength.
template <class Change>
Image with_noise(Image image, const Step& step, Change change) {
  Random random(step.variant);
  for (std::uint8_t& value : image.values) value = to_pixel(static_cast<float>(change(value, random)));
  return image;
}

Image set_pixels(const Image& image, const Step& step) {
  Image result = image;
  Random random(step.variant);
  for (int i = 0; i < whole(step); ++i) {
    std::uint8_t& value = result.values[random.between(0, std::ssize(result.values) - 1)];
    value = random.between(0, 255);
  }
  return result;
}

Image salt_and_pepper(const Image& image, const Step& step) {
  return with_noise(image, step, [&](double value, Random& random) {
    const double draw = 100 * random.unit();
    return draw < step.amount / 2 ? 0 : (draw > 100 - step.amount / 2 ? 255 : value);
  });
}

const std::vector<Mutation> published_mutations{
    {"translate", true, 0, 1, "{:g} px", translate},
    {"shrink", true, 1, 0.025, "×{:g}",
     [](const Image& image, const Step& step) { return shrink_on_white(image, step.amount); }},
    {"scale", true, 1, 0.025, "×{:g}",
     [](const Image& image, const Step& step) {
       return warp(image, {.xx = 1 / step.amount, .yy = 1 / step.amount});
     }},
    {"shear", true, 0, 0.025, "{:g}",
     [](const Image& image, const Step& step) { return warp(image, {.xy = -step.amount}); }},
    {"rotate", true, 0, 1, "{:g}°", rotate},
    {"contrast", false, 1, 0.05, "×{:g}",
     [](const Image& image, const Step& step) { return relight(image, static_cast<float>(step.amount), 0); }},
    {"brightness", false, 0, 2, "{:+g}",
     [](const Image& image, const Step& step) { return relight(image, 1, static_cast<float>(step.amount)); }},
    {"box-blur", false, 1, 1, "{:g} px",
     [](const Image& image, const Step& step) { return box_blur(image, whole(step)); }},
    {"gaussian-blur", false, 1, 2, "{:g} px",
     [](const Image& image, const Step& step) { return gaussian_blur(image, whole(step)); }},
    {"median-blur", false, 1, 2, "{:g} px",
     [](const Image& image, const Step& step) { return median_blur(image, whole(step)); }},
    {"bilateral-blur", false, 1, 2, "{:g} px",
     [](const Image& image, const Step& step) { return bilateral_blur(image, whole(step), 75); }},
    {"pixels", false, 0, 1, "{:g} set", set_pixels, true},
    {"noise", false, 0, 1, "σ {:g}",
     [](const Image& image, const Step& step) {
       return with_noise(image, step,
                         [&](double value, Random& random) { return value + step.amount * random.normal(); });
     },
     true},
    {"salt-and-pepper", false, 0, 0.1, "{:g}%", salt_and_pepper, true},
    {"speckle", false, 0, 0.01, "σ {:g}",
     [](const Image& image, const Step& step) {
       return with_noise(image, step, [&](double value, Random& random) {
         return value * (1 + step.amount * random.normal());
       });
     },
     true},
    {"style", false, 0, 0.1, "{:g}",
     [](const Image& image, const Step& step) {
       return step.stylist->paint(image, step.variant, step.amount);
     },
     true},
};

Image through_camera(const Image& image, const Step& step) {
  Random random(step.variant);
  return step.kind->camera->apply(image, std::clamp<double>(step.amount, 0, camera_strengths), random);
}

const Mutation& mutation_named(const std::string& name) {
  static const std::vector<Mutation> mutations = [] {
    std::vector<Mutation> all = published_mutations;
    for (const CameraChange& change : camera_changes())
      all.push_back({change.name, false, 0, 0.25, "(strength {:g})", through_camera, true, &change});
    return all;
  }();
  const auto found = std::ranges::find(mutations, name, &Mutation::name);
  if (found == mutations.end()) throw InputError("there is no mutation called {}", name);
  return *found;
}

/// Without the error that repeated addition leaves.
double tidy(double amount) { return std::round(amount * 1000) / 1000; }

struct Range {
  std::string kind;
  double first, last, stride;
};

const std::vector<Range> blurs{
    {"box-blur", 3, 6, 1}, {"gaussian-blur", 3, 7, 2}, {"median-blur", 3, 5, 2}, {"bilateral-blur", 9, 9, 1}};
const std::vector<Range> nsgen{{"translate", 5, 5, 1},
                               {"shrink", 0.8, 0.95, 0.05},
                               {"rotate", -30, 29, 1},
                               {"contrast", 0.8, 2, 0.2},
                               {"brightness", 10, 70, 10}};
const std::vector<Range> deephunter{
    {"translate", 1, 3, 1},  {"scale", 0.7, 1.1, 0.1},    {"shear", -0.6, 0.5, 0.1},
    {"rotate", -50, 49, 1},  {"contrast", 0.5, 1.2, 0.1}, {"brightness", -20, 19, 1},
    {"pixels", 1, 9, 1},     {"noise", 8, 8, 1},          {"salt-and-pepper", 0.4, 0.4, 1},
    {"speckle", 0.1, 0.1, 1}};

void add_steps(const Range& range, std::vector<Step>& steps) {
  const Mutation& kind = mutation_named(range.kind);
  for (int i = 0; tidy(range.first + i * range.stride) <= range.last; ++i) {
    const double amount = tidy(range.first + i * range.stride);
    for (std::uint32_t variant = 0; variant < (kind.apply == translate ? translations.size() : 1);
         ++variant) {
      if (amount != kind.neutral) steps.push_back({&kind, amount, variant});
    }
  }
}

std::vector<Step> steps_of_set(const std::string& name) {
  std::vector<Step> steps;
  if (name.ends_with("camera")) {
    // Each kind gets as many, so that they start out as likely.
    for (const CameraChange& change : camera_changes()) {
      if (change.moves_things() && name == "still-camera") continue;
      for (const double less : {1.0, 0.5, 0.0})
        steps.push_back({&mutation_named(change.name), change.plain_strength - less});
    }
    return steps;
  }
  for (const auto* ranges : {name == "deephunter" ? &deephunter : &nsgen, &blurs}) {
    for (const Range& range : *ranges) add_steps(range, steps);
  }
  return steps;
}

/// Each starts as if it had broken one seed in five, so none is ever ruled out.
std::vector<double> rates_of(std::span<const Outcomes::value_type> outcomes) {
  return map_to_vector(outcomes, [](const auto& each) { return (each[1] + 0.4) / (each[0] + 2); });
}

}  // namespace

std::string Mutation::family() const {
  return camera != nullptr ? camera->family : (is_called(name, "blur") ? "blur" : name);
}

Image Step::apply(const Image& image) const { return kind->apply(image, *this); }

std::string Step::describe() const {
  std::string text = fmt::format("{} {}", kind->name, fmt::format(fmt::runtime(kind->format), amount));
  return kind->apply == translate ? fmt::format("{} {}", text, translations.at(variant).name) : text;
}

std::vector<Step> Step::weaker() const {
  std::vector<Step> steps;
  const double stride = std::copysign(kind->unit, amount - kind->neutral);
  for (int i = 1; tidy(i * kind->unit) < tidy(std::abs(amount - kind->neutral)); ++i)
    steps.push_back({kind, tidy(kind->neutral + i * stride), variant, stylist});
  return steps;
}

Json steps_to_json(const std::vector<Step>& steps) {
  Json list = Json::array();
  for (const Step& step : steps)
    list.push_back({{"kind", step.kind->name}, {"amount", step.amount}, {"variant", step.variant}});
  return list;
}

Step step_from_json(const Json& json) {
  return {&mutation_named(json.at("kind")), json.at("amount"), json.at("variant")};
}

std::size_t draw_by(std::span<const Outcomes::value_type> outcomes, Random& random) {
  return random.weighted(rates_of(outcomes));
}

std::size_t draw_evenly(std::span<const Outcomes::value_type> outcomes, std::span<const std::string> families,
                        Random& random) {
  constexpr double fair_share = 0.2;
  constexpr double weight_past_it = 0.005;
  std::map<std::string_view, double> faults;
  double total = 0;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    faults[families[i]] += outcomes[i][1];
    total += outcomes[i][1];
  }
  std::vector<double> rates = rates_of(outcomes);
  for (std::size_t i = 0; i < rates.size(); ++i)
    rates[i] *= faults[families[i]] > fair_share * total + 1 ? weight_past_it : 1;
  return random.weighted(rates);
}

Menu::Menu(const Tunables& tunables, const Stylist* stylist, const std::string& usual_set) {
  Names wanted = tunables.words(mutations_setting);
  const auto has = [&](const std::string& name) {
    return std::ranges::any_of(steps_, [&](const Step& step) { return is_called(step.kind->name, name); });
  };
  Names sets{usual_set, "camera", "nsgen"};
  for (const char* name : {"camera", "nsgen", "deephunter"}) {
    if (std::erase(wanted, name) > 0) sets = {name};
  }
  sets.push_back(sets.front());
  for (const std::string& set : sets) {
    steps_ = steps_of_set(set);
    if (stylist != nullptr && !set.ends_with("camera")) add_steps({"style", 0.4, 0.8, 0.2}, steps_);
    if (std::ranges::all_of(wanted, has)) break;
  }
  for (Step& step : steps_) step.stylist = stylist;
  for (const std::string& name : wanted) {
    if (has(name)) continue;
    if (name == "style")
      throw InputError("--set mutations=style needs its networks and paintings; name them with --style");
    std::set<std::string> names;
    for (const Step& step : steps_) names.insert(step.kind->name);
    throw InputError("--set mutations: '{}' is not camera, nsgen, deephunter or one of {}", name,
                     fmt::join(names, ", "));
  }
  std::erase_if(steps_, [&](const Step& step) {
    return !wanted.empty() && std::ranges::none_of(wanted, std::bind_front(is_called, step.kind->name));
  });
  pixel_steps_ =
      std::ranges::stable_partition(steps_, [](const Step& step) { return !step.kind->is_geometric; })
          .begin() -
      steps_.begin();
  outcomes.resize(steps_.size());
  if (steps_.front().kind->camera == nullptr) return;
  if (stylist != nullptr)
    throw InputError("--style is for the published sets, such as --set mutations=nsgen");
  families_ = map_to_vector(steps_, [](const Step& step) { return step.kind->family(); });
}

void Menu::learn(const Step& step, bool broke) {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].kind == step.kind && steps_[i].amount == step.amount)
      outcomes[i] = {outcomes[i][0] + 1, outcomes[i][1] + (broke ? 1 : 0)};
  }
}

std::optional<Step> Menu::draw(Random& random, bool may_be_geometric) const {
  const std::int64_t choices = may_be_geometric ? std::ssize(steps_) : pixel_steps_;
  if (choices == 0) return std::nullopt;
  Step step = steps_[is_camera() ? draw_evenly(outcomes, families_, random)
                                 : draw_by(std::span(outcomes).first(choices), random)];
  if (step.kind->is_random) step.variant = static_cast<std::uint32_t>(random.bits());
  return step;
}

}  // namespace jostle::model

#include "model/criteria/families.hpp"
#include "model/semantics/phrases.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t exemplars = 15;
constexpr std::int64_t late_stages = 2;

/// What a channel's peak in one image lies on.
struct Peak {
  std::string_view colour;
  std::string_view texture;
};

std::string_view colour_of(float red, float green, float blue) {
  const float highest = std::max({red, green, blue});
  const float range = highest - std::min({red, green, blue});
  if (highest < 0.18) return "black";
  if (range < 0.16 * highest) return highest > 0.78 ? "white" : "grey";
  const float sixths = highest == red
                           ? (green - blue) / range
                           : (highest == green ? 2 + (blue - red) / range : 4 + (red - green) / range);
  const float hue = std::fmod(60 * sixths + 360, 360.0F);
  const bool is_pale = range < 0.45 * highest;
  if (hue < 15 || hue >= 335) return is_pale && highest > 0.6 ? "pink" : "red";
  if (hue < 45) return highest < 0.65 ? "brown" : (is_pale ? "beige" : "orange");
  if (hue < 68) return highest < 0.6 ? "olive" : "yellow";
  if (hue < 255) return hue < 165 ? "green" : (hue < 195 ? "turquoise" : "blue");
  return hue < 300 ? "purple" : "pink";
}

/// From the structure tensor: the mean squares and the mean product of the slopes across and down.
std::string_view texture_of(float across, float down, float product) {
  const float energy = across + down;
  if (energy < 1.5e-3) return "smooth areas";
  if (std::hypot(across - down, 2 * product) < 0.4 * energy)
    return energy > 0.02 ? "busy patterns" : "fine texture";
  if (std::abs(2 * product) > std::abs(across - down)) return "diagonal edges";
  return across > down ? "vertical edges" : "horizontal edges";
}

/// [6, height, width]: red, green, blue and the structure tensor.
at::Tensor looks_of(const Image& image) {
  const at::Tensor colours = view_of(with_channels(image, 3)).permute({2, 0, 1}) / 255.0;
  const at::Tensor padded = at::replication_pad2d(colours.mean(0, true), {1, 1, 1, 1});
  const at::Tensor across = (padded.slice(2, 2) - padded.slice(2, 0, -2)).slice(1, 1, -1);
  const at::Tensor down = (padded.slice(1, 2) - padded.slice(1, 0, -2)).slice(2, 1, -1);
  return at::cat({colours, across * across, down * down, across * down});
}

/// Fills in the height and the look of each channel's peak in a `map` of [channels, height, width].
void find_peaks(const at::Tensor& map, const at::Tensor& looks, std::span<float> heights,
                std::span<Peak> peaks) {
  at::Tensor cells = at::adaptive_avg_pool2d(looks, {map.size(1), map.size(2)});
  // A cell of a few pixels is too small to have a texture.
  if (looks.size(1) < 8 * map.size(1))
    cells = at::avg_pool2d(cells, 3, 1, 1, false, /*count_include_pad=*/false);
  const auto [highest, places] = map.flatten(1).nan_to_num().max(1);
  std::ranges::copy(row_of(highest.view({1, -1}), 0), heights.begin());
  const at::Tensor seen = cells.flatten(1).index_select(1, places).t().contiguous();
  for (std::int64_t channel = 0; channel < map.size(0); ++channel) {
    const std::span<const float> look = row_of(seen, channel);
    peaks[channel] = {colour_of(look[0], look[1], look[2]), texture_of(look[3], look[4], look[5])};
  }
}

/// The commonest of some answers, of which earlier ones weigh more, and how many gave it.
std::pair<std::string_view, std::int64_t> vote(const std::vector<std::string_view>& answers) {
  std::map<std::string_view, double> weights;
  for (std::size_t rank = 0; rank < answers.size(); ++rank) weights[answers[rank]] += 1 / std::sqrt(rank + 1);
  const std::string_view winner =
      std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
  return {winner, std::ranges::count(answers, winner)};
}

}  // namespace

Phrases describe_channels(const Stages& stages, const std::vector<Seed>& seeds, const Names& class_names,
                          ThreadPool& pool) {
  const Shape& sizes = stages.sizes();
  const std::int64_t channels = c10::sum_integers(sizes);
  const at::Tensor heights = at::empty({std::ssize(seeds), channels});
  std::vector<std::vector<Peak>> peaks(seeds.size(), std::vector<Peak>(channels));
  pool.for_each(std::ssize(seeds), [&](std::int64_t seed) {
    const at::Tensor looks = looks_of(seeds[seed].image);
    std::int64_t first = 0;
    for (const at::Tensor& map : stages.maps_of(view_of(seeds[seed].image).unsqueeze(0))) {
      find_peaks(map[0], looks, mutable_row_of(heights, seed).subspan(first),
                 std::span(peaks[seed]).subspan(first));
      first += map.size(1);
    }
  });
  const at::Tensor by_channel = heights.t().contiguous();
  Phrases phrases(sizes.size());
  for (std::int64_t stage = 0, channel = 0; stage < std::ssize(sizes); ++stage) {
    for (; std::ssize(phrases[stage]) < sizes[stage]; ++channel) {
      std::vector<std::string_view> colours;
      std::vector<std::string_view> textures;
      std::vector<std::string_view> classes;
      for (const std::int32_t seed : top_positions(row_of(by_channel, channel), exemplars)) {
        colours.push_back(peaks[seed][channel].colour);
        textures.push_back(peaks[seed][channel].texture);
        classes.emplace_back(class_names[class_of(seeds[seed].label)]);
      }
      const auto [name, votes] = vote(classes);
      const bool names_class =
          stage + late_stages >= std::ssize(sizes) || 3 * votes >= 2 * std::ssize(classes);
      phrases[stage].push_back(lower_case(fmt::format("{} {}{}{}", vote(colours).first, vote(textures).first,
                                                      names_class ? " of " : "", names_class ? name : "")));
    }
  }
  return phrases;
}

}  // namespace jostle::model

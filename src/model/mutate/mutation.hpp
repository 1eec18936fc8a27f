#pragma once

#include "base/lists.hpp"
#include "base/random.hpp"
#include "model/data/image.hpp"
#include "model/mutate/camera.hpp"
#include "model/tunables.hpp"

namespace jostle::model {

struct Mutation;
class Stylist;

/// A mutation at one strength.
struct Step {
  const Mutation* kind;
  double amount;
  /// A direction, a painting, or the seed of a noise.
  std::uint32_t variant = 0;
  const Stylist* stylist = nullptr;

  Image apply(const Image& image) const;
  /// Such as "rotate -4°".
  std::string describe() const;
  /// The same step at each lesser strength, the weakest first.
  std::vector<Step> weaker() const;
};

Json steps_to_json(const std::vector<Step>& steps);
Step step_from_json(const Json& json);

/// One entry of the table in mutation.cpp.
struct Mutation {
  std::string name;
  /// A lineage gets at most one of these, and its reference image gets it too.
  bool is_geometric;
  /// The amount that changes nothing, and the least difference between two amounts.
  double neutral;
  double unit;
  /// Of the amount, for `fmt`.
  std::string format;
  Image (*apply)(const Image&, const Step&);
  bool is_random = false;
  /// Null for a published one. Otherwise the amount is this change's strength.
  const CameraChange* camera = nullptr;

  /// What people would call it and its like.
  std::string family() const;
};

/// For each of some choices, how often it was tried and how often it broke a seed.
using Outcomes = std::vector<std::array<double, 2>>;
/// One of them, in proportion to that rate.
std::size_t draw_by(std::span<const Outcomes::value_type> outcomes, Random& random);

/// The same, but hardly ever of a family that has broken over a fifth of the seeds, so that a run shows
/// more than a model's one worst weakness. `families` has that of each choice.
std::size_t draw_evenly(std::span<const Outcomes::value_type> outcomes, std::span<const std::string> families,
                        Random& random);

/// Whether a word of `--set mutations` means this kind. "blur" means every blur.
inline bool is_called(const std::string& kind, const std::string& word) {
  return kind == word || kind.ends_with("-" + word);
}

/// The steps to draw from. Each is as likely as the next, until the menu learns.
class Menu {
 public:
  /// It has the `usual_set` unless `--set mutations` names another, or kinds that it lacks. With a `stylist`,
  /// which must outlive every step, it has style transfer too. Throws InputError.
  explicit Menu(const Tunables& tunables, const Stylist* stylist = nullptr,
                const std::string& usual_set = "nsgen");

  /// Whether it has the camera's changes, and not a published set.
  bool is_camera() const { return !families_.empty(); }

  /// Nothing if there is only the geometric kind, and that is not wanted.
  std::optional<Step> draw(Random& random, bool may_be_geometric) const;
  /// From now on, each step is drawn in proportion to how often it has broken an image.
  void learn(const Step& step, bool broke);

  Outcomes outcomes;

 private:
  /// The geometric ones come last.
  std::vector<Step> steps_;
  std::int64_t pixel_steps_ = 0;
  /// Of each step, for the camera's.
  Names families_;
};

}  // namespace jostle::model

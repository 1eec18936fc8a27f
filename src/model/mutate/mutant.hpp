#pragma once

#include "model/mutate/mutation.hpp"
#include "model/tasks/label.hpp"

namespace jostle::model {

/// An input that the models get right: an image, a text, or an embedding with any text that it is
/// of.
struct Seed {
  /// Comes from the contents and the label, so it is the same in every run. It names the seed's finding.
  std::string id;
  /// Where it is in the data.
  std::string source;
  Label label;
  Image image;
  std::string text;
  /// [1, size].
  at::Tensor vector;
  /// As `Piece::hashes`.
  std::uint64_t source_hash = 0;
  /// Whether it is of a test or validation set.
  bool is_held_out = false;
  /// Whether the model's margin on it is a sure one, or at least as large as on most.
  bool is_sure = true;
};

/// Replaces some bytes of a seed's text, or the coordinate `begin` of its embedding.
struct Edit {
  std::string kind;
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string text;
  float value = 0;

  bool operator==(const Edit&) const = default;
  bool overlaps(const Edit& other) const { return begin < other.end && other.begin < end; }
};

struct Mutant {
  /// Its position among the seeds.
  std::int64_t seed = 0;
  Image image;
  /// What made the image from the seed. Empty for a perturbation that a gradient or noise built up.
  std::vector<Step> steps;
  /// In place of both, for a text or an embedding. None overlaps another, and the newest is last.
  std::vector<Edit> edits;

  std::size_t length() const { return steps.size() + edits.size(); }
};

/// The steps applied to `seed` in order.
Image apply_all(const std::vector<Step>& steps, Image seed);

/// What a mutant is held against: its seed, after the geometric step if it has one.
Image reference_of(const std::vector<Step>& steps, const Image& seed);

bool has_geometric(const std::vector<Step>& steps);

/// Whether there are steps, and they are the camera's.
inline bool is_by_camera(const std::vector<Step>& steps) {
  return !steps.empty() && steps.front().kind->camera != nullptr;
}

/// Whether such steps leave an image plain: at most two, of different families, and not strong together.
bool are_plain(const std::vector<Step>& steps);

inline const Setting changed_share{
    "alpha", "0.2", "validity: a mutant may change this part of the nonzero values by any amount", 0, 1};
inline const Setting change_bound{"beta", "0.4", "validity: or any values by this part of the range", 0, 1};

/// The rule that keeps a mutant's meaning: its steps `are_plain`, or for the published ones it changes few
/// values, or none by much.
class Validity {
 public:
  explicit Validity(const Tunables& tunables)
      : alpha_(tunables.number(changed_share)), beta_(tunables.number(change_bound)) {}

  bool allows(const Image& mutant, const Image& reference) const;
  bool allows(const Mutant& mutant, const Image& seed) const;

 private:
  double alpha_;
  double beta_;
};

/// A valid mutant of `parent` with one more step that changes it, if one of 50 draws gives one.
std::optional<Mutant> mutate(const Mutant& parent, const Image& seed, const Menu& menu,
                             const Validity& validity, Random& random);

}  // namespace jostle::model

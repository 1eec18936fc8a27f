// Where a user's model has the nodes that a finding needs. Neither model is run, so values are not compared.
#pragma once

#include <set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

/// What can be told of a model's nodes without running it, with those of its bodies and local functions.
class Outline {
 public:
  /// Reads no external weights. Throws InputError.
  explicit Outline(const fs::path& model_file);

  /// Widens a finding's case by its `stand_ins`, and leaves what the reducer had to keep.
  void generalize(const Json& record);
  /// For each place where this has the nodes of the `pattern`, joined in the same way, their names. Nothing
  /// for a pattern without nodes.
  std::vector<Names> places_of(const Outline& pattern) const;

  struct Site {
    std::string name;
    /// The operator. In a pattern, also those that fail in its place, or none if any will do.
    Names operators;
    /// Such as "negative axis" or "input pads".
    std::set<std::string> traits;
    /// Of the operands that could be float32. In a pattern, any one will do, and without one any type.
    std::set<std::string> types;
    /// The sites that compute its operands, and those that use its results.
    std::set<std::size_t> sources, users;
  };

 private:
  /// Extends the sites that are `chosen` for those of the pattern, in the `order` of those.
  bool extend(const Outline& pattern, const std::vector<std::size_t>& order,
              std::map<std::size_t, std::size_t>& chosen, std::int64_t& steps) const;

  std::vector<Site> sites_;
};

}  // namespace jostle

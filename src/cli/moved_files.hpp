// A run stores absolute paths. This finds its data again after their project has been moved.
#pragma once

#include "protocol/options.hpp"

namespace jostle {

/// The folder that a run's files were in, and the one that they are in now.
class Move {
 public:
  /// Nothing has moved.
  Move() = default;
  /// Goes by main data that is `given` at another place than the `stored` options have. Else it looks
  /// for all their missing files above the `run`, and in the current folder.
  Move(const Options& stored, const Options& given, const fs::path& run);

  /// With the new path of each file that is at its new place.
  Json of(Json value) const;
  /// The same, but only for data: a program that lies beside a run is not the one that the user named.
  Options of_options(Options options) const;
  /// For a folder that need not exist yet.
  fs::path of_folder(const fs::path& folder) const;
  /// For the user. Empty if nothing has moved.
  std::string describe() const;

 private:
  Move(fs::path from, fs::path to) : from_(std::move(from)), to_(std::move(to)) {}
  fs::path new_place(const fs::path& path) const;

  fs::path from_;
  fs::path to_;
};

/// Whether a resume may give an option anew: for a file that is gone, or for a copy of the user's adapter or
/// command. The set-up then checks that the contents are the same.
bool may_take_the_place(const OptionEntry& entry, const Json& stored, const Json& given);

}  // namespace jostle

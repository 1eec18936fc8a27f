#pragma once

#include "protocol/message.hpp"

namespace jostle {

/// Names exactly what is tested.
struct Build {
  std::string name;
  std::string version;
  std::string path;
  /// A hash of the library's contents.
  std::string fingerprint;
  /// For a user's adapter or command, a hash of its files that is the same wherever they are installed.
  std::string contents;
  /// The commit that it was built from, if it says.
  std::string revision;
  /// If a job has several targets, these are their builds, each with a `label` that tells it from the others.
  std::vector<Build> targets;
  std::string label;
  /// That of --baseline, or none.
  std::vector<Build> baselines;
  JOSTLE_MESSAGE(Build)

  /// Such as "onnxruntime 1.30.0".
  std::string title() const { return one_line(name + " " + version); }
  std::span<const Build> each() const { return targets.empty() ? std::span(this, 1) : std::span(targets); }
  /// Tells builds and their baselines apart, wherever they are installed.
  std::string identity() const;
};

void to_json(Json& json, const Build& build);
void from_json(const Json& json, Build& build);

}  // namespace jostle

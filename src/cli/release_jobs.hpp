#pragma once

#include <list>

#include "campaign/front.hpp"

namespace jostle {

/// The releases that one environment may hold, and jobs that test them.
class ReleaseJobs {
 public:
  /// Lists the releases from `since` on, and says what it may download. Without that, it takes as many of the
  /// latest as fit a download of 30 GB. It reaches back to any of the `wanted` that is installed. With
  /// `is_offline`, or if PyPI cannot be reached, it takes only those that are installed. Throws InputError if
  /// there is none.
  ReleaseJobs(const ReleaseTest& test, const std::string& since, const Names& wanted, bool is_offline);

  /// The oldest first.
  const Names& releases() const { return releases_; }
  /// The one that Jostle comes with, or "".
  const std::string& bundled() const { return bundled_; }
  /// Whether the last of them is the newest on PyPI.
  bool is_whole() const { return is_whole_; }
  /// Installs the release if need be. Throws if that fails, or if it does not start. The job lasts until the
  /// next call.
  Job& job_for(const std::string& release, Options options);

 private:
  bool has(const std::string& release) const;

  std::string environment_;
  std::string bundled_;
  Names releases_;
  bool is_whole_ = false;
  /// By release.
  std::map<std::string, fs::path> pythons_;
  /// The one that was last used comes first.
  std::list<std::pair<Options, Job>> jobs_;
};

}  // namespace jostle

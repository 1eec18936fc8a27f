#pragma once

#include "process/folder_lock.hpp"

namespace jostle {

/// A private folder in the cache. A process that is killed leaves it to `remove_abandoned_scratch`.
class Scratch {
 public:
  /// Throws SystemError.
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  LockFile lock_;
};

/// Hosts may share the cache and not their locks, so another host's folders stay until they are a month old.
void remove_abandoned_scratch();

}  // namespace jostle

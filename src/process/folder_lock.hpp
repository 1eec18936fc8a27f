#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.hpp"

namespace jostle {

/// Keeps other processes from a folder until this object, or this process, goes.
class FolderLock {
 public:
  FolderLock() = default;
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(descriptor_); }

  /// False if another holds it. A missing folder, or one on a file system without locks, counts as free.
  bool take(const fs::path& folder, bool waits = false) {
    if (descriptor_ < 0) descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return flock(descriptor_, LOCK_EX | (waits ? 0 : LOCK_NB)) == 0 || errno != EWOULDBLOCK;
  }

 private:
  int descriptor_ = -1;
};

}  // namespace jostle

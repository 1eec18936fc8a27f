// Locks are on files, since NFS keeps a lock on a folder to the host that takes it.
#pragma once

#include <cstdint>

#include "base/files.hpp"

namespace jostle {

/// A file that is there only while it is locked, or after its holder was killed.
class LockFile {
 public:
  /// It is `impossible` where the file cannot be made, or the file system has no locks.
  enum class Outcome : std::uint8_t { taken, busy, impossible };

  LockFile() = default;
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile() { release(); }

  /// Throws Interrupted while it `waits`.
  Outcome take(const fs::path& file, bool waits = false);
  void release();
  const fs::path& path() const { return file_; }

 private:
  fs::path file_;
  int descriptor_ = -1;
};

/// Keeps other processes from a folder until this object, or this process, goes.
class FolderLock {
 public:
  static constexpr const char* file_name = ".jostle.lock";

  ~FolderLock() { release(); }

  /// False if another holds it. A missing folder, or one on a file system without locks, counts as free.
  bool take(const fs::path& folder, bool waits = false);
  void release();

 private:
  LockFile file_;
};

}  // namespace jostle

#include "process/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/interrupt.hpp"

namespace jostle {
namespace {

bool names(const fs::path& file, int descriptor) {
  struct stat named{};
  struct stat opened{};
  return lstat(file.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

}  // namespace

LockFile::Outcome LockFile::take(const fs::path& file, bool waits) {
  while (descriptor_ < 0) {
    const int descriptor = open(file.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor < 0) return Outcome::impossible;
    const int error = flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    // The last holder may have removed the file since it was opened.
    if (error == 0 && names(file, descriptor)) {
      file_ = fs::absolute(file);
      descriptor_ = descriptor;
      break;
    }
    close(descriptor);
    if (error == EWOULDBLOCK) {
      if (!waits) return Outcome::busy;
      throw_if_interrupted();
      usleep(20'000);
    } else if (error != 0 && error != ESTALE) {
      unlink(file.c_str());
      return Outcome::impossible;
    }
  }
  return Outcome::taken;
}

void LockFile::release() {
  if (descriptor_ < 0) return;
  if (names(file_, descriptor_)) unlink(file_.c_str());
  close(descriptor_);
  descriptor_ = -1;
}

bool FolderLock::take(const fs::path& folder, bool waits) {
  const Uninterrupted whole;
  const LockFile::Outcome outcome = file_.take(folder / file_name, waits);
  // The folder may be one that the user commits.
  if (outcome == LockFile::Outcome::taken) remove_at_stop(file_.path().c_str());
  return outcome != LockFile::Outcome::busy;
}

void FolderLock::release() {
  const Uninterrupted whole;
  remove_at_stop(nullptr);
  file_.release();
}

}  // namespace jostle

#include "process/scratch.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <cstring>
#include <fstream>
#include <random>

#include "base/errors.hpp"
#include "base/random.hpp"

namespace jostle {
namespace {

constexpr std::chrono::days other_hosts_grace{30};

fs::path scratch_root() { return fs::absolute(cache_folder() / "scratch"); }

/// Containers on different machines may have one host name, but never one boot of one kernel.
std::string host_prefix() {
  utsname system{};
  uname(&system);
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return fmt::format("{:08x}-", stable_hash(boot + system.nodename) >> 32);
}

/// It lies beside the folder, where a sandboxed program cannot remove it.
fs::path lock_of(fs::path folder) { return folder.replace_extension(".lock"); }

bool is_old(const fs::path& path) {
  std::error_code error;
  const fs::file_time_type changed = fs::last_write_time(path, error);
  return error || fs::file_time_type::clock::now() - changed > other_hosts_grace;
}

}  // namespace

Scratch::Scratch() : path_(scratch_root() / fmt::format("{}{:08x}", host_prefix(), std::random_device()())) {
  std::error_code error;
  fs::create_directories(path_.parent_path(), error);
  lock_.take(lock_of(path_), /*waits=*/true);
  if (error || mkdir(path_.c_str(), S_IRWXU) != 0) {
    throw SystemError("{}: cannot make a folder there: {}; set JOSTLE_CACHE to a writable folder",
                      path_.parent_path().string(), error ? error.message() : std::strerror(errno));
  }
}

Scratch::~Scratch() {
  std::error_code error;
  fs::remove_all(path_, error);
}

void remove_abandoned_scratch() try {
  const std::string own = host_prefix();
  std::set<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(scratch_root()))
    folders.insert(fs::path(entry.path()).replace_extension());
  for (const fs::path& folder : folders) {
    const bool may_go =
        folder.filename().string().starts_with(own) || (is_old(folder) && is_old(lock_of(folder)));
    std::error_code error;
    if (LockFile lock; may_go && lock.take(lock_of(folder)) == LockFile::Outcome::taken)
      fs::remove_all(folder, error);
  }
} catch (const std::runtime_error&) {
  // There is no cache, or no scratch in it.
}

}  // namespace jostle

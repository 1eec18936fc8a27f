#include "breakpoints.hpp"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>

#include <utility>
#include "base/errors.hpp"

namespace jostle {
namespace {

constexpr std::uint8_t int3 = 0xcc;

template <class Item>
Item* shared_zeros(std::size_t count) {
  void* memory =
      mmap(nullptr, count * sizeof(Item), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw SystemError("cannot map memory: {}", std::strerror(errno));
  return static_cast<Item*>(memory);
}

struct Progress {
  /// The log's entries below `taken` are final, and those from there to `size` may yet be forgotten.
  std::uint32_t taken;
  std::atomic<std::uint32_t> size;
};

struct Breakpoints {
  std::uint8_t* image = nullptr;
  std::vector<std::uint32_t> offsets;
  std::vector<std::uint8_t> covered_bytes;
  std::uint32_t* log = nullptr;
  std::atomic<bool>* logged = nullptr;
  Progress* progress = nullptr;
  /// How much of the log `remove_taken_breakpoints` has seen in this process.
  std::uint32_t removed = 0;

  void remove(std::uint32_t block) { image[offsets[block]] = covered_bytes[block]; }
} breakpoints;

void on_breakpoint(int signal, siginfo_t* /*info*/, void* context) {
  greg_t& counter = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  const std::uintptr_t offset = counter - 1 - reinterpret_cast<std::uintptr_t>(breakpoints.image);
  const auto found = std::ranges::lower_bound(breakpoints.offsets, offset);
  const auto block = static_cast<std::uint32_t>(found - breakpoints.offsets.begin());
  if (found == breakpoints.offsets.end() || *found != offset || breakpoints.covered_bytes[block] == int3) {
    // The library's own trap.
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  if (!breakpoints.logged[block].exchange(true)) breakpoints.log[breakpoints.progress->size++] = block;
  breakpoints.remove(block);
  --counter;
}

}  // namespace

void plant_breakpoints(std::uint8_t* image, std::span<const std::uint32_t> offsets) {
  const std::size_t first_page = offsets.front() - offsets.front() % getpagesize();
  if (mprotect(image + first_page, offsets.back() + 1 - first_page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    throw InputError("its code cannot be made writable: {}", std::strerror(errno));
  breakpoints = {image,
                 {offsets.begin(), offsets.end()},
                 {},
                 shared_zeros<std::uint32_t>(offsets.size()),
                 shared_zeros<std::atomic<bool>>(offsets.size()),
                 shared_zeros<Progress>(1)};
  struct sigaction action{};
  action.sa_sigaction = on_breakpoint;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  breakpoints.covered_bytes.reserve(offsets.size());
  for (const std::uint32_t offset : offsets)
    breakpoints.covered_bytes.push_back(std::exchange(image[offset], int3));
}

void forget_hits() {
  if (breakpoints.progress == nullptr) return;
  for (Progress& progress = *breakpoints.progress; progress.size > progress.taken;) {
    const std::uint32_t block = breakpoints.log[--progress.size];
    breakpoints.logged[block] = false;
    breakpoints.image[breakpoints.offsets[block]] = int3;
  }
}

std::vector<std::uint32_t> take_hits() {
  if (breakpoints.progress == nullptr) return {};
  const std::uint32_t size = breakpoints.progress->size;
  return {breakpoints.log + std::exchange(breakpoints.progress->taken, size), breakpoints.log + size};
}

void remove_taken_breakpoints() {
  while (breakpoints.progress != nullptr && breakpoints.removed < breakpoints.progress->taken)
    breakpoints.remove(breakpoints.log[breakpoints.removed++]);
}

}  // namespace jostle

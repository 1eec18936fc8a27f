// The ONNX Runtime worker: opens the library that it is given and runs one model for each request.
// src/targets/wire.hpp has the messages.
#include <dlfcn.h>
#include <malloc.h>

#include <cstring>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "breakpoints/breakpoints.hpp"
#include "crash_trace/crash_trace.hpp"
#include "process/child.hpp"
#include "programs/small_heap.hpp"
#include "runtime.hpp"

namespace jostle {

void* allocate_elsewhere(std::size_t bytes) { return std::malloc(bytes); }
void free_elsewhere(void* memory) { std::free(memory); }

namespace {

/// A build that comes with a `malloc` of its own, such as a sanitizer's, must see every object.
bool suits_small_heap(const wire::Request& request) {
  static const bool is_glibc = dlsym(RTLD_DEFAULT, "malloc") == dlsym(RTLD_DEFAULT, "__libc_malloc");
  return is_glibc && request.small_heap;
}

bool has_one_thread() {
  std::error_code error;
  return std::distance(fs::directory_iterator("/proc/self/task", error), {}) == 1;
}

std::vector<std::uint32_t> take_hits() {
  std::uint32_t count = 0;
  const std::uint32_t* hits = jostle_take_hits(&count);
  return {hits, hits + count};
}

wire::Answer answer(Runtime& runtime, const wire::Request& request) {
  if (request.action == wire::Action::plant) {
    const std::string& bytes = request.blobs.at(0);
    std::vector<std::uint32_t> offsets(bytes.size() / sizeof(std::uint32_t));
    bytes.copy(reinterpret_cast<char*>(offsets.data()), offsets.size() * sizeof(offsets[0]));
    if (const int error = jostle_plant_breakpoints(runtime.image(), offsets.data(), offsets.size()))
      throw InputError("its code cannot be made writable: {}", std::strerror(error));
    return {};
  }
  if (request.action == wire::Action::collect) return {.blocks = take_hits()};
  if (request.action == wire::Action::serve_copies) return {.copies = has_one_thread()};
  if (!request.traced) return runtime.answer(request);
  jostle_forget_hits();
  wire::Answer traced = runtime.answer(request);
  traced.blocks = take_hits();
  return traced;
}

void serve(Channel& parent, Runtime& runtime) {
  parent.send({Json(wire::Greeting{.version = runtime.version(), .native = true})});
  while (std::optional<Message> message = parent.receive()) {
    const auto request = wire::from_message<wire::Request>(std::move(*message));
    if (request.action == wire::Action::exit) return;
    use_small_heap(suits_small_heap(request));
    wire::Answer reply = answer(runtime, request);
    const bool copies = reply.copies;
    parent.send(wire::to_brief_message(std::move(reply)));
    if (copies) serve_copies(parent, jostle_remove_taken_breakpoints);
  }
}

}  // namespace
}  // namespace jostle

int main(int argc, char** argv) try {
  // Never closed: the parent takes that as the end, and a profile is written only at exit.
  static auto& parent = *new jostle::Channel(jostle::Channel::to_parent());
  // Handing each session's memory back to the system would cost a page fault for every page of the next.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  static jostle::Runtime runtime(argc == 2 ? argv[1] : "");
  jostle::trace_crashes();
  jostle::serve(parent, runtime);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}

// The ONNX Runtime worker: opens the library that it is given and runs one model for each request.
// docs/architecture.md describes the messages.
#include <malloc.h>

#include "crash_trace.hpp"
#include "process/channel.hpp"
#include "runtime.hpp"

int main(int argc, char** argv) try {
  using namespace jostle;
  Channel parent = Channel::to_parent();
  // Handing each session's memory back to the system would cost a page fault for every page of the next.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  const Runtime runtime(argc == 2 ? argv[1] : "");
  trace_crashes();
  parent.send({{{"version", runtime.version()}}});
  while (const std::optional<Message> request = parent.receive()) parent.send(runtime.answer(*request));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}

// A job: the process that parses, generates, judges and reduces on behalf of `jostle`.
#include <malloc.h>
#include <sys/prctl.h>

#include <ATen/core/LegacyTypeDispatch.h>
#include "base/reads.hpp"
#include "compiler/service.hpp"
#include "library/service.hpp"
#include "model/service.hpp"

/// Null where the job is built without mimalloc.
extern "C" [[gnu::weak]] void mi_collect(bool force);
#include "protocol/common_options.hpp"
#include "protocol/service.hpp"

namespace {

constexpr double seconds_between_releases = 30;

/// The allocators would otherwise keep as much as the largest case so far needed.
void release_free_memory() {
  if (mi_collect != nullptr) mi_collect(/*force=*/true);
  malloc_trim(0);
}

using namespace jostle;

std::unique_ptr<Backend> open_backend(Service& service, const Options& options) {
  if (options[option::notes_reads]) start_noting_reads();
  // The kernel would end the job with the thread that started it. It still ends with its channel.
  if (options[option::outlives_thread]) prctl(PR_SET_PDEATHSIG, 0);
  const std::map<std::string, decltype(&open_compiler)> backends{
      {"compiler", open_compiler}, {"library", library::open_library}, {"model", model::open_model}};
  return backends.at(options[option::fuzzer])(service, options);
}

void serve_backend(Service& service, Backend& backend) {
  service.on<message::Prepare>([&](const message::Prepare& request) {
    message::Readiness readiness = backend.prepare(request.support);
    std::ranges::copy(take_noted_reads(), std::back_inserter(readiness.files_read));
    return readiness;
  });
  service.on<message::Replay>(
      [&](const message::Replay& request) { return message::Verdicts{backend.replay(request)}; });
  service.on<message::ListSettings>(
      [&](message::ListSettings /*request*/) { return message::SettingList{backend.settings()}; });
}

}  // namespace

int main() try {
  Channel main = Channel::to_parent();
  // Cases allocate and free alike, so memory handed back after each would only be faulted in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // Autograd's bookkeeping slows every call. What needs gradients switches it back on.
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  Service service(main);
  std::unique_ptr<Backend> backend;
  service.on<message::Open>([&](const message::Open& request) {
    backend = open_backend(service, request.options);
    serve_backend(service, *backend);
    return backend->build();
  });
  for (Stopwatch since_release; service.answer_next();) {
    if (since_release.seconds() < seconds_between_releases) continue;
    release_free_memory();
    since_release = {};
  }
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}

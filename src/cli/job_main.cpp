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

namespace {

constexpr double seconds_between_releases = 30;

/// The allocators would otherwise keep as much as the largest case so far needed.
void release_free_memory() {
  if (mi_collect != nullptr) mi_collect(/*force=*/true);
  malloc_trim(0);
}

}  // namespace

int main() try {
  jostle::Channel main = jostle::Channel::to_parent();
  // Cases allocate and free alike, so memory handed back after each would only be faulted in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // Autograd's bookkeeping slows every call. What needs gradients switches it back on.
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  jostle::Service service;
  jostle::Stopwatch since_release;
  jostle::serve_requests(main, [&](const jostle::Message& request) {
    if (since_release.seconds() > seconds_between_releases) {
      release_free_memory();
      since_release = {};
    }
    // The first request holds the options.
    if (!service) {
      const jostle::Json& options = request.header.at("options");
      if (options.contains("notes-reads")) jostle::start_noting_reads();
      // The kernel would end the job with the thread that started it. It still ends with its channel.
      if (options.contains("outlives-thread")) prctl(PR_SET_PDEATHSIG, 0);
      const std::string fuzzer = jostle::fuzzer_of(options);
      service = fuzzer == "model"     ? jostle::model::make_service(main)
                : fuzzer == "library" ? jostle::library::make_service(main)
                                      : jostle::make_compiler_service(main);
    }
    jostle::Message reply = service(request);
    if (request.header.at("action") != "prepare") return reply;
    for (const jostle::fs::path& file : jostle::take_noted_reads())
      reply.header["read"].push_back(jostle::path_to_json(file));
    return reply;
  });
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}

// A job: the process that parses, generates, judges and reduces on behalf of `jostle`.
#include <malloc.h>

#include <ATen/core/LegacyTypeDispatch.h>
#include "compiler/service.hpp"

int main() try {
  jostle::Channel main = jostle::Channel::to_parent();
  // Cases allocate and free alike, so memory that is handed back would only be faulted in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // Autograd's bookkeeping slows every call. What needs gradients switches it back on.
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  jostle::serve_compiler_requests(main);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}

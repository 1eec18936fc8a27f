// `new` and `delete` for the programs that make thousands of small objects for each case. A freed block is
// the next of its size to be handed out, so it is still in the processor's cache.
#pragma once

#include <cstddef>

namespace jostle {

/// Whether this thread's small objects come from the small heap from now on. Only one thread may ever call
/// this, but any may delete the objects. The heap aborts the process when it finds itself damaged.
void use_small_heap(bool on);

/// The program defines these, for every other object.
void* allocate_elsewhere(std::size_t bytes);
void free_elsewhere(void* memory);

}  // namespace jostle

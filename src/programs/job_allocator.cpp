// Has a job's objects and tensors come from the small heap and mimalloc. Small tensors make it spend a fifth
// of its time in glibc's allocator otherwise.
#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <mimalloc.h>

#include "programs/small_heap.hpp"

void* jostle::allocate_elsewhere(std::size_t bytes) { return mi_malloc(bytes); }
void jostle::free_elsewhere(void* memory) { mi_free(memory); }

namespace {

class TensorAllocator final : public c10::Allocator {
 public:
  TensorAllocator() {
    c10::SetCPUAllocator(this, /*priority=*/1);
    jostle::use_small_heap(true);
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    // Blocks of such a size are aligned already, and take mimalloc's short path.
    const std::size_t padded = std::max(bytes, (bytes + c10::gAlignment - 1) & ~(c10::gAlignment - 1));
    void* data = bytes == 0 ? nullptr : mi_new_aligned(padded, c10::gAlignment);
    return {data, data, mi_free, c10::DeviceType::CPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return mi_free; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
} allocator;

}  // namespace

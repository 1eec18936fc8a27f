// Has a job's objects and tensors come from mimalloc. Small tensors make it spend a fifth of its time in
// glibc's allocator otherwise.
#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <mimalloc-new-delete.h>

namespace {

class TensorAllocator final : public c10::Allocator {
 public:
  TensorAllocator() { c10::SetCPUAllocator(this, /*priority=*/1); }

  c10::DataPtr allocate(std::size_t bytes) override {
    void* data = bytes == 0 ? nullptr : mi_new_aligned(bytes, c10::gAlignment);
    return {data, data, mi_free, c10::DeviceType::CPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return mi_free; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
} allocator;

}  // namespace

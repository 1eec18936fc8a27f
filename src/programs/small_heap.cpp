#include "programs/small_heap.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

namespace jostle {
namespace {

constexpr std::size_t grain = 16;
constexpr std::size_t size_classes = 64;

/// The object starts at `next`, which links only the free blocks.
struct Block {
  /// `free_tag` or `used_tag`, plus the size class. An overflow or a second `delete` spoils it.
  std::uint64_t tag;
  Block* next;
};
constexpr std::uint64_t free_tag = 0xf4ee'b10c'5a17'c300;
constexpr std::uint64_t used_tag = 0xa11c'b10c'96d2'7e00;
constexpr std::size_t tag_bytes = offsetof(Block, next);

/// Its pages are never handed back, so it is no larger than a case's objects need.
alignas(grain) std::array<std::byte, 32 << 20> region;
std::size_t region_used = grain - tag_bytes;
std::array<Block*, size_classes> free_lists;
/// What other threads have deleted.
std::atomic<Block*> returned;

[[gnu::tls_model("local-exec")]] thread_local bool is_owner = false;
/// Objects of fewer bytes are small.
[[gnu::tls_model("local-exec")]] thread_local std::size_t small_bytes = 0;

void recycle(Block* block) {
  const std::uint64_t size_class = block->tag - used_tag;
  if (size_class >= size_classes) std::abort();
  *block = {free_tag + size_class, free_lists[size_class]};
  free_lists[size_class] = block;
}

/// Whether the class has a free block now.
[[gnu::noinline]] bool refill(std::size_t size_class) {
  if (returned.load(std::memory_order_relaxed) != nullptr) {
    for (Block* block = returned.exchange(nullptr); block != nullptr;)
      recycle(std::exchange(block, block->next));
    if (free_lists[size_class] != nullptr) return true;
  }
  const std::size_t bytes = (size_class + 1) * grain;
  if (bytes > region.size() - region_used) return false;
  free_lists[size_class] = new (&region[region_used]) Block{free_tag + size_class, nullptr};
  region_used += bytes;
  return true;
}

[[gnu::always_inline, maybe_unused]] inline void* allocate(std::size_t bytes) {
  const std::size_t size_class = (bytes + tag_bytes - 1) / grain;
  if (bytes >= small_bytes || (free_lists[size_class] == nullptr && !refill(size_class)))
    return allocate_elsewhere(bytes);
  Block* block = free_lists[size_class];
  if (block->tag != free_tag + size_class) std::abort();
  free_lists[size_class] = block->next;
  __builtin_prefetch(block->next, /*rw=*/1);
  block->tag = used_tag + size_class;
  return static_cast<void*>(&block->next);
}

[[gnu::always_inline, maybe_unused]] inline void release(void* memory) {
  if (reinterpret_cast<std::uintptr_t>(memory) - reinterpret_cast<std::uintptr_t>(&region) >= sizeof(region))
    return free_elsewhere(memory);
  auto* block = reinterpret_cast<Block*>(static_cast<std::byte*>(memory) - tag_bytes);
  if (is_owner) return recycle(block);
  for (block->next = returned; !returned.compare_exchange_weak(block->next, block);) {
  }
}

}  // namespace

void use_small_heap(bool on) {
  is_owner = true;
  small_bytes = on ? size_classes * grain - tag_bytes : 0;
}

}  // namespace jostle

// A sanitized build keeps the sanitizer's operators.
#ifndef __SANITIZE_ADDRESS__
void* operator new(std::size_t bytes) {
  if (void* memory = jostle::allocate(bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new[](std::size_t bytes) { return operator new(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return jostle::allocate(bytes);
}
void* operator new[](std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return jostle::allocate(bytes);
}
void operator delete(void* memory) noexcept { jostle::release(memory); }
void operator delete[](void* memory) noexcept { jostle::release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { jostle::release(memory); }
void operator delete[](void* memory, std::size_t /*bytes*/) noexcept { jostle::release(memory); }
void operator delete(void* memory, const std::nothrow_t& /*tag*/) noexcept { jostle::release(memory); }
void operator delete[](void* memory, const std::nothrow_t& /*tag*/) noexcept { jostle::release(memory); }
#endif

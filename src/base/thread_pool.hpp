#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace jostle {

/// A share of TBB's threads. They last, which matters because kernels and allocators keep caches for each.
class ThreadPool {
 public:
  using Task = std::function<void(std::int64_t)>;

  /// The caller counts as one of the `threads`. They may outnumber the cores.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return size_; }
  /// Calls `task` with each index below `count`, and then throws the error of the lowest index that failed.
  void for_each(std::int64_t count, const Task& task);

 private:
  struct Arena;

  int size_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace jostle

#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace jostle {

/// Threads that last, because kernels and allocators keep caches for each.
class ThreadPool {
 public:
  using Task = std::function<void(std::int64_t)>;

  /// The caller counts as one of the `threads`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(helpers_.size()) + 1; }
  /// Calls `task` with each index below `count`, and then throws the error of the lowest index that failed.
  /// A call from inside a task runs on that task's thread alone.
  void for_each(std::int64_t count, const Task& task);

 private:
  void work(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_done_;
  const Task* task_ = nullptr;
  std::int64_t count_ = 0;
  std::int64_t begun_ = 0;
  std::int64_t finished_ = 0;
  std::int64_t failed_index_ = 0;
  std::exception_ptr error_;
  bool closing_ = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace jostle

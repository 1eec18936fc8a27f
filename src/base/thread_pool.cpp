#include "base/thread_pool.hpp"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <vector>

namespace jostle {

struct ThreadPool::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

ThreadPool::ThreadPool(int threads) : size_(std::max(threads, 1)), arena_(std::make_unique<Arena>(size_)) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::for_each(std::int64_t count, const Task& task) {
  // TBB would otherwise allow one thread for each core, also to tasks that only wait for a server.
  static const tbb::global_control most_threads(tbb::global_control::max_allowed_parallelism, 1024);
  // TBB would throw whichever error came first, and a run must end the same way each time.
  std::vector<std::exception_ptr> errors(count);
  const auto attempt = [&](std::int64_t index) {
    try {
      task(index);
    } catch (...) {
      errors[index] = std::current_exception();
    }
  };
  arena_->execute([&] {
    // A task that waits for its own tasks must not start another, which would share ATen's state for the
    // thread.
    tbb::this_task_arena::isolate(
        [&] { tbb::parallel_for(std::int64_t{0}, count, attempt, tbb::simple_partitioner()); });
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace jostle

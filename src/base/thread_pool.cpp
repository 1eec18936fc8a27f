#include "base/thread_pool.hpp"

#include <utility>

namespace jostle {
namespace {

thread_local bool inside_task = false;

}  // namespace

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) {
    helpers_.emplace_back([this] {
      for (std::unique_lock lock(mutex_); !closing_; work(lock))
        has_work_.wait(lock, [this] { return closing_ || begun_ < count_; });
    });
  }
}

ThreadPool::~ThreadPool() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  has_work_.notify_all();
}

void ThreadPool::work(std::unique_lock<std::mutex>& lock) {
  while (begun_ < count_) {
    const std::int64_t index = begun_++;
    std::exception_ptr error;
    lock.unlock();
    inside_task = true;
    try {
      (*task_)(index);
    } catch (...) {
      error = std::current_exception();
    }
    inside_task = false;
    lock.lock();
    if (error && (!error_ || index < failed_index_))
      std::tie(error_, failed_index_) = std::pair(error, index);
    if (++finished_ == count_) is_done_.notify_one();
  }
}

void ThreadPool::for_each(std::int64_t count, const Task& task) {
  if (inside_task || helpers_.empty() || count <= 1) {
    for (std::int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  std::unique_lock lock(mutex_);
  task_ = &task;
  count_ = count;
  begun_ = finished_ = 0;
  has_work_.notify_all();
  work(lock);
  is_done_.wait(lock, [this] { return finished_ == count_; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

}  // namespace jostle

#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

namespace pg_gpu::engine {

// A stage of a pipeline: it does the tasks that it is given, in their order, on a thread of its
// own. When it goes, it finishes the present one and drops the others. So it must be declared after
// whatever they use.
class SerialThread {
 public:
  template <typename Task>
  auto submit(Task task) {
    // What the task holds goes when it ends, and not only with its future.
    std::packaged_task<decltype(task())()> packaged(
        [kept = std::move(task)]() mutable { return Task(std::move(kept))(); });
    auto result = packaged.get_future();
    if (!thread_.joinable())
      thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
    const std::lock_guard lock(mutex_);
    tasks_.emplace_back(std::move(packaged));
    has_tasks_.notify_one();
    return result;
  }

 private:
  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_tasks_.wait(lock, stop, [&] { return !tasks_.empty(); }) && !stop.stop_requested()) {
      std::packaged_task<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      task = {};
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_tasks_;
  std::deque<std::packaged_task<void()>> tasks_;
  std::jthread thread_;
};

template <typename Value>
Value take_first(std::deque<std::future<Value>>& futures) {
  std::future<Value> first = std::move(futures.front());
  futures.pop_front();
  return first.get();
}

}  // namespace pg_gpu::engine

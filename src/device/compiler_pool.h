#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

#include "device/program.h"

namespace pg_gpu::device {

// Bounds the compilers of all devices together. Whoever wants a compilation holds a claim on it,
// and it is killed when the last claim goes.
class CompilerPool {
  struct Job;

 public:
  using Clock = std::chrono::steady_clock;
  // Runs on a thread of its own, at the priority of the one that asked first. It must pass the
  // watch to the program that it runs.
  using Work = std::function<void(const Watch&)>;

  struct Limits {
    std::size_t compilers = 1;
    std::uint64_t memory = UINT64_MAX;  // For all. Past it, the largest is killed.
    Clock::duration time{};             // For each, once it has started.
  };

  // The most urgent starts first, and among those the oldest. Background work starts only while
  // half the compilers are free.
  enum class Urgency : std::uint8_t { background, query };

  // Must not outlive its pool.
  class Claim {
   public:
    Claim(Claim&&) = default;
    Claim& operator=(Claim&&) = delete;
    ~Claim();

    // Throws what the work threw, or RunFailure on a cancel.
    void wait(const std::stop_token& cancel) const;

   private:
    friend CompilerPool;
    Claim(CompilerPool& pool, std::shared_ptr<Job> job) : pool_(pool), job_(std::move(job)) {}

    CompilerPool& pool_;
    std::shared_ptr<Job> job_;
  };

  explicit CompilerPool(Limits limits) : limits_(limits) {}
  ~CompilerPool() { close(); }

  // All who ask for one `key` at a time share one compilation.
  Claim request(const void* key, Urgency urgency, Work work);
  // Whether so many wait that work which can wait had better be asked for later.
  bool is_crowded();

  // To free memory.
  void kill_largest();
  // Kills all, refuses more, and waits for their end.
  void close(Clock::time_point deadline = Clock::time_point::max());

 private:
  void perform(const std::shared_ptr<Job>& job);
  void watch(Job& job, Clock::time_point deadline, std::uint64_t bytes);
  // These three are called under the lock.
  bool is_next(const Job& job) const;
  void stop(Job& job, const char* reason);
  void stop_largest();

  const Limits limits_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<std::shared_ptr<Job>> jobs_;  // Queued or running, the oldest first.
  bool is_closed_ = false;
};

}  // namespace pg_gpu::device

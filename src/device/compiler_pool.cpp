#include "device/compiler_pool.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "device/failure.h"

namespace pg_gpu::device {

struct CompilerPool::Job {
  const void* key;
  Urgency urgency = Urgency::background;
  Work work;
  std::size_t claims = 0;
  std::uint64_t bytes = 0;
  const char* stopped_for = nullptr;  // Why it is to end early.
  bool has_started = false;
  bool has_ended = false;
  std::exception_ptr failure = nullptr;

  void throw_if_stopped() const {
    if (stopped_for != nullptr) throw RunFailure(protocol::FailureKind::internal, stopped_for);
  }
};

CompilerPool::Claim::~Claim() {
  if (!job_) return;
  const std::lock_guard lock(pool_.mutex_);
  if (--job_->claims == 0) pool_.stop(*job_, "nobody waits for the compiler");
}

void CompilerPool::Claim::wait(const std::stop_token& cancel) const {
  std::unique_lock lock(pool_.mutex_);
  pool_.changed_.wait(lock, cancel, [&] { return job_->has_ended; });
  if (cancel.stop_requested()) throw cancelled();
  if (job_->failure) std::rethrow_exception(job_->failure);
}

CompilerPool::Claim CompilerPool::request(const void* key, Urgency urgency, Work work) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) throw cancelled();
  auto found = std::ranges::find_if(
      jobs_, [&](const auto& job) { return job->key == key && job->stopped_for == nullptr; });
  if (found == jobs_.end()) {
    // Listed only once it has its thread, by a step that cannot fail.
    std::list fresh{std::make_shared<Job>(Job{key, urgency, std::move(work)})};
    found = fresh.begin();
    std::thread(&CompilerPool::perform, this, *found).detach();
    jobs_.splice(jobs_.end(), fresh);
  }
  Job& job = **found;
  ++job.claims;
  job.urgency = std::max(job.urgency, urgency);
  changed_.notify_all();
  return {*this, *found};
}

bool CompilerPool::is_crowded() {
  constexpr std::size_t most_waiting = 128;  // Each has a thread.
  const std::lock_guard lock(mutex_);
  return jobs_.size() >= limits_.compilers + most_waiting;
}

void CompilerPool::kill_largest() {
  const std::lock_guard lock(mutex_);
  stop_largest();
}

void CompilerPool::close(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  for (const auto& job : jobs_) stop(*job, "the engine is stopping");
  changed_.wait_until(lock, deadline, [&] { return jobs_.empty(); });
}

void CompilerPool::perform(const std::shared_ptr<Job>& job) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return job->stopped_for != nullptr || is_next(*job); });
  std::exception_ptr failure;
  try {
    const Work work = std::exchange(job->work, nullptr);
    job->throw_if_stopped();
    job->has_started = true;
    changed_.notify_all();  // There may be room for the next too.
    lock.unlock();
    const Clock::time_point deadline = Clock::now() + limits_.time;
    work([&](std::uint64_t bytes) { watch(*job, deadline, bytes); });
  } catch (...) {
    failure = std::current_exception();
  }
  if (!lock) lock.lock();
  job->failure = std::move(failure);
  job->has_ended = true;
  jobs_.remove(job);
  changed_.notify_all();
}

void CompilerPool::watch(Job& job, Clock::time_point deadline, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  job.bytes = bytes;
  if (Clock::now() > deadline) stop(job, "the compiler took too long");
  std::uint64_t total = 0;
  for (const auto& each : jobs_) total += each->stopped_for == nullptr ? each->bytes : 0;
  if (total > limits_.memory) stop_largest();
  job.throw_if_stopped();
}

bool CompilerPool::is_next(const Job& job) const {
  std::size_t running = 0;
  const Job* next = nullptr;
  for (const auto& each : jobs_) {
    running += each->has_started ? 1 : 0;
    if (each->has_started || each->stopped_for != nullptr) continue;
    if (next == nullptr || each->urgency > next->urgency) next = each.get();
  }
  return next == &job &&
         (job.urgency == Urgency::query ? running : 2 * running) < limits_.compilers;
}

void CompilerPool::stop(Job& job, const char* reason) {
  if (job.stopped_for == nullptr) job.stopped_for = reason;
  changed_.notify_all();
}

void CompilerPool::stop_largest() {
  const auto bytes_of = [](const auto& job) {
    return job->stopped_for == nullptr ? job->bytes : 0;
  };
  const auto largest = std::ranges::max_element(jobs_, {}, bytes_of);
  if (largest != jobs_.end() && bytes_of(*largest) != 0) {
    stop(**largest, "the compiler needs too much memory");
  }
}

}  // namespace pg_gpu::device

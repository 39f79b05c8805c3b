#include "engine/server/rehearsal.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "device/failure.h"
#include "engine/server/failures.h"

namespace pg_gpu::engine {
namespace {

// Nobody else can cancel it. Kernels that were compiled by then are kept; its compilers end.
constexpr std::chrono::seconds deadline(15);
// Each pins its inputs.
constexpr std::size_t most_waiting = 64;

struct Rehearsal {
  std::shared_ptr<Run> run;
  protocol::Run request;
  std::vector<column::Batch> answers;
};

std::mutex waiting_mutex;
std::deque<Rehearsal> waiting;  // The first is on stage; the others go by their gain.

void perform(const Rehearsal& rehearsal) {
  std::span<const column::Batch> answers = rehearsal.answers;
  const auto replay = [&](const protocol::Compute& /*request*/) {
    if (answers.empty()) throw device::cancelled();
    return std::exchange(answers, answers.subspan(1)).front();
  };
  const Backend absent{
      .rank = nullptr, .compute = replay, .urgency = device::CompilerPool::Urgency::background};
  const auto finished = std::async(std::launch::async, [&] {
    return failure_of([&] { rehearsal.run->execute(rehearsal.request, absent); });
  });
  if (finished.wait_for(deadline) == std::future_status::timeout) rehearsal.run->cancel();
}

void perform_all() {
  setpriority(PRIO_PROCESS, gettid(), protocol::background_niceness);
  for (std::unique_lock lock(waiting_mutex); !waiting.empty(); waiting.pop_front()) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): an insertion may move it.
    const Rehearsal next = waiting.front();
    lock.unlock();
    failure_of([&] { perform(next); });
    lock.lock();
  }
}

}  // namespace

void rehearse(std::shared_ptr<Run> run, protocol::Run request, std::vector<column::Batch> answers) {
  request.wait_for_compiler = true;
  request.patience_ms = 0;
  const std::lock_guard lock(waiting_mutex);
  const bool is_repeat = std::ranges::any_of(waiting, [&](const Rehearsal& other) {
    return other.request.fingerprint == request.fingerprint &&
           other.answers.size() >= answers.size();
  });
  if (is_repeat) return;
  if (waiting.empty()) std::thread(perform_all).detach();
  const auto place =
      std::find_if(waiting.begin() + (waiting.empty() ? 0 : 1), waiting.end(),
                   [&](const Rehearsal& other) { return other.request.gain_ms < request.gain_ms; });
  waiting.insert(place, {std::move(run), std::move(request), std::move(answers)});
  if (waiting.size() > most_waiting) waiting.pop_back();
}

}  // namespace pg_gpu::engine

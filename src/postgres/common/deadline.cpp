#include "postgres/common/deadline.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>

#include "postgres/common/guard.h"
#include "postgres/common/subtransaction.h"

extern "C" {
#include "miscadmin.h"
#include "utils/timeout.h"
}

namespace pg_gpu::postgres {
namespace {

// Only a cancel stops PostgreSQL's code, and it has one flag for all of them. Every other cancel of
// this kind comes as SIGINT, which is therefore overheard while ours is on its way.
bool is_set = false;
std::atomic<bool> has_rung = false;
std::atomic<bool> was_interrupted = false;
struct sigaction usual_action;

void overhear(int signal) {
  was_interrupted = true;
  usual_action.sa_handler(signal);
}

void ring() {
  sigaction(SIGINT, nullptr, &usual_action);
  struct sigaction action = usual_action;
  action.sa_handler = overhear;
  const bool is_heeded = usual_action.sa_handler != SIG_IGN && usual_action.sa_handler != SIG_DFL;
  if (is_heeded) sigaction(SIGINT, &action, nullptr);
  has_rung = true;
  if (__atomic_exchange_n(&QueryCancelPending, 1, __ATOMIC_SEQ_CST) != 0) was_interrupted = true;
  InterruptPending = 1;
}

class Alarm {
 public:
  explicit Alarm(std::chrono::steady_clock::time_point deadline) {
    static const TimeoutId registered = RegisterTimeout(USER_TIMEOUT, ring);
    timer_ = registered;
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    is_set = true;
    enable_timeout_after(timer_, static_cast<int>(std::clamp<long>(left.count(), 0, INT_MAX)));
  }
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  ~Alarm() {
    disable_timeout(timer_, false);
    is_set = false;
    if (!has_rung) return;
    const bool was_pending = __atomic_exchange_n(&QueryCancelPending, 0, __ATOMIC_SEQ_CST) != 0;
    sigaction(SIGINT, &usual_action, nullptr);
    if (was_pending && was_interrupted) QueryCancelPending = 1;
  }

 private:
  TimeoutId timer_;
};

}  // namespace

bool finish_before(std::chrono::steady_clock::time_point deadline,
                   const std::function<void()>& work) {
  // A function that the work calls may run statements, which the same alarm ends.
  if (is_set) return work(), true;
  has_rung = was_interrupted = false;
  try {
    in_subtransaction([&] {
      const Alarm alarm(deadline);
      work();
    });
    return true;
  } catch (const PostgresError& error) {
    const bool is_own = has_rung && (!was_interrupted || QueryCancelPending != 0);
    if (!is_own || error.data->sqlerrcode != ERRCODE_QUERY_CANCELED) throw;
    FreeErrorData(error.data);
    return false;
  }
}

}  // namespace pg_gpu::postgres

#include "postgres/common/own_cancel.h"

#include <atomic>
#include <cassert>
#include <csignal>
#include <utility>

#include "postgres/common/guard.h"

extern "C" {
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/standby.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
}

namespace pg_gpu::postgres {
namespace {

// PostgreSQL has one flag for all cancels. Every other one comes as SIGINT, statement_timeout too,
// which is therefore overheard.
bool has_instance = false;
std::atomic<bool> may_cancel = false;
std::atomic<bool> has_cancelled = false;
std::atomic<bool> was_interrupted = false;
std::atomic<bool> has_held_conflict = false;
struct sigaction usual_interrupt;
struct sigaction usual_message;

void intercept(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction& usual) {
  sigaction(signal, nullptr, &usual);
  if (usual.sa_handler == SIG_IGN || usual.sa_handler == SIG_DFL) return;
  struct sigaction action = usual;
  action.sa_sigaction = handler;
  action.sa_flags |= SA_SIGINFO;
  sigaction(signal, &action, nullptr);
}

// From PostgreSQL 19 on, its handlers ask who sent the signal.
void pass_on(const struct sigaction& usual, int signal, siginfo_t* sender, void* context) {
  if ((usual.sa_flags & SA_SIGINFO) != 0) return usual.sa_sigaction(signal, sender, context);
  usual.sa_handler(signal);
}

void cancel() {
  if (!may_cancel || was_interrupted || has_cancelled.exchange(true)) return;
  QueryCancelPending = 1;
  InterruptPending = 1;
}

void overhear_interrupt(int signal, siginfo_t* sender, void* context) {
  was_interrupted = true;
  pass_on(usual_interrupt, signal, sender, context);
}

// The startup process marks its victim before it signals, unless it only wants a page unpinned.
bool is_victim_of_recovery() {
#if PG_VERSION_NUM >= 190000
  constexpr std::uint32_t mere_questions = 1U << RECOVERY_CONFLICT_BUFFERPIN |
                                           1U << RECOVERY_CONFLICT_STARTUP_DEADLOCK |
                                           1U << RECOVERY_CONFLICT_BUFFERPIN_DEADLOCK;
  return (pg_atomic_read_u32(&MyProc->pendingRecoveryConflicts) & ~mere_questions) != 0;
#else
  return MyProc->recoveryConflictPending;
#endif
}

void hold_conflict(int signal, siginfo_t* sender, void* context) {
  if (!is_victim_of_recovery() && !HoldingBufferPinThatDelaysRecovery()) {
    return pass_on(usual_message, signal, sender, context);
  }
  has_held_conflict = true;
  cancel();
  SetLatch(MyLatch);
}

TimeoutId timer() {
  static const TimeoutId registered = RegisterTimeout(USER_TIMEOUT, cancel);
  return registered;
}

}  // namespace

OwnCancel::OwnCancel(Deadline deadline)
    : has_deadline_(deadline.has_value()), holds_conflicts_(RecoveryInProgress()) {
  assert(!has_instance);
  has_instance = true;
  has_cancelled = was_interrupted = has_held_conflict = false;
  intercept(SIGINT, overhear_interrupt, usual_interrupt);
  if (QueryCancelPending != 0) was_interrupted = true;
  may_cancel = true;
  if (holds_conflicts_) intercept(SIGUSR1, hold_conflict, usual_message);
  if (!deadline) return;
  const auto left =
      std::chrono::ceil<std::chrono::microseconds>(*deadline - std::chrono::steady_clock::now());
  enable_timeout_at(timer(), GetCurrentTimestamp() + left.count());
}

OwnCancel::~OwnCancel() {
  disarm();
  has_instance = false;
  if (!holds_conflicts_) return;
  sigaction(SIGUSR1, &usual_message, nullptr);
  if (has_held_conflict) kill(MyProcPid, SIGUSR1);
}

bool OwnCancel::exists() { return has_instance; }

// If another cancel has come after ours and is still pending, it will end the statement by itself.
void OwnCancel::disarm() {
  if (!std::exchange(is_armed_, false)) return;
  may_cancel = false;
  if (has_deadline_) disable_timeout(timer(), false);
  const bool was_pending =
      has_cancelled && __atomic_exchange_n(&QueryCancelPending, 0, __ATOMIC_SEQ_CST) != 0;
  sigaction(SIGINT, &usual_interrupt, nullptr);
  if (has_cancelled && was_interrupted && was_pending) QueryCancelPending = 1;
  was_raised_ = has_cancelled && !was_pending;
  is_cause_ = has_cancelled && (!was_interrupted || QueryCancelPending != 0);
}

}  // namespace pg_gpu::postgres

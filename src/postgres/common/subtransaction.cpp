#include "postgres/common/subtransaction.h"

#include "postgres/common/guard.h"
#include "postgres/common/own_cancel.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "utils/resowner.h"
}

namespace pg_gpu::postgres {
namespace {

bool ends_statement(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
         error.sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

// A function has caught our cancel, and so may have returned what it otherwise would not.
struct CancelWasCaught {};

void in_subtransaction(const std::function<void()>& work) {
  MemoryContext caller_memory = CurrentMemoryContext;
  ResourceOwner caller_owner = CurrentResourceOwner;
  const auto finish = [&](bool commit) {
    call_postgres([&] {
      MemoryContextSwitchTo(caller_memory);
      commit ? ReleaseCurrentSubTransaction() : RollbackAndReleaseCurrentSubTransaction();
      MemoryContextSwitchTo(caller_memory);
      CurrentResourceOwner = caller_owner;
    });
  };
  call_postgres([] { BeginInternalSubTransaction(nullptr); });
  MemoryContextSwitchTo(caller_memory);
  try {
    work();
  } catch (...) {
    finish(false);
    throw;
  }
  finish(true);
}

bool unless_cancelled(OwnCancel::Deadline deadline, const std::function<void()>& work) {
  // A function that the work calls may run statements, which the same cancel ends.
  if (OwnCancel::exists() || (!deadline && !RecoveryInProgress())) {
    in_subtransaction(work);
    return true;
  }
  {
    OwnCancel cancel(deadline);
    try {
      check_for_interrupts();
      in_subtransaction([&] {
        try {
          work();
        } catch (...) {
          cancel.disarm();
          throw;
        }
        cancel.disarm();
        if (cancel.was_raised()) throw CancelWasCaught{};
      });
      return true;
    } catch (const CancelWasCaught&) {  // NOLINT(bugprone-empty-catch): as if it had not been.
    } catch (const PostgresError& error) {
      cancel.disarm();
      if (!cancel.is_cause() || error.data->sqlerrcode != ERRCODE_QUERY_CANCELED) throw;
      FreeErrorData(error.data);
    }
  }
  check_for_interrupts();
  return false;
}

}  // namespace

bool attempt(const std::function<void()>& work,
             std::optional<std::chrono::steady_clock::time_point> deadline) {
  try {
    return unless_cancelled(deadline, work);
  } catch (const PostgresError& error) {
    if (ends_statement(*error.data)) throw;
    FreeErrorData(error.data);
    return false;
  }
}

bool finish_before(std::chrono::steady_clock::time_point deadline,
                   const std::function<void()>& work) {
  return unless_cancelled(deadline, work);
}

}  // namespace pg_gpu::postgres

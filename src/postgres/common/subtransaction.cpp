#include "postgres/common/subtransaction.h"

#include "postgres/common/guard.h"

extern "C" {
#include "access/xact.h"
#include "utils/resowner.h"
}

namespace pg_gpu::postgres {
namespace {

bool ends_statement(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
         error.sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

}  // namespace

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

bool attempt(const std::function<void()>& work) {
  try {
    in_subtransaction(work);
    return true;
  } catch (const PostgresError& error) {
    if (ends_statement(*error.data)) throw;
    FreeErrorData(error.data);
    return false;
  }
}

}  // namespace pg_gpu::postgres

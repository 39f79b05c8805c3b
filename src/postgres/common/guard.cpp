#include "postgres/common/guard.h"

#include <new>

#include "postgres/common/device_failure.h"

extern "C" {
#include "miscadmin.h"
#include "utils/memutils.h"
}

namespace pg_gpu::postgres {
namespace {

// PG_TRY restores these after a longjmp, but would leave them dangling after a C++ exception.
class ErrorStacks {
 public:
  ErrorStacks() = default;
  ErrorStacks(const ErrorStacks&) = delete;
  ErrorStacks& operator=(const ErrorStacks&) = delete;
  ~ErrorStacks() { restore(); }

  void restore() const {
    PG_exception_stack = handler_;
    error_context_stack = callbacks_;
  }

 private:
  sigjmp_buf* handler_ = PG_exception_stack;
  ErrorContextCallback* callbacks_ = error_context_stack;
};

// The copy must outlive whatever memory contexts are deleted while the C++ stack unwinds.
ErrorData* take_raised_error() {
  MemoryContextSwitchTo(TopTransactionContext != nullptr ? TopTransactionContext
                                                         : TopMemoryContext);
  ErrorData* error = CopyErrorData();
  FlushErrorState();
  return error;
}

// Going through ereport gives the error its context lines and its destinations.
ErrorData* make_error(int sqlstate, const char* message) {
  auto raise = [&] { ereport(ERROR, errcode(sqlstate), errmsg("pg_gpu: %s", message)); };
  return detail::capture_error([](void* r) { (*static_cast<decltype(raise)*>(r))(); }, &raise);
}

int sqlstate_of(protocol::FailureKind kind) {
  switch (kind) {
    case protocol::FailureKind::out_of_memory: return ERRCODE_OUT_OF_MEMORY;
    case protocol::FailureKind::no_device: return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
    default: return ERRCODE_SYSTEM_ERROR;
  }
}

}  // namespace

ErrorData* detail::capture_error(void (*body)(void*), void* context) {
  const ErrorStacks outer;
  MemoryContext memory = CurrentMemoryContext;
  sigjmp_buf handler;
  if (sigsetjmp(handler, 0) == 0) {
    PG_exception_stack = &handler;
    body(context);
    return nullptr;
  }
  outer.restore();
  ErrorData* error = take_raised_error();
  MemoryContextSwitchTo(memory);
  return error;
}

ErrorData* detail::current_exception_as_error() noexcept {
  try {
    throw;
  } catch (const PostgresError& error) {
    return error.data;
  } catch (const DeviceFailure& error) {
    return make_error(sqlstate_of(error.failure.kind), error.failure.reason.c_str());
  } catch (const std::bad_alloc&) {
    return make_error(ERRCODE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return make_error(ERRCODE_INTERNAL_ERROR, error.what());
  } catch (...) {
    return make_error(ERRCODE_INTERNAL_ERROR, "unknown C++ exception");
  }
}

void check_for_interrupts() {
  if (INTERRUPTS_PENDING_CONDITION()) call_postgres([] { ProcessInterrupts(); });
}

}  // namespace pg_gpu::postgres

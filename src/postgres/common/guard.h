#pragma once

// PostgreSQL reports errors by longjmp, which skips destructors; C++ exceptions must not cross
// PostgreSQL's frames. These two guards stand at the border, one for each direction.

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "postgres/common/postgres.h"

namespace pg_gpu::postgres {

// A PostgreSQL error on its way through C++ frames, with its SQLSTATE and all else. Only an abort
// cleans up after it, so it may be swallowed only by rolling back a subtransaction; and destructors
// leave locks and pins to that abort. It is no std::exception, so that nothing catches it by
// chance.
struct PostgresError {
  ErrorData* data;
};

namespace detail {

// Returns the error that `body` raised, if any. A C++ exception passes through.
ErrorData* capture_error(void (*body)(void*), void* context);

// Describes the exception being handled as a PostgreSQL error, without raising one.
ErrorData* current_exception_as_error() noexcept;

}  // namespace detail

// Runs PostgreSQL code from C++, and throws PostgresError if it raises. While `body` is in a call
// that may raise, it must hold no local with a destructor.
template <typename Body>
auto call_postgres(Body body) {
  using Returned = decltype(body());
  if constexpr (std::is_void_v<Returned>) {
    ErrorData* error = detail::capture_error([](void* b) { (*static_cast<Body*>(b))(); }, &body);
    if (error != nullptr) throw PostgresError{error};
  } else {
    std::optional<Returned> result;
    call_postgres([&] { result.emplace(body()); });
    return *std::move(result);
  }
}

// Runs C++ code from PostgreSQL, and raises whatever it throws as a PostgreSQL error.
template <typename Body>
auto called_by_postgres(Body body) {
  ErrorData* error = nullptr;
  try {
    return body();
  } catch (...) {
    error = detail::current_exception_as_error();
  }
  ReThrowError(error);
}

// CHECK_FOR_INTERRUPTS for C++ frames; as cheap when none is pending.
void check_for_interrupts();

}  // namespace pg_gpu::postgres

#pragma once

#include "postgres/common/guard.h"
#include "solver/error.h"

namespace pg_gpu::postgres {

// As called_by_postgres, with a SQLSTATE for each kind of ProblemError.
template <typename Body>
void with_problem_errors(Body body) {
  called_by_postgres([&] {
    try {
      body();
    } catch (const solver::ProblemError& error) {
      using enum solver::ProblemError::Kind;
      const int code = error.kind == malformed    ? ERRCODE_INVALID_PARAMETER_VALUE
                       : error.kind == infeasible ? ERRCODE_DATA_EXCEPTION
                       : error.kind == overflow   ? ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE
                                                  : ERRCODE_PROGRAM_LIMIT_EXCEEDED;
      call_postgres([&] { ereport(ERROR, errcode(code), errmsg("%s", error.what())); });
    }
  });
}

}  // namespace pg_gpu::postgres

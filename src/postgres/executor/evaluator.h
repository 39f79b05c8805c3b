#pragma once

// Computes one of a fragment's backend calls for rows of arguments. All of it throws PostgresError.

#include "column/builder.h"
#include "postgres/common/postgres.h"
#include "postgres/common/scratch_memory.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace pg_gpu::postgres {

// Past this, an answer is given up.
inline constexpr std::size_t max_answer_bytes = std::size_t{1} << 30;

// The two columns of a protocol::Computed.
class Results {
 public:
  explicit Results(plan::Type type) : values_(type) {}
  explicit Results(const Expr* call);

  std::uint64_t rows() const { return rows_; }
  std::uint64_t failures() const { return failures_; }

  void add(Datum value, bool is_null, bool failed = false);
  // Of another's `finish`, in which no row has failed.
  void add_all(const column::Batch& others);

  column::Batch finish() { return {rows_, {values_.finish(), failed_.finish()}}; }

 private:
  column::ColumnBuilder values_;
  column::ColumnBuilder failed_{{plan::Kind::boolean}};
  std::uint64_t rows_ = 0;
  std::uint64_t failures_ = 0;
};

// Must not be used after an error, which may leave a function's cache in any state.
class Evaluator {
 public:
  // The call's Vars name the columns of the arguments.
  Evaluator(Expr* call, const column::Batch& arguments, ExprContext* context);

  void add_result(std::uint64_t row, Results& results);

 private:
  const column::Batch& arguments_;
  ExprContext* context_;
  ScratchMemory own_memory_;
  ExprState* compiled_;
  ScratchMemory row_memory_;
};

// As in types/set_members.h. The Vars of the calls name the columns of the arguments.
column::Batch evaluate_sets(List* calls, const column::Batch& arguments);

}  // namespace pg_gpu::postgres

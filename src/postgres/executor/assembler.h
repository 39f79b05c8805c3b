#pragma once

#include <cstdint>

#include "column/column.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "fmgr.h"
#include "nodes/execnodes.h"
}

namespace pg_gpu::postgres {

// Runs an aggregate's own functions over frames of rows that a device has put in order. All of
// it lies in the current memory context, and it throws PostgresError.
class Assembler {
 public:
  // Each row has the call's arguments, whether it counts, and what plan::WindowFunction::assemble
  // adds to those.
  Assembler(Aggref* call, const column::Batch& rows);

  // Rows are asked for in their order. The result lasts until the next is.
  NullableDatum result_at(std::uint64_t row);

 private:
  void look_up(Aggref* call);
  void restart(std::int64_t row);
  void take_in(std::int64_t row);
  void advance();
  void replace_state(NullableDatum next);
  NullableDatum finish();

  const column::Batch& rows_;
  int argument_count_;
  // Aggregates keep their state in the memory that such a node names.
  WindowAggState* host_ = nullptr;
  MemoryContext row_memory_ = nullptr;
  FunctionCallInfo step_ = nullptr;
  FunctionCallInfo final_ = nullptr;  // Null if the state is the result.
  int16 state_length_ = 0;
  bool state_by_value_ = false;
  NullableDatum initial_{0, true};

  NullableDatum state_{0, true};
  bool awaits_first_value_ = true;
  std::int64_t start_ = -1;  // Of the rows that the state has seen.
  std::int64_t end_ = -1;
};

}  // namespace pg_gpu::postgres

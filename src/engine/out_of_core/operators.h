#pragma once

// The operators that need more than one piece at a time. Each is as in
// engine/operators/operators.h, and hands its own pieces to `visit`.

#include "engine/out_of_core/workspace.h"

namespace pg_gpu::engine::out_of_core {

struct JoinSide {
  Pieces pieces;
  double estimated_rows;
};

// If it must `keep_order`, as an `any` join can, its right side has to fit a piece.
bool join(Workspace& workspace, const plan::Join& join, const JoinSide& left, const JoinSide& right,
          const Needed& needed, bool keep_order, const Visit& visit);

// `groups_per_row` is an estimate.
bool aggregate(Workspace& workspace, const plan::Aggregate& aggregate, const Pieces& input,
               double groups_per_row, const Visit& visit);

// Takes a sorted run out of the sort, or returns false.
using OfferRun = std::function<bool(column::Batch&)>;

// With `offer`, only the rows that it leaves are merged and visited, and there may be no visit.
bool sort(Workspace& workspace, const plan::Sort& sort, const Pieces& input, const Needed& needed,
          std::uint64_t wanted, const Visit& visit, const OfferRun& offer = nullptr);

// For an Evaluate that ranks. The distinct values must fit the memory.
bool rank(Workspace& workspace, const plan::Evaluate& evaluate, const Pieces& input,
          const Visit& visit);

// Each partition must fit the memory, unless LongPartition can cut it.
bool window(Workspace& workspace, const plan::Window& window, const Pieces& input,
            const Visit& visit);

}  // namespace pg_gpu::engine::out_of_core

#pragma once

// Code for intervals. The callers deal with NULLs.

#include "codegen/ir/value.h"

namespace pg_gpu::codegen {

struct IntervalParts {
  Term months;
  Term days;
  Term microseconds;
};

IntervalParts parts_of(Block& block, const Value& interval);
// Fails where a part is out of its range.
Value interval_of(Block& block, const IntervalParts& parts);

Value negated_interval(Block& block, const Value& interval);
Value sum_of_intervals(Block& block, const Value& left, const Value& right);
// From one timestamp to another, in days and less than a day.
Value interval_between(Block& block, const Term& later, const Term& earlier);

}  // namespace pg_gpu::codegen

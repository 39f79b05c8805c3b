#pragma once

// Code for the calendar and the clock. All terms are finite.

#include "codegen/ir/block.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

Term day_of(Block& block, const Term& timestamp);
Term time_of_day(Block& block, const Term& timestamp);

Term field_of_day(Block& block, plan::DateField field, const Term& day);
// The start of the timestamp's year, hour and so on. It may lie before the first timestamp.
Term truncated(Block& block, plan::DateField field, const Term& timestamp);
// The same day of another month, or that month's last. Fails where there are no timestamps.
Term months_later(Block& block, const Term& day, const Term& months);

}  // namespace pg_gpu::codegen

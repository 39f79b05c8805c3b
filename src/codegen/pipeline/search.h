#pragma once

#include <functional>

#include "codegen/ir/scope.h"

namespace pg_gpu::codegen {

// A binary search among a column's places from `start` up to `end`. The values for which `holds` is
// true come first.
Term first_place_not(Scope& scope, const PlacedColumn& column, const Term& start, const Term& end,
                     const std::function<Flag(const Value&)>& holds);

}  // namespace pg_gpu::codegen

#pragma once

#include "column/column.h"

namespace pg_gpu::column {

// Whether every row of every column can be read without leaving the column's memory. A backend
// relies on this, and not on the engine and its device, to stay alive.
bool is_consistent(const Batch& batch);

}  // namespace pg_gpu::column

#pragma once

// No estimate says how many steps a recursion has, or whether it ends. A step costs a device far
// more than a row costs PostgreSQL, so a run has a time for them, and gives up when that is over.

#include "postgres/costs/records.h"

namespace pg_gpu::postgres {

// For a statement that is predicted to take `native_ms` natively.
double recursion_budget_ms(double native_ms);

void note_long_recursion(StatementKey statement, double native_ms);
// Whether a run has given up with about the time that the next would have. PostgreSQL should then
// iterate, and hand its rows to the device.
bool is_recursion_too_long(StatementKey statement, double native_ms);

}  // namespace pg_gpu::postgres

#pragma once

// A costly query is planned twice: once untouched, which gives the native plan, and once with the
// path hooks pricing the device, which gives the shape plan.

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
}

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void install_planner();

struct Diagnosis {
  PlannedStmt* native;
  List* reasons;  // As in Findings.
};

// Plans the query only to learn which parts of it stay native.
Diagnosis diagnose(Query* query, const char* text);

}  // namespace pg_gpu::postgres

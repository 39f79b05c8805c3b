#pragma once

#include "postgres/common/postgres.h"
#include "postgres/plan_nodes/fragment_plan.h"

extern "C" {
#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
}

namespace pg_gpu::postgres {

// The names that a device plan's expressions are printed with.
struct Naming {
  List* deparse_context;
  List* ancestors;
  bool several_relations;
  const List* range_table;
};

// Prints the filters and keys of a device plan's node, under the labels that PostgreSQL uses.
void explain_details(Plan* node, const Naming& naming, ExplainState* output);

// C strings that name the functions, operators and rankings of its backend calls.
List* backend_work(const FragmentPlan& fragment);

}  // namespace pg_gpu::postgres

#include "postgres/planner/translate/findings.h"

#include <new>

#include "postgres/common/nodes.h"

namespace pg_gpu::postgres {
namespace {

struct Help {
  Expr* expression;
  cost::Work work;
};

double size_of(const cost::Work& work) {
  return work[cost::Term::compute_values] + work[cost::Term::rank_comparisons];
}

}  // namespace

void Findings::note(const char* part, const char* reason) {
  if (!wants_reasons) return;
  MemoryContext caller_memory = MemoryContextSwitchTo(memory);
  List* pair = lappend(lappend(NIL, makeString(pstrdup(part))), makeString(pstrdup(reason)));
  reasons = list_append_unique(reasons, pair);
  MemoryContextSwitchTo(caller_memory);
}

const char* Findings::first_reason() const {
  if (reasons == NIL) return "its plan reads no table that a device can scan";
  const auto* pair = nth<List>(reasons, 0);
  return psprintf("%s: %s", strVal(linitial(pair)), strVal(lsecond(pair)));
}

void Findings::note_backend_help(Expr* expression, const cost::Work& work) {
  for (Help* known : ListOf<Help>(backend_help)) {
    if (!equal(known->expression, expression)) continue;
    if (size_of(work) < size_of(known->work)) known->work = work;
    return;
  }
  MemoryContext caller_memory = MemoryContextSwitchTo(memory);
  backend_help =
      lappend(backend_help, new (palloc(sizeof(Help))) Help{copy_node(expression), work});
  MemoryContextSwitchTo(caller_memory);
}

void Findings::note_filtered(Oid table) {
  MemoryContext caller_memory = MemoryContextSwitchTo(memory);
  filtered_tables = list_append_unique_oid(filtered_tables, table);
  MemoryContextSwitchTo(caller_memory);
}

void Findings::note_partial_write(int parameter) {
  MemoryContext caller_memory = MemoryContextSwitchTo(memory);
  partial_writes = lappend_int(partial_writes, parameter);
  MemoryContextSwitchTo(caller_memory);
}

cost::Work Findings::all_backend_help() const {
  cost::Work all;
  for (const Help* each : ListOf<Help>(backend_help)) all += each->work;
  return all;
}

}  // namespace pg_gpu::postgres

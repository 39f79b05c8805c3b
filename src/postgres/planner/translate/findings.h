#pragma once

#include "cost/work.h"
#include "postgres/common/postgres.h"
#include "postgres/planner/expressions/speculation.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace pg_gpu::postgres {

// What a planning has found on its way.
struct Findings {
  bool wants_reasons = false;
  List* reasons = NIL;  // Of pairs of Strings: a part of the query, and why it stays native.
  List* backend_help = NIL;
  bool hides_rows = false;  // The statement has row security, or a view with a security barrier.
  // The plan is a ModifyTable over device operators, with no fragment root between them.
  bool writes_device_rows = false;
  // Likewise those of a statement that has a WITH query that writes, each by its epqParam.
  List* partial_writes = NIL;
  // The native plan changes rows in the order of their places.
  bool scans_target = false;
  // The native plan may not read a recursion to its end, which it then need not have.
  bool may_stop_recursion = false;
  // PostgreSQL has pulled up a LATERAL subquery, and left scans that refer to other tables.
  bool has_merged_lateral = false;
  // Those of whose rows only a few get as far as a regular expression.
  List* filtered_tables = NIL;
  // Holds the lists. The genetic optimiser calls the hooks in memory that it soon deletes.
  MemoryContext memory = CurrentMemoryContext;

  void note(const char* part, const char* reason);
  // With its part.
  const char* first_reason() const;
  // What the backend does for one expression, which a fragment does not show. The least counts.
  void note_backend_help(Expr* expression, const cost::Work& work);
  cost::Work all_backend_help() const;
  void note_filtered(Oid table);
  void note_partial_write(int parameter);

  Exposure exposure() const { return hides_rows ? Exposure::protected_rows : Exposure::some_rows; }
};

}  // namespace pg_gpu::postgres

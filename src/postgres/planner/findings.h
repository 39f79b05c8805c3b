#pragma once

#include "cost/work.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace pg_gpu::postgres {

// What a planning has found on its way.
struct Findings {
  bool wants_reasons = false;
  List* reasons = NIL;  // Of pairs of Strings: a part of the query, and why it stays native.
  List* backend_help = NIL;

  void note(const char* part, const char* reason);
  // What the backend does for one expression, which a fragment does not show. The least counts.
  void note_backend_help(Expr* expression, const cost::Work& work);
  cost::Work all_backend_help() const;
};

}  // namespace pg_gpu::postgres

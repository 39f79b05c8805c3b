#pragma once

// Even to find that a statement is too short for a device costs it some percent: its query is
// copied before planning spoils it, and its plan is priced. So a backend remembers the statements
// that were short many times in a row, and has them planned as if pg_gpu were not there. Should one
// turn out costly after all, it runs natively that once.

#include <cstdint>

#include "postgres/plan_nodes/plans.h"

namespace pg_gpu::postgres {

class ShortStatement {
 public:
  // Before planning. Statements are told apart by their text, without its constants.
  explicit ShortStatement(const Planning& planning);

  bool is_known() const;
  // Of a known one, with the plan that PostgreSQL has made.
  void check(PlannedStmt* plan) const;
  // Of any other, with the plan that was chosen.
  void learn(const PlannedStmt& plan, bool is_short) const;

  // A plan has run for long.
  static void forget(const PlannedStmt& plan);

 private:
  std::uint32_t hash_;
};

}  // namespace pg_gpu::postgres

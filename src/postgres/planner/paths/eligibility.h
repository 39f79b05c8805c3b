#pragma once

// What the path hooks ask before they price something for the device. Each answer comes from a
// run of the translator itself. These raise PostgreSQL's errors, and throw nothing.

#include "postgres/planner/paths/paths.h"
#include "postgres/types/set_functions.h"

namespace pg_gpu::postgres {

// By its kind alone; reads no catalog.
bool is_user_table(const RangeTblEntry& entry);

// Whether it has row security, or is a view with a security barrier.
inline bool hides_rows(const RangeTblEntry& entry) {
  return entry.securityQuals != NIL || entry.security_barrier;
}

// Whether a finished subplan is one fragment, which another can take in.
bool is_fusable(const PlannerInfo& root, int plan_id);

// Tries the expressions of one operator, and adds up what they cost.
class Eligibility {
 public:
  // For gpu.why_not, `part` names the operator, and `relations` are what it works on.
  Eligibility(const DevicePlanning& planning, PlannerInfo* root, const char* part,
              Relids relations = nullptr)
      : planning_(planning), root_(root), part_(part), relations_(relations) {}

  // Returns false.
  bool refuse(const char* reason) const;

  bool can_scan(const RangeTblEntry& entry) const;
  // Whether a fragment can compute each of the expressions.
  bool can_compute(List* expressions);
  // Whether each can wait for the fragment root, where the backend computes it from the device's
  // columns.
  bool can_defer(List* expressions);
  // The clauses are SortGroupClauses of the query's target list.
  bool can_group(List* clauses, List* results);
  bool can_sort(List* clauses);
  // 0 unless the sort and the query's LIMIT search for a vector's nearest neighbours.
  std::uint32_t searched_dimensions(List* clauses) const;
  bool can_limit() const;
  bool can_expand(Node* call);

  // About how many functions each row goes through on the device.
  double operations() const { return operations_; }
  // Of subqueries, of the backend's help, and of sorts that aggregates need.
  Cost further_cost(double rows) const;
  Cost expansion_cost(Node* call, double rows) const;

 private:
  template <typename Work>
  bool passes(Work work);
  // With columns in the place of what operators beneath will have computed. Null if one cannot.
  Node* simplified(void* expression, bool keep_aggregates = false);
  double distinct_values(List* expressions, double rows) const;
  // Of finding the `wanted` first.
  Cost ranking_cost(Expr* value, double rows, double wanted) const;

  const DevicePlanning& planning_;
  PlannerInfo* root_;
  const char* part_;
  Relids relations_;

  double operations_ = 0;
  List* subqueries_ = NIL;
  List* backend_inputs_ = NIL;  // A list for each call.
  List* sorted_ = NIL;          // These are put in order, which for texts may take the backend.
  List* extremes_ = NIL;
  List* group_keys_ = NIL;
  List* users_aggregates_ = NIL;
  int sorts_ = 0;
  int assembled_ = 0;
};

}  // namespace pg_gpu::postgres

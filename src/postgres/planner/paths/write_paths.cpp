// The rows that INSERT, UPDATE, DELETE or MERGE is to write, from one fragment. No fragment root is
// among these paths: the statement that runs is the native one, which gets the root beneath its
// ModifyTable. So it has the native plan as its fallback, and to check a row again that another
// transaction has changed. If a WITH query writes, the statement that runs is the device plan,
// which gets a root in that place, and the fragment's own operators serve for both.

#include "postgres/common/nodes.h"
#include "postgres/planner/paths/eligibility.h"
#include "postgres/planner/paths/paths.h"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
}

namespace pg_gpu::postgres {
namespace {

// The backend computes a volatile value, such as a serial column's, as each row is fetched.
List* deferred_values(const PathTarget& target) {
  List* values = NIL;
  for (Node* value : ListOf<Node>(target.exprs)) {
    if (!contain_volatile_functions(value) || contain_subplans(value))
      values = lappend(values, value);
  }
  return values;
}

}  // namespace

void add_write_path(const DevicePlanning& planning, PlannerInfo* root, const DevicePath& device,
                    RelOptInfo* rel) {
  if (device.fed || is_feed_path(device.path) || !planning.allows(Stage::writes)) return;
  Eligibility eligibility(planning, root, name_of(Stage::writes));
  const bool is_partial = root->parent_root != nullptr || root->parse->hasModifyingCTE;
  if (is_partial && !planning.changes_rows) return;  // An INSERT's query has its own root.
  const auto& native = *nth<ModifyTablePath>(rel->pathlist, 0);
  if (!IsA(&native, ModifyTablePath)) return;
  PathTarget* target = native.subpath->pathtarget;
  if (!eligibility.can_defer(deferred_values(*target))) return;

  const double rows = device.path->rows;
  const Cost total = device.path->total_cost + eligibility.further_cost(rows) +
                     planning.price(cost::hand_back(rows, list_length(target->exprs)));
  if (!planning.forced && total - (is_partial ? 0 : whole_statement_bonus) > native.path.total_cost)
    return;
  ModifyTablePath* write = makeNode(ModifyTablePath);
  *write = native;
  write->subpath = projected(root, device.path, target);
  set_device_cost(&write->path, total);
  rel->pathlist = lappend(NIL, write);
  if (is_partial) {
    planning.findings->note_partial_write(write->epqParam);
  } else {
    planning.findings->writes_device_rows = true;
  }
}

}  // namespace pg_gpu::postgres

#include "postgres/planner/paths/path_hooks.h"

#include <optional>
#include <utility>

#include "postgres/common/nodes.h"
#include "postgres/planner/paths/eligibility.h"

extern "C" {
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
}

namespace pg_gpu::postgres {
namespace {

template <typename Function>
struct Hook {
  Function next = nullptr;
  bool is_installed = false;

  void install(Function& variable, Function own) {
    if (!std::exchange(is_installed, true)) next = std::exchange(variable, own);
  }
  // A library that was loaded meanwhile calls ours, which then has to stay.
  void remove(Function& variable, Function own) {
    if (variable != own) return;
    variable = next;
    is_installed = false;
  }
};

Hook<set_rel_pathlist_hook_type> scan_hook;
Hook<set_join_pathlist_hook_type> join_hook;
Hook<create_upper_paths_hook_type> upper_hook;
const DevicePlanning* in_force = nullptr;

// Any WITH query may be one of the step's own, which reads it.
bool may_read_work_table(const Query& query) {
  check_stack_depth();
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(query.rtable)) {
    if (entry->rtekind == RTE_CTE) return true;
    if (entry->subquery != nullptr && may_read_work_table(*entry->subquery)) return true;
  }
  return false;
}

// Nothing for a level that stays native. One that refers to an outer row is of use only as a part
// of the fragment above. All of a level's references are known before its first scan is planned.
std::optional<DevicePlanning> device_planning_of(const PlannerInfo& root) {
  if (in_force == nullptr) return std::nullopt;
  DevicePlanning level = *in_force;
  level.changes_rows =
      root.parse->commandType != CMD_SELECT && root.parse->commandType != CMD_INSERT;
  // It may read what a WITH query writes, which no feed may set off.
  if (root.parse->hasModifyingCTE) level.is_pure = false;
  for (const PlannerInfo* outer = &root; outer != nullptr; outer = outer->parent_root) {
    if (outer != &root && outer->plan_params != NIL) level.is_correlated = level.forced = true;
    if (!outer->hasRecursion) continue;
    // PostgreSQL counts through a series of dates far faster, and can hand its rows to the device.
    if (!may_read_table(*outer, outer->parse, true)) return std::nullopt;
    const bool is_in_step = outer->non_recursive_path != nullptr;
    if (outer == &root || (is_in_step && may_read_work_table(*root.parse)))
      level.is_iterated = level.forced = true;
  }
  if (level.is_iterated && !level.is_pure)
    level.findings->note(name_of(Stage::recursion), statement_is_impure);
  if (level.is_iterated && !(level.is_pure && level.allows(Stage::recursion))) return std::nullopt;
  if (level.is_correlated && !(level.is_pure && level.allows(Stage::correlation)))
    return std::nullopt;
  return level;
}

void on_scan(PlannerInfo* root, RelOptInfo* rel, Index index, RangeTblEntry* entry) {
  if (scan_hook.next != nullptr) scan_hook.next(root, rel, index, entry);
  if (in_force != nullptr && hides_rows(*entry)) {
    in_force->findings->hides_rows = true;
  }
  if (const auto planning = device_planning_of(*root)) add_scan_paths(*planning, root, rel, *entry);
}

void on_join(PlannerInfo* root, RelOptInfo* joined, RelOptInfo* outer, RelOptInfo* inner,
             JoinType type, JoinPathExtraData* extra) {
  if (join_hook.next != nullptr) join_hook.next(root, joined, outer, inner, type, extra);
  if (const auto planning = device_planning_of(*root))
    add_join_paths(*planning, root, joined, outer, inner, type, extra);
}

void on_upper(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output,
              void* extra) {
  if (upper_hook.next != nullptr) upper_hook.next(root, stage, input, output, extra);
  if (const auto planning = device_planning_of(*root))
    add_upper_paths(*planning, root, stage, input, output, extra);
}

}  // namespace

const DevicePlanning* use_device_planning(const DevicePlanning* planning) {
  if (planning != nullptr) {
    scan_hook.install(set_rel_pathlist_hook, on_scan);
    join_hook.install(set_join_pathlist_hook, on_join);
    upper_hook.install(create_upper_paths_hook, on_upper);
  } else {
    scan_hook.remove(set_rel_pathlist_hook, on_scan);
    join_hook.remove(set_join_pathlist_hook, on_join);
    upper_hook.remove(create_upper_paths_hook, on_upper);
  }
  return std::exchange(in_force, planning);
}

const DevicePlanning* current_device_planning() { return in_force; }

}  // namespace pg_gpu::postgres

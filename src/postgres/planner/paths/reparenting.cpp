#include "postgres/planner/paths/reparenting.h"

#include <algorithm>
#include <utility>

#include "postgres/common/nodes.h"
#include "postgres/planner/paths/eligibility.h"

extern "C" {
#include "optimizer/pathnode.h"
}

namespace pg_gpu::postgres {
namespace {

template <typename Kind>
Kind* copy_of(const Path* path) {
  auto* copy = as<Kind>(palloc(sizeof(Kind)));
  *copy = *reinterpret_cast<const Kind*>(path);
  return copy;
}

class Reparenter {
 public:
  Reparenter(const DevicePlanning& planning, const RelOptInfo* input, const DevicePath& device)
      : planning_(planning), input_(input), device_(device) {}

  // A device's rows have no order, so only a Sort among the copies can give one.
  Path* copy(Path* native, bool needs_order) {
    if (input_ != nullptr && list_member_ptr(input_->pathlist, native)) {
      return needs_order && native->pathkeys != NIL ? nullptr : device_.path;
    }
    switch (nodeTag(native)) {
      case T_ProjectionPath: return over_copy<ProjectionPath>(native, needs_order, 0);
      case T_SortPath: return over_copy<SortPath>(native, false, sorting(*native));
      case T_IncrementalSortPath: return as_full_sort(native);
      case T_LimitPath: return over_copy<LimitPath>(native, true, 0);
#if PG_VERSION_NUM >= 190000
      case T_UniquePath: return over_copy<UniquePath>(native, true, grouping(*native));
#else
      case T_UpperUniquePath: return over_copy<UpperUniquePath>(native, true, grouping(*native));
#endif
      case T_WindowAggPath: return over_copy<WindowAggPath>(native, true, sorting(*native));
      case T_AggPath:
        return over_copy<AggPath>(native, as<AggPath>(native)->aggstrategy != AGG_HASHED,
                                  grouping(*native));
      case T_GroupingSetsPath: return grouping_sets(native);
      case T_SetOpPath: return set_operation(native);
      case T_RecursiveUnionPath: return recursion(native);
      case T_AppendPath: return branches<AppendPath>(native);
      case T_MergeAppendPath: return branches<MergeAppendPath>(native);
      case T_CustomPath:
        return input_ == nullptr ? beneath_fragment_root(*as<CustomPath>(native)) : nullptr;
      case T_SubqueryScanPath: return input_ == nullptr ? subquery(native, needs_order) : nullptr;
      default: return nullptr;
    }
  }

  // No path unless some leaf is on the device.
  DevicePath result(Path* top) const {
    return input_ != nullptr || has_device_leaf_ ? DevicePath{top, device_.joins, device_.fed}
                                                 : DevicePath{};
  }

 private:
  Cost sorting(const Path& path) const {
    return planning_.price(cost::sort(path.rows, path.rows, 2));
  }

  Cost grouping(const Path& path) const {
    return planning_.price(
        cost::aggregate(2 * path.rows, path.rows, list_length(path.pathtarget->exprs), 0));
  }

  template <typename Kind>
  Path* over_copy(Path* native, bool needs_order, Cost own_cost) {
    Kind* path = copy_of<Kind>(native);
    path->subpath = copy(path->subpath, needs_order);
    if (path->subpath == nullptr) return nullptr;
    set_device_cost(&path->path, path->subpath->total_cost + own_cost);
    return &path->path;
  }

  Path* as_full_sort(Path* native) {
    Path* path = over_copy<SortPath>(native, false, sorting(*native));
    if (path == nullptr) return nullptr;
    path->type = T_SortPath;
    path->pathtype = T_Sort;
    return path;
  }

  // At worst, each set reads the input again.
  Path* grouping_sets(Path* native) {
    Path* path = over_copy<GroupingSetsPath>(
        native, as<GroupingSetsPath>(native)->aggstrategy != AGG_HASHED, 0);
    if (path == nullptr) return nullptr;
    const double columns = list_length(path->pathtarget->exprs);
    Cost total = 0;
    for (const RollupData* rollup : ListOf<RollupData>(as<GroupingSetsPath>(native)->rollups)) {
      for (const GroupingSetData* set : ListOf<GroupingSetData>(rollup->gsets_data)) {
        total += device_.path->total_cost +
                 planning_.price(cost::aggregate(device_.path->rows, set->numGroups, columns, 0));
      }
    }
    set_device_cost(path, total);
    return path;
  }

  Path* set_operation(Path* native) {
    const bool is_sorted = as<SetOpPath>(native)->strategy == SETOP_SORTED;
#if PG_VERSION_NUM >= 180000
    auto* path = copy_of<SetOpPath>(native);
    path->leftpath = copy(path->leftpath, is_sorted);
    path->rightpath = copy(path->rightpath, is_sorted);
    if (path->leftpath == nullptr || path->rightpath == nullptr) return nullptr;
    set_device_cost(&path->path, path->leftpath->total_cost + path->rightpath->total_cost +
                                     grouping(*path->leftpath) + grouping(*path->rightpath));
    return &path->path;
#else
    return over_copy<SetOpPath>(native, is_sorted, grouping(*as<SetOpPath>(native)->subpath));
#endif
  }

  // Only a whole statement has it, so any feed beneath it is one that reads no table.
  Path* recursion(Path* native) {
    auto* path = copy_of<RecursiveUnionPath>(native);
    path->leftpath = copy(path->leftpath, false);
    path->rightpath = copy(path->rightpath, false);
    if (path->leftpath == nullptr || path->rightpath == nullptr || is_feed_path(path->rightpath))
      return nullptr;
    device_.fed = false;
    set_device_cost(&path->path, path->leftpath->total_cost +
                                     cost::steps_of_a_recursion * path->rightpath->total_cost +
                                     (path->distinctList != NIL ? grouping(*native) : 0));
    return &path->path;
  }

  template <typename Kind>
  Path* branches(Path* native) {
    Kind* path = copy_of<Kind>(native);
    if (path->subpaths == NIL) return nullptr;
    Cost total =
        planning_.price(cost::scan(2 * native->rows, list_length(native->pathtarget->exprs), 0));
    for (Path* each : ListOf<Path>(std::exchange(path->subpaths, NIL))) {
      Path* branch = copy(each, native->pathkeys != NIL);
      if (branch == nullptr) return nullptr;
      path->subpaths = lappend(path->subpaths, branch);
      total += branch->total_cost;
    }
    set_device_cost(&path->path, total);
    return &path->path;
  }

  void take_in(const DevicePath& leaf) {
    has_device_leaf_ = true;
    device_ = {nullptr, std::max(device_.joins, leaf.joins), device_.fed || leaf.fed};
  }

  // Each branch of a set operation has had its own turn.
  Path* beneath_fragment_root(const CustomPath& fragment_root) {
    const DevicePath* device = device_path_of(*fragment_root.path.parent);
    if (device == nullptr || !list_member_ptr(fragment_root.custom_paths, device->path))
      return nullptr;
    take_in(*device);
    return device->path;
  }

  Path* subquery(Path* native, bool needs_order) {
    PlannerInfo* level = native->parent->subroot;
    const DevicePath* device = device_path_of(*fetch_upper_rel(level, UPPERREL_FINAL, nullptr));
    Eligibility outputs(planning_, level, "select list");
    if (device == nullptr || !outputs.can_compute(device->path->pathtarget->exprs)) {
      if (!planning_.allows_feeds()) return nullptr;
      device_.fed = device_.fed || may_read_table(*level, level->parse, false);
      Path* feed = create_feed_path(planning_, native);
      feed->pathkeys = native->pathkeys;
      return feed;
    }
    take_in(*device);
    auto* scan = copy_of<SubqueryScanPath>(native);
    Path* rows = device->path;
    if (needs_order && native->pathkeys != NIL) {
      if (!IsA(scan->subpath, SortPath)) return nullptr;
      auto* sort = copy_of<SortPath>(scan->subpath);
      sort->subpath = rows;
      rows = &sort->path;
    }
    scan->subpath = rows;
    set_device_cost(&scan->path, device->path->total_cost + outputs.further_cost(rows->rows));
    return &scan->path;
  }

  const DevicePlanning& planning_;
  const RelOptInfo* input_;
  DevicePath device_;
  bool has_device_leaf_ = false;
};

}  // namespace

DevicePath reparent(const DevicePlanning& planning, PlannerInfo* root, const RelOptInfo& output,
                    const RelOptInfo* input, const DevicePath& device) {
  DevicePath best;
  for (Path* native : ListOf<Path>(output.pathlist)) {
    Reparenter reparenter(planning, input, device);
    const DevicePath found = reparenter.result(reparenter.copy(native, false));
    if (found.path == nullptr || found.path == device.path || is_feed_path(found.path)) continue;
    if (best.path == nullptr || found.path->total_cost < best.path->total_cost) best = found;
  }
  if (best.path == nullptr) return {};
  // The copies' plans need their pathkeys, which the device does not keep to.
  best.path = projected(root, best.path, best.path->pathtarget);
  best.path->pathkeys = NIL;
  return best;
}

}  // namespace pg_gpu::postgres

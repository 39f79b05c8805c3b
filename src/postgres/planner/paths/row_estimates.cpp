#include "postgres/planner/paths/row_estimates.h"

#include <algorithm>
#include <cstring>

#include "postgres/common/nodes.h"
#include "postgres/costs/true_rows.h"

extern "C" {
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr double least_anti_join_share = 0.1;
constexpr double periods_in_a_report = 100;

bool has_key_of(const RelOptInfo& table, int columns) {
  int shortest = 0;
  for (const IndexOptInfo* index : ListOf<IndexOptInfo>(table.indexlist)) {
    if (index->unique && (shortest == 0 || index->nkeycolumns < shortest)) {
      shortest = index->nkeycolumns;
    }
  }
  return shortest == columns;
}

// Each condition must be needed for the uniqueness: one more would be a filter.
bool joins_on_composite_key(const RelOptInfo& inner, const JoinPathExtraData& extra) {
  for (const RestrictInfo* info : ListOf<RestrictInfo>(extra.restrictlist)) {
    if (!info->can_join || info->mergeopfamilies == NIL) return false;
  }
  const int conditions = list_length(extra.restrictlist);
  return extra.inner_unique && conditions > 1 && has_key_of(inner, conditions);
}

double least_rows(const RelOptInfo& outer, const RelOptInfo& inner, JoinType type,
                  const JoinPathExtraData& extra) {
  if (type == JOIN_ANTI) return outer.rows * least_anti_join_share;
  // PostgreSQL takes the columns of a key for independent, unless a foreign key is declared.
  if (type == JOIN_INNER && inner.tuples > 0 && joins_on_composite_key(inner, extra)) {
    return outer.rows * inner.rows / inner.tuples;
  }
  return 0;
}

void set_rows(RelOptInfo* rel, double rows) {
  rel->rows = rows;
  for (Path* path : ListOf<Path>(rel->pathlist)) {
    if (path->param_info == nullptr) path->rows = rows;
  }
  if (const DevicePath* device = device_path_of(*rel)) device->path->rows = rows;
}

bool has_other_unit_than(const FuncExpr& call, std::initializer_list<const char*> units) {
  const auto* given = nth<Const>(call.args, 0);
  if (!IsA(given, Const) || given->constisnull) return false;
  const char* name = TextDatumGetCString(given->constvalue);
  return std::ranges::none_of(units, [&](const char* unit) { return strcasestr(name, unit); });
}

bool gives_a_period(Node* node) {
  if (!IsA(node, FuncExpr)) return false;
  const FuncExpr& call = *as<FuncExpr>(node);
  switch (call.funcid) {
    case F_DATE_TIMESTAMP:
    case F_DATE_TIMESTAMPTZ: return true;
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
      return has_other_unit_than(call, {"sec", "min", "hour"});
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_DATE_PART_TEXT_DATE:
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ: return has_other_unit_than(call, {"sec", "epoch", "julian"});
    default: return false;
  }
}

}  // namespace

double estimate_groups(PlannerInfo* root, List* keys, double rows) {
  const double usual = estimate_num_groups(root, keys, rows, nullptr, nullptr);
  double periods = 1;
  List* rest = rewrite(keys, [&](Node* node) -> void* {
    if (!gives_a_period(node)) return nullptr;
    periods *= periods_in_a_report;
    return makeNullConst(exprType(node), -1, InvalidOid);
  });
  if (periods == 1) return usual;
  return std::min(usual, periods * estimate_num_groups(root, rest, rows, nullptr, nullptr));
}

bool correct_estimate(const DevicePlanning& planning, const PlannerInfo& root, RelOptInfo* rel) {
  const std::optional<double> rows =
      planning.true_rows_key ? true_rows_of(*planning.true_rows_key, root, *rel) : std::nullopt;
  if (rows) set_rows(rel, clamp_row_est(*rows));
  return rows.has_value();
}

void raise_join_estimate(RelOptInfo* joined, const RelOptInfo& outer, const RelOptInfo& inner,
                         JoinType type, const JoinPathExtraData& extra) {
  const double rows = clamp_row_est(least_rows(outer, inner, type, extra));
  if (rows > joined->rows) set_rows(joined, rows);
}

}  // namespace pg_gpu::postgres

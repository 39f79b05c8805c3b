// Translator, for the order of rows where SQL promises none, but array_agg(x) shows it, or a
// statement locks rows in it.

#include <algorithm>
#include <utility>

#include "postgres/common/compatibility.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/translate/translator.h"
#include "postgres/types/datum.h"

extern "C" {
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

bool is_in_scan_order(const Rows& rows) {
  return rows.order.size() == 1 && !rows.has_order_by &&
         rows.order[0].value.type.content == plan::Content::tid;
}

// Of the index, or else of the table's primary key. Expressions are left out.
std::vector<AttrNumber> key_columns(Oid table, Oid index = InvalidOid) {
  const auto* key = call_postgres([&]() -> const FormData_pg_index* {
    if (!OidIsValid(index)) {
      Relation relation = table_open(table, NoLock);
      list_free(RelationGetIndexList(relation));
      index = relation->rd_pkindex;
      table_close(relation, NoLock);
    }
    HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
    return tuple != nullptr ? as<FormData_pg_index>(GETSTRUCT(tuple)) : nullptr;
  });
  std::vector<AttrNumber> columns;
  for (int i = 0; key != nullptr && i < key->indnkeyatts; ++i) {
    if (key->indkey.values[i] > 0) columns.push_back(key->indkey.values[i]);
  }
  return columns;
}

}  // namespace

// Two statements that lock the same rows in different orders would deadlock, and a device's own
// order differs from run to run.
Rows Translator::rows_to_write(const ModifyTable& node) {
  if (is_whole_) note_init_plans(node.plan);
  Plan* source = outerPlan(&node);
  if (node.operation != CMD_INSERT) return visit_keeping(ScanOrder::of_target, source);
  const bool may_conflict = node.onConflictAction != ONCONFLICT_NONE;
  const bool is_numbered =
      call_postgres([&] { return contain_volatile_functions(as<Node>(source->targetlist)); });
  // A trigger may look for the row's parent.
  const bool has_levels = has_recursion(device_plan_) && yields_members(source);
  const bool keeps_order = may_conflict || is_numbered || has_levels;
  Rows rows = visit_keeping(keeps_order ? ScanOrder::of_all : ScanOrder::none, source);
  if (!may_conflict || !rows.order.empty()) return rows;
  const Oid table = rt_fetch(node.nominalRelation, device_plan_.rtable)->relid;
  const Oid arbiter = node.arbiterIndexes != NIL ? linitial_oid(node.arbiterIndexes) : InvalidOid;
  for (const AttrNumber column : key_columns(table, arbiter)) {
    if (auto key = builder_.expressions().translate_for_device(nth<Expr>(rows.outputs, column - 1)))
      rows.order.push_back({*std::move(key)});
  }
  rows.is_sorted = false;
  return rows;
}

Rows Translator::visit_keeping(ScanOrder kept, Plan* node) {
  const ScanOrder outer = std::exchange(scan_order_, kept);
  Rows rows = visit(node);
  scan_order_ = outer;
  return rows;
}

// An update moves a row but leaves its key, so that is the better order to change rows in, unless
// the native plan would go by their places.
void Translator::order_scan(Rows& rows, Source scan, Index relation) {
  const bool is_target =
      scan_order_ == ScanOrder::of_target && is_result_relation(device_plan_, relation);
  if (!is_target && scan_order_ != ScanOrder::of_all) return;
  if (is_target && !scans_target_) {
    const Oid table = rt_fetch(relation, device_plan_.rtable)->relid;
    for (const AttrNumber column : key_columns(table)) {
      Var* key = call_postgres([&] {
        Var* stored = makeVar(static_cast<int>(scan), column, InvalidOid, -1, InvalidOid, 0);
        get_atttypetypmodcoll(table, column, &stored->vartype, &stored->vartypmod,
                              &stored->varcollid);
        return stored;
      });
      rows.order.push_back({builder_.translate(as<Expr>(key))});
    }
  }
  if (rows.order.empty())
    rows.order = {{ColumnId{scan, SelfItemPointerAttributeNumber}.column(opaque_type(TIDOID))}};
}

void Translator::order_pairs(Rows& pairs, const Rows& major, const Rows& minor) const {
  if (scan_order_ == ScanOrder::none) return;
  for (const Rows* side : {&major, &minor}) {
    if (scan_order_ == ScanOrder::of_target && side->has_order_by) continue;
    pairs.order.insert(pairs.order.end(), side->order.begin(), side->order.end());
  }
  pairs.has_order_by = scan_order_ == ScanOrder::of_all && major.has_order_by;
}

Rows Translator::united_in_order(std::vector<Rows> branches) {
  const auto has_order = [](const Rows& each) { return !each.order.empty(); };
  if (scan_order_ == ScanOrder::none ||
      (scan_order_ == ScanOrder::of_target && std::ranges::none_of(branches, has_order))) {
    return united(std::move(branches));
  }
  const bool are_scans = std::ranges::all_of(branches, is_in_scan_order);
  std::int32_t number = 0;
  for (Rows& each : branches) {
    const plan::Expression place =
        are_scans ? each.order[0].value : numbered(each, plan::WindowFunction::row_number, {});
    Expr* column = ColumnId::of(place).var(place.type, are_scans ? TIDOID : INT8OID, InvalidOid);
    each.outputs = concatenated(each.outputs, list_with({integer_constant(number++), column}));
  }
  Rows rows = united(std::move(branches));
  const int width = list_length(rows.outputs) - 2;
  for (const int key : {width, width + 1})
    rows.order.push_back({builder_.translate(nth<Expr>(rows.outputs, key))});
  rows.outputs = list_truncate(rows.outputs, width);
  return rows;
}

}  // namespace pg_gpu::postgres

// Translator, for the order in which a sequential scan would yield its rows. SQL does not promise
// it, but array_agg(x) shows it, and statements that change rows lock them in it.

#include <algorithm>
#include <utility>

#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/translate/translator.h"
#include "postgres/types/datum.h"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_type.h"
}

namespace pg_gpu::postgres {
namespace {

bool is_in_scan_order(const Rows& rows) {
  return rows.order.size() == 1 && !rows.has_order_by &&
         rows.order[0].value.type.content == plan::Content::tid;
}

}  // namespace

Rows Translator::visit_keeping(ScanOrder kept, Plan* node) {
  const ScanOrder outer = std::exchange(scan_order_, kept);
  Rows rows = visit(node);
  scan_order_ = outer;
  return rows;
}

void Translator::order_by_place(Rows& rows, Source scan, Index relation) const {
  if (scan_order_ == ScanOrder::of_all ||
      (scan_order_ == ScanOrder::of_target &&
       list_member_int(device_plan_.resultRelations, static_cast<int>(relation)))) {
    rows.order = {{ColumnId{scan, SelfItemPointerAttributeNumber}.column(opaque_type(TIDOID))}};
  }
}

void Translator::order_pairs(Rows& pairs, const Rows& major, const Rows& minor) const {
  if (scan_order_ == ScanOrder::none) return;
  pairs.order = major.order;
  pairs.order.insert(pairs.order.end(), minor.order.begin(), minor.order.end());
  pairs.has_order_by = major.has_order_by;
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

// Translator, for WITH RECURSIVE.

#include <cstring>
#include <utility>

#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/aggregates/keys.h"
#include "postgres/planner/translate/translator.h"

extern "C" {
#include "parser/parsetree.h"
#include "utils/builtins.h"
}

namespace pg_gpu::postgres {
namespace {

// The engine tells rows apart by their values as it holds them.
void require_device_equality(FragmentBuilder& builder, const RecursiveUnion& node,
                             const List* columns) {
  for (int i = 0; i < node.numCols; ++i) {
    auto* column = nth<Expr>(columns, node.dupColIdx[i] - 1);
    if (!group_key(builder, column, node.dupOperators[i], node.dupCollations[i]).is_rank) continue;
    throw Refusal{call_postgres([&] {
      return psprintf(
          "only PostgreSQL can compare its column of type %s, as UNION without ALL does",
          format_type_be(type_of(column)));
    })};
  }
}

}  // namespace

Rows Translator::recursion(const RecursiveUnion& node) {
  const auto limit = limited_recursions_.find(&node.plan);
  const std::uint64_t wanted = limit != limited_recursions_.end() ? limit->second : UINT64_MAX;
  if (!is_native_) return in_stage(Stage::recursion, [&] { return iterate(node, wanted); });
  Rows rows = feed_of(node.plan);
  result_.inputs.back().wanted = wanted;
  rows.has_order_by = !rows.order.empty();
  return rows;
}

Rows Translator::iterate(const RecursiveUnion& node, std::uint64_t wanted) {
  if (!is_whole_) throw Refusal{only_with_whole_statement};
  if (reads_work_table(node.plan)) throw Refusal{"one recursion reads the rows of another's step"};
  if (node.plan.targetlist == NIL) throw Refusal{"it has no columns"};
  plan::Project anchor = term_of_recursion(outerPlan(&node));
  WorkTable table{&node, {}};
  for (const plan::Expression& column : anchor.columns) table.types.push_back(column.type);

  const WorkTable* outer = std::exchange(work_table_, &table);
  plan::Project step = term_of_recursion(innerPlan(&node));
  work_table_ = outer;
  if (!std::ranges::equal(step.columns, table.types, {}, &plan::Expression::type))
    throw Refusal{"a column of char(n) has different lengths in the branches; cast it to text"};

  const plan::Recursion recursion{builder_.add(std::move(anchor), builder_.new_source()),
                                  builder_.add(std::move(step), builder_.new_source()),
                                  node.numCols != 0, scan_order_ == ScanOrder::of_all, wanted};
  const Source source = builder_.new_source();
  Rows rows = levels(builder_.add(recursion, node.plan.plan_rows, source), source, table);
  require_device_equality(builder_, node, rows.outputs);
  show(node.plan, rows);
  return rows;
}

// Sorting each level is left out unless its order shows.
plan::Project Translator::term_of_recursion(Plan* term) {
  const bool is_ordered = scan_order_ == ScanOrder::of_all;
  Rows rows = visit_keeping(is_ordered ? ScanOrder::of_all : ScanOrder::none, term);
  if (is_ordered) put_in_order(rows);
  return {rows.id, builder_.translate_all(rows.outputs)};
}

Rows Translator::work_table_scan(const WorkTableScan& node) {
  if (work_table_ == nullptr || work_table_->recursion->wtParam != node.wtParam)
    throw Refusal{"one recursion reads the rows of another's step", Stage::recursion};
  const plan::WorkTable table{static_cast<std::uint32_t>(work_table_->types.size()),
                              static_cast<std::uint32_t>(node.wtParam)};
  const Source source = builder_.new_source();
  const Plan& scan = node.scan.plan;
  Rows rows =
      pass_on(scan, levels(builder_.add(table, scan.plan_rows, source), source, *work_table_));
  if (scan.qual == NIL) show(scan, rows);
  return rows;
}

// The rows of a Recursion or a WorkTable. A join's pairs follow their order, as after an ORDER BY.
Rows Translator::levels(plan::OperatorId id, Source source, const WorkTable& table) const {
  Rows rows{id};
  for (const Expr* column : ListOf<Expr>(target_expressions(table.recursion->plan))) {
    const int place = list_length(rows.outputs);
    push(
        rows.outputs,
        ColumnId::at(source, place).var(table.types[place], type_of(column), collation_of(column)));
  }
  if (scan_order_ != ScanOrder::of_all) return rows;
  rows.order = {{ColumnId::at(source, table.types.size()).column({plan::Kind::int64})}};
  rows.has_order_by = true;
  return rows;
}

bool Translator::reads_work_table(const Plan& node) const {
  return work_table_ != nullptr && bms_is_member(work_table_->recursion->wtParam, node.extParam);
}

void Translator::limit_recursion(const Limit& node, std::uint64_t wanted) {
  Plan* scan = outerPlan(&node);
  while (is_fragment_root(scan) && scan->qual == NIL) scan = outerPlan(scan);
  if (!is_whole_ || !IsA(scan, CteScan) || scan->qual != NIL || !has_one_reader(*as<CteScan>(scan)))
    return;
  if (const Plan* recursion = recursion_of(subplan_of(as<CteScan>(scan)->ctePlanId)))
    limited_recursions_[recursion] = wanted;
}

// It may take another WITH query of the same name for this one.
bool Translator::has_one_reader(const CteScan& node) const {
  const char* name = rt_fetch(node.scan.scanrelid, device_plan_.rtable)->ctename;
  int readers = 0;
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(device_plan_.rtable)) {
    if (entry->rtekind == RTE_CTE && !entry->self_reference && strcmp(entry->ctename, name) == 0)
      ++readers;
  }
  return readers == 1;
}

}  // namespace pg_gpu::postgres

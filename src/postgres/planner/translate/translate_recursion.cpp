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

constexpr const char* nested_recursion =
    "one recursion lies in another's step, and depends on that; give it a WITH query of its own";

// The engine tells rows apart by their values as it holds them.
void require_device_equality(FragmentBuilder& builder, const RecursiveUnion& node,
                             const List* columns) {
  for (int i = 0; i < node.numCols; ++i) {
    auto* column = nth<Expr>(columns, node.dupColIdx[i] - 1);
    if (!group_key(builder, column, node.dupOperators[i], node.dupCollations[i]).is_rank) continue;
    throw Refusal{call_postgres([&] {
      return psprintf(
          "only PostgreSQL can compare its column of type %s, as UNION without ALL does; use UNION "
          "ALL, or cast it to text",
          format_type_be(type_of(column)));
    })};
  }
}

// Whether the step yields nothing once its level is empty. Only then may it go on for some outer
// rows when it has ended for others.
bool follows_its_level(Plan* node) {
  if (IsA(node, WorkTableScan)) return true;
  const bool is_total = IsA(node, Agg) && (as<Agg>(node)->aggstrategy == AGG_PLAIN ||
                                           as<Agg>(node)->groupingSets != NIL);
  if (is_total || IsA(node, Append) || IsA(node, MergeAppend) || IsA(node, SetOp)) return false;
  const bool is_join = IsA(node, NestLoop) || IsA(node, HashJoin) || IsA(node, MergeJoin);
  if (const JoinType type = is_join ? as<Join>(node)->jointype : JOIN_INNER; IS_OUTER_JOIN(type)) {
    const bool keeps_outer_rows = type == JOIN_LEFT || type == JOIN_ANTI;
    return type != JOIN_FULL &&
           follows_its_level(keeps_outer_rows ? outerPlan(node) : innerPlan(node));
  }
  bool follows = false;
  for_each_child(node, [&](Plan* child) { follows = follows || follows_its_level(child); });
  return follows;
}

// Whether a LIMIT or a window of the step takes the level's rows as they come.
bool shows_order_of_level(Plan* node, bool is_counted_on = false) {
  if (IsA(node, WorkTableScan)) return is_counted_on;
  if (IsA(node, Sort) || IsA(node, Agg)) is_counted_on = false;
  if (IsA(node, Limit) || IsA(node, WindowAgg)) is_counted_on = true;
  bool shows = false;
  for_each_child(node,
                 [&](Plan* child) { shows = shows || shows_order_of_level(child, is_counted_on); });
  return shows;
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
  if (reads_work_table(node.plan)) throw Refusal{nested_recursion};
  if (node.plan.targetlist == NIL) throw Refusal{"it has no columns; select one"};
  WorkTable table{&node, uses_outer_values(node.plan) ? correlation_ : nullptr};
  double expected = node.plan.plan_rows;
  if (table.correlation != nullptr) {
    if (work_table_ != nullptr) throw Refusal{nested_recursion};
    if (!follows_its_level(innerPlan(&node)))
      throw Refusal{
          "it is correlated, and its step has a set operation or a WITH query; "
          "carry the outer column through the recursion instead"};
    wanted = UINT64_MAX;
    expected *= builder_.rows_of(correlation_->domain.id);
  }
  const bool is_ordered =
      scan_order_ == ScanOrder::of_all || shows_order_of_level(innerPlan(&node));
  plan::Project anchor = term_of_recursion(outerPlan(&node), table, is_ordered);
  for (const plan::Expression& column : anchor.columns) table.types.push_back(column.type);

  const WorkTable* outer = std::exchange(work_table_, &table);
  plan::Project step = term_of_recursion(innerPlan(&node), table, is_ordered);
  work_table_ = outer;
  if (!std::ranges::equal(step.columns, table.types, {}, &plan::Expression::type))
    throw Refusal{lengths_differ};

  const plan::Recursion recursion{builder_.add(std::move(anchor), builder_.new_source()),
                                  builder_.add(std::move(step), builder_.new_source()),
                                  node.numCols != 0, is_ordered, wanted};
  const Source source = builder_.new_source();
  Rows rows = levels(builder_.add(recursion, expected, source), source, table);
  require_device_equality(builder_, node, rows.outputs);
  show(node.plan, rows);
  return rows;
}

// Sorting each level is left out unless its order shows.
plan::Project Translator::term_of_recursion(Plan* term, const WorkTable& table, bool is_ordered) {
  Rows rows = visit_keeping(is_ordered ? ScanOrder::of_all : ScanOrder::none, term);
  if (table.correlation != nullptr) depend(rows);
  if (is_ordered) put_in_order(rows);
  return {rows.id, builder_.translate_all(concatenated(rows.outputs, rows.context))};
}

Rows Translator::work_table_scan(const WorkTableScan& node) {
  if (work_table_ == nullptr || work_table_->recursion->wtParam != node.wtParam)
    throw Refusal{nested_recursion, Stage::recursion};
  if (work_table_->correlation != nullptr && work_table_->correlation != correlation_)
    throw Refusal{
        "it is correlated, and reads its own rows in a LATERAL subquery; carry "
        "the outer column through the recursion instead",
        Stage::recursion};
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
  std::size_t place = 0;
  const auto add_columns = [&](List*& columns, const List* like) {
    for (const Expr* each : ListOf<Expr>(like)) {
      push(columns,
           ColumnId::at(source, place).var(table.types[place], type_of(each), collation_of(each)));
      ++place;
    }
  };
  add_columns(rows.outputs, target_expressions(table.recursion->plan));
  if (table.correlation != nullptr) add_columns(rows.context, table.correlation->domain.context);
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

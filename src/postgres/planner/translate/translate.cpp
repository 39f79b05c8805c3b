#include "postgres/planner/translate/translate.h"

#include <algorithm>
#include <utility>

#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/plan_nodes/standalone.h"
#include "postgres/planner/aggregates/keys.h"
#include "postgres/planner/expressions/digits.h"
#include "postgres/planner/expressions/whole_rows.h"
#include "postgres/planner/fragment/common_subplans.h"
#include "postgres/planner/fragment/numbering.h"
#include "postgres/planner/fragment/rankings.h"
#include "postgres/planner/fragment/result.h"
#include "postgres/planner/translate/pruning_tests.h"
#include "postgres/planner/translate/translator.h"

extern "C" {
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::Function;

// Makes a scan's Vars name the columns of its operator.
List* attribute_to(Source scan, Oid table, List* expressions) {
  return call_postgres([&] {
    return rewrite(expressions, [&](Node* node) -> void* {
      if (!IsA(node, Var)) return nullptr;
      const auto* var = as<Var>(node);
      if (var->varattno == TableOidAttributeNumber) {
        return makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(table), false, true);
      }
      return makeVar(static_cast<int>(scan), var->varattno, var->vartype,
                     modifier_by_statistics(table, *var), var->varcollid, 0);
    });
  });
}

PlannedInput table_input(Oid table) {
  return call_postgres([&] {
    Relation relation = table_open(table, NoLock);
    BlockNumber pages = 0;
    double rows = 0;
    double all_visible = 0;
    estimate_rel_size(relation, nullptr, &pages, &rows, &all_visible);
    table_close(relation, NoLock);
    return PlannedInput{.table = table, .pages = static_cast<double>(pages), .rows = rows};
  });
}

bool has_barrier_view(const PlannedStmt& statement) {
  for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(statement.rtable)) {
    if (entry->security_barrier) return true;
  }
  return false;
}

std::uint64_t rows_wanted(const Limit& node) {
  const auto known = [](const Node* count, int64 otherwise) {
    const auto* constant = reinterpret_cast<const Const*>(count);
    if (count == nullptr) return otherwise;
    return IsA(count, Const) && !constant->constisnull ? DatumGetInt64(constant->constvalue) : -1;
  };
  const int64 offset = known(node.limitOffset, 0);
  const int64 count = known(node.limitCount, -1);
  const bool are_small = std::min(offset, count) >= 0 && std::max(offset, count) <= INT32_MAX;
  return are_small ? offset + count : UINT64_MAX;
}

// As a native node, it may yield its rows in an order that saves a Sort above it, and that its
// translation would lose. Device paths promise none.
bool may_promise_order(Plan* node) {
  switch (nodeTag(node)) {
    case T_Agg:
      return as<Agg>(node)->aggstrategy != AGG_PLAIN && as<Agg>(node)->aggstrategy != AGG_HASHED;
    case T_Append:
    case T_MergeAppend:
    case T_NestLoop:
    case T_SetOp:
    case T_Unique:
    case T_WindowAgg: return true;
    default: return false;
  }
}

const char* objection_to_step(const Plan& node) {
  switch (nodeTag(&node)) {
    case T_ForeignScan: return "only PostgreSQL scans a foreign table; copy it into a local one";
    case T_SampleScan:
      return "only PostgreSQL runs TABLESAMPLE; filter on a hash of the key instead";
    case T_FunctionScan:
    case T_TableFuncScan:
    case T_ValuesScan:
      return "VALUES or a function in FROM has a subquery, a user's function or a domain in it; "
             "store its rows in a temporary table";
    default: return subquery_stays_native;
  }
}

// Only a plan that runs sets these.
bool needs_running_plan(void* expression) {
  return contains(expression, [](Node* node) {
    return IsA(node, SubPlan) || (IsA(node, Param) && as<Param>(node)->paramkind == PARAM_EXEC);
  });
}

}  // namespace

Translator::Translator(const PlannedStmt& device_plan, const Findings& findings, bool is_whole)
    : device_plan_(device_plan),
      hides_rows_(findings.hides_rows),
      has_barrier_view_(has_barrier_view(device_plan)),
      is_whole_(is_whole),
      scans_target_(findings.scans_target),
      derived_(builder_, result_.inputs, findings.filtered_tables) {
  builder_.fragment().hides_rows = hides_rows_;
  builder_.expressions().expose_to(findings.exposure());
  builder_.expressions().derive_with(std::bind_front(&DerivedColumns::derive, &derived_));
}

Translation Translator::translate(Plan* top) {
  if (!IsA(top, ModifyTable) && yields_members(top)) scan_order_ = ScanOrder::of_all;
  add_result(IsA(top, ModifyTable) ? rows_to_write(*as<ModifyTable>(top)) : visit(top));
  put_top_last(top);
  push_rankings_into_joins(builder_);
  result_.derivations = derived_.derivations();
  result_.awaited = derived_.awaited();
  result_.fragment = std::move(builder_.fragment());
  result_.columns = number_columns(result_.fragment, builder_.sources());
  result_.requirements = builder_.expressions().requirements();
  const auto yielding = share_common_aggregates(result_.fragment, result_.requirements);
  for (ShownNode& node : result_.shown) node.yields = yielding[node.yields];

  bool is_complete = !needs_running_plan(result_.finish);
  for (Expr* value : result_.requirements.parameter_values) {
    is_complete = is_complete && !needs_running_plan(value);
  }
  for (Node* call : result_.requirements.call_expressions) {
    is_complete = is_complete && !needs_running_plan(call);
  }
  if (is_whole_ && !is_complete) throw Refusal{subquery_stays_native};
  return std::move(result_);
}

Rows Translator::visit(Plan* node) {
  call_postgres(check_stack_depth);
  if (node == nullptr)
    throw Refusal{
        "PostgreSQL runs a subquery that a condition proves empty, or that has no FROM and has a "
        "WHERE or a volatile or user's function"};
  if (is_whole_) note_init_plans(*node);
  const ScanOrder outer = scan_order_;
  const bool counts_on_order = IsA(node, Limit) || IsA(node, WindowAgg) || IsA(node, Unique);
  if (outer != ScanOrder::of_all && counts_on_order && yields_members(node))
    scan_order_ = ScanOrder::of_all;
  Rows rows = dispatch(node);
  // Such an order is none to change rows in.
  if (outer == ScanOrder::of_target && scan_order_ != outer) rows.has_order_by = true;
  scan_order_ = outer;
  return has_barrier_view_ ? with_constants_as_columns(std::move(rows)) : rows;
}

Rows Translator::dispatch(Plan* node) {
  if (is_feed(node)) return feed(*node, target_expressions(*node));
  if (is_fragment_root(node)) {
    const bool outer = std::exchange(is_native_, false);
    Rows rows = visit(outerPlan(node));
    is_native_ = outer;
    return pass_on(*node, std::move(rows));
  }
  if (is_native_ && may_promise_order(node)) throw Refusal{subquery_stays_native};
  switch (nodeTag(node)) {
    case T_SeqScan: return scan(*as<Scan>(node));
    case T_CteScan: return with_query(*as<CteScan>(node));
    case T_RecursiveUnion: return recursion(*as<RecursiveUnion>(node));
    case T_WorkTableScan: return work_table_scan(*as<WorkTableScan>(node));
    case T_ValuesScan: return lateral_values(*as<ValuesScan>(node));
    case T_FunctionScan:
    case T_TableFuncScan: return function_scan(*as<Scan>(node));
    case T_ProjectSet: return project_set(*node);
    case T_SubqueryScan: return pass_on(*node, visit(as<SubqueryScan>(node)->subplan));
    case T_HashJoin: return join(*as<Join>(node), as<HashJoin>(node)->hashclauses);
    case T_NestLoop:
      if (as<NestLoop>(node)->nestParams == NIL) return join(*as<Join>(node), NIL);
      return in_stage(Stage::correlation, [&] { return lateral_join(*as<NestLoop>(node)); });
    case T_Agg: return aggregate(*as<Agg>(node));
    case T_WindowAgg: return in_stage(Stage::windows, [&] { return window(*as<WindowAgg>(node)); });
    case T_Unique: return in_stage(Stage::distinct_on, [&] { return unique(*as<Unique>(node)); });
    case T_SetOp:
      return in_stage(Stage::set_operations, [&] { return set_operation(*as<SetOp>(node)); });
    case T_Append: return append(*node, as<Append>(node)->appendplans);
    case T_MergeAppend: return append(*node, as<MergeAppend>(node)->mergeplans);
    case T_Sort: return sort(*as<Sort>(node));
    case T_Limit: return limit(*as<Limit>(node));
    case T_Result: return one_time_filter(*as<Result>(node));
    case T_Hash:
    case T_Material: return pass_on(*node, visit(outerPlan(node)));
    default: throw Refusal{objection_to_step(*node)};
  }
}

Rows Translator::scan(const Scan& node) {
  const Oid table = rt_fetch(node.scanrelid, device_plan_.rtable)->relid;
  std::vector<PlannedInput>& inputs = result_.inputs;
  std::uint32_t input = 0;
  while (input < inputs.size() && inputs[input].table != table) ++input;
  if (input == inputs.size()) inputs.push_back(table_input(table));
  push(result_.pruning, pruning_test(input, table, node));

  const Source source = scans_[node.scanrelid] = builder_.new_source();
  Rows rows{builder_.add(plan::Scan{input}, inputs[input].rows, source)};
  order_scan(rows, source, node.scanrelid);
  List* own = resolved(scanned(node.scanrelid, node.plan.qual));
  List* conditions = concatenated(one_time_conditions_for(node), own);
  filter(rows, conditions, node.plan, conditions != NIL ? nth<Expr>(conditions, 0) : nullptr);
  result_.shown.push_back({node.plan.plan_node_id, rows.id, input, node.scanrelid});
  if (&node.plan == tested_scan_) return rows;
  rows.outputs = prepared(rows, resolved(scanned(node.scanrelid, target_expressions(node.plan))));
  return rows;
}

// A policy can end up in a one-time filter far above its table: with `owner = 'x'` in the query,
// `owner = current_user` leaves only that to the scan, and `'x' = current_user` to the top join.
// PostgreSQL runs nothing beneath a filter that fails, so here each scan tests it first.
Rows Translator::one_time_filter(const Result& node) {
  List* conditions = as<List>(node.resconstantqual);
  List* above = one_time_conditions_;
  if (hides_rows_) one_time_conditions_ = concatenated(above, resolved(conditions));
  // One that stands for an empty table has no child either, but still has the table's Vars.
  const auto is_column = [](Node* each) { return IsA(each, Var); };
  const bool has_no_from =
      outerPlan(&node) == nullptr && correlation_ != nullptr &&
      !contains(list_with({node.plan.targetlist, node.plan.qual, conditions}), is_column);
  Rows rows = has_no_from ? domain() : visit(outerPlan(&node));
  one_time_conditions_ = above;
  return pass_on(node.plan, std::move(rows), conditions);
}

// One that compares a policy's value with an outer row's matters only to a scan that does so too.
List* Translator::one_time_conditions_for(const Scan& node) const {
  if (uses_outer_values(node.plan)) return one_time_conditions_;
  const auto is_correlated = [&](Node* each) {
    return is_outer_value(each) ||
           (IsA(each, SubPlan) && uses_outer_values(*subplan_of(as<SubPlan>(each)->plan_id)));
  };
  List* conditions = NIL;
  for (Node* each : ListOf<Node>(one_time_conditions_)) {
    if (!contains(each, is_correlated)) push(conditions, each);
  }
  return conditions;
}

Rows Translator::visit_subplan(Plan* top, const Correlation* correlation, ScanOrder kept) {
  const Correlation* outer = std::exchange(correlation_, correlation);
  List* outer_conditions = std::exchange(one_time_conditions_, NIL);
  const bool outer_is_native =
      std::exchange(is_native_, list_member_ptr(device_plan_.subplans, top));
  const ScanOrder outer_order = std::exchange(scan_order_, kept);
  const bool is_fed = is_whole_ && is_native_ &&
                      call_postgres([&] { return can_feed_subquery(top, device_plan_.subplans); });
  Rows rows = is_fed ? feed_of(*top) : visit(top);
  scan_order_ = outer_order;
  is_native_ = outer_is_native;
  one_time_conditions_ = outer_conditions;
  correlation_ = outer;
  return rows;
}

List* Translator::scanned(Index relation, List* expressions) {
  const RangeTblEntry& table = *rt_fetch(relation, device_plan_.rtable);
  expressions = replaced(expressions, [&](Node* node) {
    return IsA(node, Var) ? row_of_table(table, *as<Var>(node)) : nullptr;
  });
  return attribute_to(scans_.at(relation), table.relid, expressions);
}

Rows Translator::feed(const Plan& node, List* outputs) {
  const auto is_standalone = [&] {
    return stands_alone(source_of_feed(const_cast<Plan*>(&node)), device_plan_.subplans);
  };
  const bool is_possible = is_whole_ ? call_postgres(is_standalone) : subquery_depth_ == 0;
  if (!is_possible) throw Refusal{objection_to_step(*source_of_feed(const_cast<Plan*>(&node)))};
  const auto input = static_cast<std::uint32_t>(result_.inputs.size());
  result_.inputs.push_back({.feed_node = node.plan_node_id});
  const Source source = builder_.new_source();
  const plan::OperatorId id = builder_.add(plan::Scan{input}, node.plan_rows, source);
  result_.shown.push_back({node.plan_node_id, id, input, 0, true});
  Rows rows{id, attribute_to(source, InvalidOid, outputs)};
  order_scan(rows, source, 0);
  return rows;
}

Rows Translator::feed_of(const Plan& source) {
  List* columns = NIL;
  for (TargetEntry* target : ListOf<TargetEntry>(source.targetlist)) {
    push(columns, call_postgres([&] { return makeVarFromTargetEntry(INDEX_VAR, target); }));
  }
  return feed(source, columns);
}

// Each of its rows, once for each outer value.
Rows Translator::lateral_values(const ValuesScan& node) {
  if (correlation_ == nullptr) throw Refusal{objection_to_step(node.scan.plan)};
  std::vector<Rows> branches;
  for (List* values : ListOf<List>(node.values_lists)) {
    Rows& rows = branches.emplace_back(domain());
    rows.outputs = prepared(rows, resolved(values));
  }
  return pass_on(node.scan.plan, united_in_order(std::move(branches)));
}

// Native nodes may read it too, and must see the same rows; so only a whole statement computes it.
Rows Translator::with_query(const CteScan& node) {
  const Plan& scan = node.scan.plan;
  if (!is_whole_) return feed_of(scan);
  Plan* subplan = subplan_of(node.ctePlanId);
  const bool is_correlated = uses_outer_values(*subplan);
  if (is_correlated && (recursion_of(subplan) == nullptr || !has_one_reader(node)))
    throw Refusal{
        "a WITH query uses a column of an outer query; make it a subquery, or NOT MATERIALIZED",
        Stage::correlation};
  Rows rows = pass_on(
      scan, is_correlated ? visit_subplan(subplan, correlation_, scan_order_) : shared_rows(node));
  if (scan.qual == NIL) show(scan, rows);
  return rows;
}

Rows Translator::shared_rows(const CteScan& node) {
  Plan* subplan = subplan_of(node.ctePlanId);
  if (!with_queries_.contains(node.ctePlanId)) {
    // Another reader may want its members' order.
    const bool may_show_order = scan_order_ == ScanOrder::none && yields_members(subplan) &&
                                !(recursion_of(subplan) != nullptr && has_one_reader(node));
    const ScanOrder order = may_show_order ? ScanOrder::of_all : scan_order_;
    Rows rows = copied(visit_subplan(subplan, nullptr, order));
    with_queries_[node.ctePlanId] = {std::move(rows), order};
  }
  const auto& [all, kept] = with_queries_[node.ctePlanId];
  if (scan_order_ == ScanOrder::of_all && kept != scan_order_ && all.order.empty())
    throw Refusal{
        "an aggregate such as array_agg reads a WITH query that others read too; give the call an "
        "ORDER BY"};
  Rows rows = copied(all);
  if (scan_order_ == ScanOrder::none && kept == ScanOrder::of_all &&
      (!rows.has_order_by || recursion_of(subplan) != nullptr))
    rows.forget_order();
  return rows;
}

Rows Translator::pass_on(const Plan& node, Rows input, List* one_time_conditions) {
  List* conditions = over(concatenated(one_time_conditions, node.qual), input);
  filter(input, conditions, node);
  if (conditions != NIL && !is_fragment_root(&node)) show(node, input);
  input.outputs = prepared(input, over(target_expressions(node), input));
  return input;
}

Rows Translator::sort(const Sort& node) {
  Rows rows = visit(outerPlan(&node));
  std::vector<plan::SortKey> keys;
  keys.reserve(node.numCols);
  for (int i = 0; i < node.numCols; ++i) {
    keys.push_back(sort_key(builder_, nth<Expr>(rows.outputs, node.sortColIdx[i] - 1),
                            node.sortOperators[i], node.collations[i], node.nullsFirst[i]));
  }
  if (&node == top_n_.sort)
    keep_neighbours(*top_n_.limit, rows, nth<Expr>(rows.outputs, node.sortColIdx[0] - 1), keys[0]);
  // PostgreSQL leaves rows alone that are in order already, and queries count on that for ties.
  if (std::ranges::mismatch(keys, rows.order).in1 != keys.end()) {
    if (scan_order_ != ScanOrder::of_all) rows.order.clear();
    rows.order.insert(rows.order.begin(), keys.begin(), keys.end());
  }
  rows.is_sorted = false;
  rows.has_order_by = true;
  rows.unshown_sort = &node.plan;
  return pass_on(node.plan, std::move(rows));
}

Rows Translator::limit(const Limit& node) {
  const bool with_ties = node.limitOption == LIMIT_OPTION_WITH_TIES;
  const std::uint64_t wanted = with_ties ? UINT64_MAX : rows_wanted(node);
  limit_recursion(node, wanted);
  const TopGroups outer = std::exchange(top_groups_, top_groups_of(node, wanted));
  const TopN outer_top_n = std::exchange(top_n_, top_n_of(node));
  Rows rows = visit(outerPlan(&node));
  top_groups_ = outer;
  top_n_ = outer_top_n;
  const std::optional<plan::Expression> offset = row_count(node.limitOffset);
  const std::optional<plan::Expression> count = row_count(node.limitCount);
  put_in_order(rows, wanted);

  if (rows.context == NIL && !with_ties) {
    plan::Limit step{rows.id, {}, {}};
    if (offset) step.offset = offset->index;
    if (count) step.count = count->index;
    rows.id = builder_.add(step, node.plan.plan_rows);
  } else {
    const plan::Type int64_type{plan::Kind::int64};
    const plan::Expression zero = builder_.integer(0);
    const plan::Expression skipped =
        offset ? plan::call(Function::coalesce, int64_type, {*offset, zero}) : zero;
    const plan::Expression place = numbered(rows, plan::WindowFunction::row_number, {});
    Expressions kept{plan::predicate(Function::greater, {place, skipped})};
    if (count) {
      Expressions ties;  // The rows may be in the order of further keys too.
      ties.reserve(node.uniqNumCols);
      for (int i = 0; i < node.uniqNumCols; ++i) {
        auto* key = nth<Expr>(rows.outputs, node.uniqColIdx[i] - 1);
        ties.push_back(
            group_key(builder_, key, node.uniqOperators[i], node.uniqCollations[i]).value);
      }
      const plan::Expression rank =
          with_ties ? numbered(rows, plan::WindowFunction::rank, {}, std::move(ties)) : place;
      const plan::Expression taken = plan::call(Function::subtract, int64_type, {rank, skipped});
      const plan::Expression fits = plan::predicate(
          Function::logical_and, {plan::predicate(Function::less_equal, {taken, *count}),
                                  plan::predicate(Function::greater, {*count, zero})});
      kept.push_back(plan::predicate(Function::logical_or, {plan::is_null(*count), fits}));
    }
    rows.id = builder_.add(plan::Filter{rows.id, std::move(kept)}, estimate(node.plan, rows));
    rows.is_sorted = false;
  }
  show(node.plan, rows);
  return pass_on(node.plan, std::move(rows));
}

void Translator::add_result(Rows rows) {
  put_in_order(rows);
  ResultBuilder result(builder_.expressions());
  // The backend divides so many numerics in the time that a device takes to find their scales.
  constexpr double few_rows = 2000;
  for (Expr* output : ListOf<Expr>(rows.outputs)) {
    if (builder_.rows_of(rows.id) > few_rows && type_of(output) == NUMERICOID &&
        builder_.expressions().is_formula(output)) {
      plan::Expression value = builder_.translate(output);
      builder_.hoist(rows.id, value);
      result.add_output(output, std::move(value));
    } else if (!result.add_output(output)) {
      throw Refusal{"a column has a pseudo-type, such as cstring or void; cast it"};
    }
  }
  result_.result_columns = result.column_targets();
  result_.finish = result.finish();
  builder_.add(plan::Project{rows.id, result.columns()}, builder_.new_source());
}

void Translator::put_top_last(Plan* node) {
  std::vector<ShownNode>& shown = result_.shown;
  const auto found = std::find_if(shown.begin(), shown.end(), [&](const ShownNode& each) {
    return each.plan_node == node->plan_node_id;
  });
  if (found != shown.end()) {
    std::rotate(found, found + 1, shown.end());
    return;
  }
  put_top_last(IsA(node, SubqueryScan) ? as<SubqueryScan>(node)->subplan : outerPlan(node));
}

Translation translate_fragment(const PlannedStmt& device_plan, Plan* top, const Findings& findings,
                               bool is_whole) {
  return Translator(device_plan, findings, is_whole).translate(top);
}

}  // namespace pg_gpu::postgres

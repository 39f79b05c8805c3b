// Translator, for subqueries in expressions. A correlated one runs once for all outer rows: their
// distinct values, the domain, are joined to its tables where it uses them, and ride along as
// further keys of whatever comes above (Neumann and Kemper, Unnesting Arbitrary Queries, 2015).

#include <algorithm>
#include <utility>

#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/planner/aggregates/aggregates.h"
#include "postgres/planner/expressions/digits.h"
#include "postgres/planner/translate/translator.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::Function;

constexpr const char* compares_with_row =
    "a subquery of an outer query's columns alone is compared with a row, as in (a, b) > (SELECT "
    "...); join it with LATERAL instead";

bool has_one_row_at_most(const Plan* node) {
  while (is_fragment_root(node) || IsA(node, Result) || IsA(node, Material)) {
    node = outerPlan(node);
    if (node == nullptr) return true;
  }
  if (IsA(node, Agg)) {
    const auto* aggregate = reinterpret_cast<const Agg*>(node);
    return aggregate->numCols == 0 && aggregate->groupingSets == NIL;
  }
  if (!IsA(node, Limit)) return false;
  const auto* limit = reinterpret_cast<const Limit*>(node);
  const auto* count = as<Const>(limit->limitCount);
  return limit->limitOption != LIMIT_OPTION_WITH_TIES && count != nullptr && IsA(count, Const) &&
         !count->constisnull && DatumGetInt64(count->constvalue) <= 1;
}

std::vector<int> integers(const List* list) {
  std::vector<int> all(list_length(list));
  for (int i = 0; i < list_length(list); ++i) all[i] = list_nth_int(list, i);
  return all;
}

// Users write (SELECT f()) to have it called once, and the backend might call it for each row.
bool must_run_once(Node* node) {
  const auto may_show = [](Oid function, void* /*context*/) {
    return is_users_function(function) || objection_to_calling(function) != nullptr;
  };
  return IsA(node, CoerceToDomain) || check_functions_in_node(node, may_show, nullptr);
}

Expr* or_empty(Expr* array) { return when(is_not_null(array), array, empty_array_like(array)); }

List* conjuncts(Expr* condition) {
  return call_postgres([&] { return make_ands_implicit(condition); });
}

// Whether it is `outer value = subquery's value`, and NULL just if one of those is. A user's
// operator may have been inlined into any expression of the two.
bool equates_the_sides(Expr* test, const std::vector<int>& parameters) {
  const auto* comparison = as<OpExpr>(test);
  if (!IsA(test, OpExpr) || list_length(comparison->args) != 2) return false;
  const auto is_inner = [&](Node* node) {
    return IsA(node, Param) && as<Param>(node)->paramkind == PARAM_EXEC &&
           std::ranges::count(parameters, as<Param>(node)->paramid) != 0;
  };
  const auto is_outer = [](Node* node) { return IsA(node, Var); };
  return !contains(linitial(comparison->args), is_inner) &&
         !contains(lsecond(comparison->args), is_outer) && call_postgres([&] {
           return op_strict(comparison->opno) && get_mergejoin_opfamilies(comparison->opno) != NIL;
         });
}

}  // namespace

Plan* Translator::subplan_of(int plan_id) const {
  return nth<Plan>(device_plan_.subplans, plan_id - 1);
}

void Translator::note_init_plans(const Plan& node) {
  for (const SubPlan* subquery : ListOf<SubPlan>(node.initPlan)) {
    for (const int parameter : integers(subquery->setParam)) init_plans_[parameter] = subquery;
  }
}

// Null if no InitPlan sets the parameter.
Expr* Translator::init_plan_value(const Param& parameter) {
  const auto found = init_plans_.find(parameter.paramid);
  if (parameter.paramkind != PARAM_EXEC || found == init_plans_.end()) return nullptr;
  const SubPlan& subquery = *found->second;
  Plan* subplan = subplan_of(subquery.plan_id);
  if (uses_outer_values(*subplan)) {
    if (subquery.subLinkType == ROWCOMPARE_SUBLINK) throw Refusal{compares_with_row};
    return const_cast<Expr*>(&subquery.xpr);
  }
  if (reads_work_table(*subplan))
    throw Refusal{"a scalar subquery reads the rows of its step; use a window function instead",
                  Stage::recursion};
  if (!init_plan_values_.contains(parameter.paramid)) {
    Expr* value = subquery.subLinkType == EXPR_SUBLINK ? value_without_from(*subplan) : nullptr;
    if (value != nullptr) return value;
    compute_first(subquery);
  }
  return init_plan_values_.at(parameter.paramid);
}

Expr* Translator::value_without_from(const Plan& subplan) {
  if (!IsA(&subplan, Result) || outerPlan(&subplan) != nullptr || subplan.qual != NIL ||
      reinterpret_cast<const Result&>(subplan).resconstantqual != nullptr) {
    return nullptr;
  }
  Expr* value = nth<TargetEntry>(subplan.targetlist, 0)->expr;
  if (!is_parameter(value) || contains(value, must_run_once)) return nullptr;
  note_init_plans(subplan);
  return nth<Expr>(resolved(list_with({value})), 0);
}

// Each of its columns becomes a parameter that the engine computes.
void Translator::compute_first(const SubPlan& subquery) {
  const bool is_array = subquery.subLinkType == ARRAY_SUBLINK;
  Rows rows = visit_subplan(subplan_of(subquery.plan_id), nullptr,
                            is_array ? ScanOrder::of_all : ScanOrder::none);
  if (is_array) {
    rows = as_array(rows, type_of(&subquery));
    rows.outputs = list_with({or_empty(nth<Expr>(rows.outputs, 0))});
  }
  if (subquery.subLinkType == EXISTS_SUBLINK) {
    const auto one = builder_.expressions().checked_parameter(
        function_call(F_INT8_INT4, {integer_constant(1)}), ParameterUse::row_count);
    AggregateBuilder total(builder_, builder_.add(plan::Limit{rows.id, {}, one.value().index}, 1));
    Expr* count = total.total(plan::AggregateFunction::count, nullptr, nullptr, INT8OID);
    rows = {total.finish(1), list_with({count_exceeds(count, 0)})};
  }
  for (int i = 0; i < list_length(subquery.setParam); ++i) {
    auto* output = nth<Expr>(rows.outputs, i);
    const int parameter = list_nth_int(subquery.setParam, i);
    Expr* held = to_hold(output);
    const Oid type =
        held != output ? BYTEAOID : list_nth_oid(device_plan_.paramExecTypes, parameter);
    init_plan_values_[parameter] =
        held_in(computed_from(rows, builder_.translate(held), type, collation_of(output)), output);
  }
}

Expr* Translator::computed_from(const Rows& row, const plan::Expression& value, Oid type,
                                Oid collation) {
  Param* computed = builder_.expressions().computed_parameter(value.type, type, collation);
  builder_.add({static_cast<std::uint32_t>(computed->paramid),
                builder_.add(plan::Project{row.id, {value}}, builder_.new_source())});
  return as<Expr>(computed);
}

// A negative one is an error even where there are no rows.
std::optional<plan::Expression> Translator::row_count(Node* count) {
  if (count == nullptr) return std::nullopt;
  auto* value = nth<Expr>(resolved(list_with({count})), 0);
  if (auto known = builder_.expressions().checked_parameter(value, ParameterUse::row_count))
    return known;
  if (has_subquery(value) || !contains(value, is_computed_parameter)) {
    throw Refusal{
        "LIMIT or OFFSET has a column or a volatile function in it; filter on row_number() "
        "instead"};
  }
  const plan::Expression rows = builder_.translate(value);
  const plan::Expression is_negative = plan::predicate(Function::less, {rows, builder_.integer(0)});
  return builder_.translate(
      computed_from(one_row(), plan::call(Function::checked, rows.type, {is_negative, rows}),
                    INT8OID, InvalidOid));
}

Expr* Translator::subquery_value(Rows& rows, const SubPlan& subquery) {
  Plan* subplan = subplan_of(subquery.plan_id);
  List* arguments = prepared(rows, subquery.args);
  const bool is_array = subquery.subLinkType == ARRAY_SUBLINK;
  const Plan* top =
      is_fragment_root(subplan) && subplan->targetlist == NIL ? outerPlan(subplan) : subplan;
  const bool is_tested = subquery.subLinkType == EXISTS_SUBLINK && IsA(top, SeqScan);
  const Plan* outer_scan = std::exchange(tested_scan_, is_tested ? top : nullptr);
  Rows inner = visit_for(rows, subplan, integers(subquery.parParam), arguments,
                         is_array ? ScanOrder::of_all : ScanOrder::none);
  tested_scan_ = outer_scan;
  if (is_array) inner = as_array(inner, type_of(&subquery));
  inner.forget_order();
  switch (subquery.subLinkType) {
    case EXISTS_SUBLINK: inner.outputs = NIL; return has_match(rows, arguments, inner, nullptr);
    case ANY_SUBLINK:
    case ALL_SUBLINK: return membership(rows, subquery, arguments, inner);
    case ROWCOMPARE_SUBLINK: {
      const int width = list_length(subquery.paramIds);
      inner.outputs = concatenated(list_with({true_constant()}), inner.outputs);
      List* row = joined_row(rows, arguments, inner, 1 + width, has_one_row_at_most(subplan));
      const List* fields = call_postgres([&] { return list_copy_tail(row, 1); });
      return when(is_not_null(nth<Expr>(row, 0)), with_values(prepared(rows, subquery.testexpr),
                                                              integers(subquery.paramIds), fields));
    }
    case ARRAY_SUBLINK:
    case EXPR_SUBLINK: break;
    default: throw Refusal{compares_with_row};
  }
  auto* value =
      nth<Expr>(joined_row(rows, arguments, inner, 1, is_array || has_one_row_at_most(subplan)), 0);
  return is_array ? or_empty(value) : value;
}

List* Translator::joined_row(Rows& rows, const List* arguments, Rows inner, int width,
                             bool is_single) {
  inner.outputs = list_truncate(concatenated(inner.outputs, NIL), width);
  inner = is_single ? copied(inner) : single_row(inner);
  plan::Join step{rows.id, inner.id, identical(arguments, inner.context), {}, plan::JoinKind::any};
  rows.id = builder_.add(std::move(step), builder_.rows_of(rows.id));
  return inner.outputs;
}

// Such a subquery is a column of its own beside the values, and always NULL.
List* Translator::with_assigned_rows(Rows& rows, List* expressions) {
  for (int i = 0; i < list_length(expressions); ++i) {
    auto* subquery = nth<SubPlan>(expressions, i);
    if (subquery == nullptr || !IsA(subquery, SubPlan) ||
        subquery->subLinkType != MULTIEXPR_SUBLINK) {
      continue;
    }
    const List* values = in_stage(Stage::correlation, [&] {
      Plan* subplan = subplan_of(subquery->plan_id);
      List* arguments = prepared(rows, subquery->args);
      Rows inner =
          visit_for(rows, subplan, integers(subquery->parParam), arguments, ScanOrder::none);
      inner.forget_order();
      return joined_row(rows, arguments, inner, list_length(subquery->setParam),
                        has_one_row_at_most(subplan));
    });
    expressions = with_values(expressions, integers(subquery->setParam), values);
    lfirst(list_nth_cell(expressions, i)) = null_like(&subquery->xpr);
  }
  return expressions;
}

Rows Translator::as_array(const Rows& rows, Oid type) {
  AggregateBuilder groups(builder_, rows.id, rows.outputs, rows.order);
  for (Expr* key : ListOf<Expr>(rows.context)) groups.add_key(key);
  Rows array{0, groups.lift(list_with({array_of_all(nth<Expr>(rows.outputs, 0), type)})),
             groups.lift(rows.context)};
  array.id = groups.finish(rows.context == NIL ? 1 : builder_.rows_of(rows.id));
  return array;
}

// The fragment fails if some context has several.
Rows Translator::single_row(const Rows& rows) {
  AggregateBuilder groups(builder_, rows.id, rows.outputs);
  for (Expr* key : ListOf<Expr>(rows.context)) groups.add_key(key);
  Rows one{0, groups.lift(rows.outputs), groups.lift(rows.context)};
  Expr* count = groups.total(plan::AggregateFunction::count, nullptr, nullptr, INT8OID);
  const auto exceeds = [&](int limit) { return builder_.translate(count_exceeds(count, limit)); };
  const plan::OperatorId id = groups.finish(builder_.rows_of(rows.id));
  one.id =
      builder_.add(plan::Filter{id, {plan::predicate(Function::checked, {exceeds(1), exceeds(0)})}},
                   builder_.rows_of(id));
  return copied(one);
}

Rows Translator::visit_for(Rows& rows, Plan* subplan, std::vector<int> parameters, List*& arguments,
                           ScanOrder kept) {
  if (uses_outer_values(*subplan)) {
    depend(rows);
    for (std::size_t i = 0; i < correlation_->parameters.size(); ++i) {
      parameters.push_back(correlation_->parameters[i]);
      arguments = concatenated(arguments, list_with({list_nth(rows.context, static_cast<int>(i))}));
    }
  }
  Correlation correlation{std::move(parameters), {}};
  if (arguments != NIL) {
    if (!is_whole_) throw Refusal{only_with_whole_statement, Stage::correlation};
    const Source source = builder_.new_source();
    plan::Aggregate distinct{rows.id, builder_.translate_all(arguments), {}};
    for (std::size_t i = 0; i < correlation.parameters.size(); ++i) {
      const Expr* argument = nth<Expr>(arguments, static_cast<int>(i));
      push(correlation.domain.context,
           ColumnId::at(source, i).var(distinct.keys[i].type, type_of(argument),
                                       collation_of(argument)));
      const Expressions identity = plan::identity_of(distinct.keys[i]);
      distinct.keys.insert(distinct.keys.end(), identity.begin() + 1, identity.end());
    }
    for (std::size_t i = correlation.parameters.size(); i < distinct.keys.size(); ++i) {
      push(correlation.domain.context,
           ColumnId::at(source, i).var(distinct.keys[i].type, INT8OID, InvalidOid));
    }
    correlation.domain.id = builder_.add(std::move(distinct), builder_.rows_of(rows.id), source);
  }
  ++subquery_depth_;
  Rows inner = visit_subplan(subplan, arguments != NIL ? &correlation : nullptr, kept);
  --subquery_depth_;
  return inner;
}

Expr* Translator::has_match(Rows& rows, const List* arguments, Rows inner, Expr* test,
                            const std::vector<int>& parameters) {
  inner.outputs = concatenated(inner.outputs, list_with({true_constant()}));
  inner = copied(inner);
  plan::Join step{rows.id, inner.id, identical(arguments, inner.context), {}, plan::JoinKind::any};
  step.conditions = join_conditions(with_values(conjuncts(test), parameters, inner.outputs));
  rows.id = builder_.add(std::move(step), builder_.rows_of(rows.id));
  return is_not_null(as<Expr>(llast(inner.outputs)));
}

// ANY is true if its test is for some row; and else NULL, if the test is that for some row.
Expr* Translator::membership(Rows& rows, const SubPlan& subquery, const List* arguments,
                             const Rows& inner) {
  const bool is_all = subquery.subLinkType == ALL_SUBLINK;
  const std::vector<int> parameters = integers(subquery.paramIds);
  Expr* test = prepared(rows, subquery.testexpr);
  Expr* found = has_match(rows, arguments, inner, is_all ? negation(test) : test, parameters);
  if (subquery.unknownEqFalse && !is_all) return found;

  Expr* is_unknown = negation(is_not_null(test));
  Expr* outer_has_null = nullptr;
  Expr* inner_has_null = nullptr;
  bool is_strict = false;
  for (Expr* each : ListOf<Expr>(conjuncts(test))) {
    is_strict = equates_the_sides(each, parameters);
    if (!is_strict) break;
    const auto* comparison = as<OpExpr>(each);
    outer_has_null = either(outer_has_null, negation(is_not_null(nth<Expr>(comparison->args, 0))));
    inner_has_null = either(inner_has_null, negation(is_not_null(nth<Expr>(comparison->args, 1))));
  }
  Expr* unknown = nullptr;
  if (is_strict) {
    // Only a NULL makes an equality NULL, and so most pairs need not be tried.
    Rows with_null = inner;
    const plan::Expression has_null =
        builder_.translate(with_values(inner_has_null, parameters, inner.outputs));
    with_null.id = builder_.add(plan::Filter{inner.id, {has_null}}, 1);
    if (IsA(test, OpExpr)) is_unknown = nullptr;
    unknown = has_match(rows, arguments, with_null, is_unknown, parameters);

    Rows any = inner;
    any.context = concatenated(list_with({true_constant()}), inner.context);
    Expr* meets_any = has_match(rows, concatenated(list_with({outer_has_null}), arguments), any,
                                is_unknown, parameters);
    unknown = either(unknown, meets_any);
  } else {
    unknown = has_match(rows, arguments, inner, is_unknown, parameters);
  }
  Expr* any = either(found, both(unknown, null_like(unknown)));
  return is_all ? negation(any) : any;
}

bool Translator::is_outer_value(const Node* node) const {
  if (correlation_ == nullptr || !IsA(node, Param)) return false;
  const auto* parameter = reinterpret_cast<const Param*>(node);
  const std::vector<int>& outer = correlation_->parameters;
  return parameter->paramkind == PARAM_EXEC &&
         std::find(outer.begin(), outer.end(), parameter->paramid) != outer.end();
}

bool Translator::uses_outer_values(const Plan& node) const {
  if (correlation_ == nullptr) return false;
  const std::vector<int>& outer = correlation_->parameters;
  for (int parameter = -1; (parameter = bms_next_member(node.extParam, parameter)) >= 0;) {
    if (std::find(outer.begin(), outer.end(), parameter) != outer.end()) return true;
    const auto set_by = init_plans_.find(parameter);
    if (set_by != init_plans_.end() && uses_outer_values(*subplan_of(set_by->second->plan_id))) {
      return true;
    }
  }
  return false;
}

Rows Translator::domain() { return copied(correlation_->domain); }

void Translator::depend(Rows& rows, List* conditions) {
  if (rows.context != NIL) return;
  const Rows outer = domain();
  rows.context = outer.context;
  const plan::Join step{
      rows.id, outer.id, {}, join_conditions(bound(rows, conditions)), plan::JoinKind::inner};
  const double each = conditions == NIL ? builder_.rows_of(outer.id) : 1;
  rows.id = builder_.add(step, builder_.rows_of(rows.id) * each);
  rows.is_sorted = false;
}

void Translator::find_contexts(Rows& rows, List* conditions) {
  Rows outer = domain();
  rows.context = outer.context;
  const plan::Join step{
      outer.id, rows.id, {}, join_conditions(bound(rows, conditions)), plan::JoinKind::semi};
  outer.id = builder_.add(step, builder_.rows_of(outer.id));
  rows = outer;
}

List* Translator::bound(const Rows& rows, List* expressions) const {
  return with_values(expressions, correlation_->parameters, rows.context);
}

}  // namespace pg_gpu::postgres

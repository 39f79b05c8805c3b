#include "postgres/planner/aggregates/windows.h"

#include <algorithm>
#include <cmath>

#include "postgres/common/trees.h"
#include "postgres/planner/aggregates/keys.h"
#include "postgres/planner/expressions/digits.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/parsenodes.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/timestamp.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::FrameEdge;
using plan::WindowFunction;

WindowFunction find_window_function(Oid function) {
  using enum WindowFunction;
  switch (function) {
    case F_ROW_NUMBER: return row_number;
    case F_RANK_: return rank;
    case F_DENSE_RANK_: return dense_rank;
    case F_PERCENT_RANK_: return percent_rank;
    case F_CUME_DIST_: return cume_dist;
    case F_NTILE: return ntile;
    case F_LAG_ANYELEMENT:
    case F_LAG_ANYELEMENT_INT4:
    case F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE: return lag;
    case F_LEAD_ANYELEMENT:
    case F_LEAD_ANYELEMENT_INT4:
    case F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE: return lead;
    case F_FIRST_VALUE: return first_value;
    case F_LAST_VALUE: return last_value;
    case F_NTH_VALUE: return nth_value;
    default:
      throw Refusal{call_postgres([&] {
        return psprintf("%s is no built-in window function; call it in an outer query",
                        format_procedure(function));
      })};
  }
}

plan::Exclusion exclusion_of(int options) {
  using enum plan::Exclusion;
  if ((options & FRAMEOPTION_EXCLUDE_CURRENT_ROW) != 0) return own_row;
  if ((options & FRAMEOPTION_EXCLUDE_GROUP) != 0) return peers;
  return (options & FRAMEOPTION_EXCLUDE_TIES) != 0 ? other_peers : nothing;
}

// Whether it is a constant that PostgreSQL takes as the distance of a RANGE, and is finite.
bool is_plain_distance(Expr* distance) {
  const auto* constant = as<Const>(distance);
  if (!IsA(distance, Const) || constant->constisnull) return false;
  const Datum value = constant->constvalue;
  switch (constant->consttype) {
    case INT2OID: return DatumGetInt16(value) >= 0;
    case INT4OID: return DatumGetInt32(value) >= 0;
    case INT8OID: return DatumGetInt64(value) >= 0;
    case FLOAT8OID: return DatumGetFloat8(value) >= 0 && std::isfinite(DatumGetFloat8(value));
    case NUMERICOID: {
      const char* text = DatumGetCString(OidFunctionCall1(F_NUMERIC_OUT, value));
      return text[0] >= '0' && text[0] <= '9';
    }
    case INTERVALOID: {
      const Interval* span = DatumGetIntervalP(value);
      return span->month >= 0 && span->month < INT32_MAX && span->day >= 0 && span->time >= 0;
    }
    default: return false;
  }
}

}  // namespace

WindowBuilder::WindowBuilder(FragmentBuilder& builder, const WindowAgg& node, const List* inputs,
                             FragmentBuilder::Expressions outer_keys, bool input_has_order)
    : TotalsBuilder(builder),
      node_(node),
      inputs_(inputs),
      source_(builder.new_source()),
      has_order_(node.ordNumCols > 0 || (node.partNumCols == 0 && input_has_order)),
      window_{0, std::move(outer_keys), {}, {}, {}} {
  const auto key = [&](AttrNumber column, Oid equality, Oid collation) {
    return group_key(builder, nth<Expr>(inputs, column - 1), equality, collation).value;
  };
  for (int i = 0; i < node.partNumCols; ++i) {
    window_.partition.push_back(
        key(node.partColIdx[i], node.partOperators[i], node.partCollations[i]));
  }
  for (int i = 0; i < node.ordNumCols; ++i) {
    window_.peers.push_back(key(node.ordColIdx[i], node.ordOperators[i], node.ordCollations[i]));
  }
  window_.frame.exclusion = exclusion_of(node.frameOptions);
  window_.frame.start = bound(false);
  window_.frame.end = bound(true);
}

plan::FrameBound WindowBuilder::bound(bool is_end) {
  // Each option for the end is the next bit to that for the start.
  const auto has = [&](int option) {
    return (node_.frameOptions & option << (is_end ? 1 : 0)) != 0;
  };
  const bool counts_rows = (node_.frameOptions & FRAMEOPTION_ROWS) != 0;
  if (has(FRAMEOPTION_START_CURRENT_ROW)) {
    if (counts_rows) return {FrameEdge::rows, {}};
    return {window_.peers.empty() ? FrameEdge::partition : FrameEdge::peers, {}};
  }
  auto* distance = as<Expr>(is_end ? node_.endOffset : node_.startOffset);
  if (distance == nullptr) return {FrameEdge::partition, {}};
  const bool preceding = has(FRAMEOPTION_START_OFFSET_PRECEDING);
  if ((node_.frameOptions & FRAMEOPTION_RANGE) != 0) {
    return {FrameEdge::value, value_at_distance(distance, preceding)};
  }
  auto offset = builder().expressions().checked_parameter(distance, ParameterUse::frame_offset);
  if (!offset)
    throw Refusal{
        "the offset of a frame's PRECEDING or FOLLOWING is volatile, or has a subquery; use a "
        "constant"};
  if (preceding) offset = plan::call(plan::Function::negate, offset->type, {*offset});
  if (counts_rows) return {FrameEdge::rows, offset};
  return {FrameEdge::value, group_at_distance(*std::move(offset))};
}

// GROUPS is a RANGE over the numbers of the peer groups.
plan::Expression WindowBuilder::group_at_distance(plan::Expression distance) {
  if (groups_source_ == 0) groups_source_ = builder().new_source();
  const plan::Type type{plan::Kind::int64};
  const plan::Expression group = ColumnId::at(groups_source_, 0).column(type);
  window_.frame.ordering = {group};
  return plan::call(plan::Function::add, type, {group, std::move(distance)});
}

plan::Expression WindowBuilder::value_at_distance(Expr* distance, bool preceding) {
  if (node_.ordNumCols != 1 || !call_postgres([&] { return is_plain_distance(distance); })) {
    throw Refusal{
        "the distance of a RANGE frame is negative, infinite or no constant; write it as a "
        "literal"};
  }
  auto* value = nth<Expr>(inputs_, node_.ordColIdx[0] - 1);
  const bool subtracts = preceding == node_.inRangeAsc;
  Expr* limit = nullptr;
  switch (call_postgres([&] { return getBaseType(type_of(value)); })) {
    case DATEOID: value = function_call(F_TIMESTAMP_DATE, {value}); [[fallthrough]];
    case TIMESTAMPOID:
      limit = function_call(subtracts ? F_TIMESTAMP_MI_INTERVAL : F_TIMESTAMP_PL_INTERVAL,
                            {value, distance});
      break;
    case TIMESTAMPTZOID:
      limit = function_call(subtracts ? F_TIMESTAMPTZ_MI_INTERVAL : F_TIMESTAMPTZ_PL_INTERVAL,
                            {value, distance});
      break;
    case TIMEOID: {
      // Only the interval's time counts, and the frame does not wrap around midnight.
      const int64 microseconds = DatumGetIntervalP(as<Const>(distance)->constvalue)->time;
      value = relabelled(value, INT8OID);
      limit =
          function_call(subtracts ? F_INT8MI : F_INT8PL, {value, bigint_constant(microseconds)});
      break;
    }
    case INTERVALOID:
      limit = function_call(subtracts ? F_INTERVAL_MI : F_INTERVAL_PL, {value, distance});
      break;
    default: {
      if (type_of(distance) == INTERVALOID)
        throw Refusal{"a RANGE frame is over time with time zone; order by a time or a timestamp"};
      const Oid type = type_of(distance) == FLOAT8OID ? FLOAT8OID : NUMERICOID;
      const Number own(value, type);
      const Number step(distance, type);
      value = own.expression();
      limit = (subtracts ? own - step : own + step).expression();
    }
  }
  window_.frame.ordering = {builder().translate(value), !node_.inRangeAsc, node_.inRangeNullsFirst};
  return builder().translate(limit);
}

List* WindowBuilder::lift(List* expressions) {
  builder().expressions().share_parameters(true);
  List* lifted = replaced(expressions, [&](Node* node) -> Expr* {
    if (!IsA(node, WindowFunc)) return nullptr;
    const auto& function = *as<WindowFunc>(node);
#if PG_VERSION_NUM >= 190000
    // RESPECT NULLS is the default, but an error for a function that fetches no value.
    const bool fetches = !function.winagg && function.args != NIL && function.winfnoid != F_NTILE;
    if (function.ignore_nulls != NO_NULLTREATMENT &&
        !(function.ignore_nulls == PARSER_RESPECT_NULLS && fetches)) {
      throw Refusal{"only PostgreSQL computes a window function with IGNORE NULLS"};
    }
#endif
    return function.winagg ? add_aggregate(function) : add_function(function);
  });
  builder().expressions().share_parameters(false);
  return lifted;
}

Expr* WindowBuilder::add_function(const WindowFunc& function) {
  builder().expressions().require_function(function.winfnoid);
  plan::WindowCall call{find_window_function(function.winfnoid), {plan::Kind::int64}, {}, {}};
  const bool is_numeric = function.wintype == NUMERICOID;
  const bool packs = is_numeric && has_wide_fraction(nth<Expr>(function.args, 0));
  for (Expr* argument : ListOf<Expr>(function.args)) {
    call.arguments.push_back(builder().translate(
        packs && type_of(argument) == NUMERICOID ? packed(argument) : argument));
  }
  if (call.function == WindowFunction::ntile) {
    if (!is_parameter(nth<Expr>(function.args, 0)))
      throw Refusal{"ntile's argument has a column or a subquery in it; use a constant"};
    call.type = {plan::Kind::int32};
  } else if (!call.arguments.empty()) {
    call.type = call.arguments[0].type;
  } else if (function.wintype == FLOAT8OID) {
    call.type = {plan::Kind::float64};
  }
  if (call.arguments.size() == 3 && call.arguments[2].type != call.type) {
    throw Refusal{
        "the default of lag or lead is a char(n) of another length than the value; cast both to "
        "text"};
  }
  Expr* column = add_call(std::move(call), packs ? BYTEAOID : function.wintype, function.wincollid);
  return is_numeric ? held_in(column, nth<Expr>(function.args, 0)) : column;
}

Expr* WindowBuilder::add_aggregate(const WindowFunc& function) {
  Aggref call{};
  call.aggfnoid = function.winfnoid;
  call.aggtype = function.wintype;
  call.aggcollid = function.wincollid;
  call.inputcollid = function.inputcollid;
  call.aggfilter = function.aggfilter;
  call.aggkind = AGGKIND_NORMAL;
  call_postgres([&] {
    for (Expr* argument : ListOf<Expr>(function.args)) {
      call.args = lappend(call.args, makeTargetEntry(argument, 0, nullptr, false));
      call.aggargtypes = lappend_oid(call.aggargtypes, type_of(argument));
    }
  });
  if (Expr* result = from_totals(call, has_order_)) return result;
  if (window_.frame.exclusion != plan::Exclusion::nothing)
    throw Refusal{call_postgres([&] {
      return psprintf(
          "only the backend computes %s, and not over a frame with EXCLUDE; leave that out",
          format_procedure(call.aggfnoid));
    })};
  Expr* counts = call.aggfilter != nullptr ? call.aggfilter : true_constant();
  return assembled_value(call, add_call(assembled(call, builder().translate(counts), true),
                                        assembled_type(call), call.aggcollid));
}

// The backend starts anew whenever a frame's start moves.
bool WindowBuilder::assembles_quickly() const {
  constexpr double few_rows = 10000;
  const int64 short_frame = node_.plan.plan_rows <= few_rows ? 366 : 128;
  const auto is_near = [&](const plan::FrameBound& bound, Node* offset) {
    const auto* rows = as<Const>(offset);
    return bound.edge == FrameEdge::rows &&
           (offset == nullptr || (IsA(offset, Const) && !rows->constisnull &&
                                  DatumGetInt64(rows->constvalue) <= short_frame));
  };
  const plan::Frame& frame = window_.frame;
  return frame.exclusion == plan::Exclusion::nothing &&
         (frame.start.edge == FrameEdge::partition ||
          (is_near(frame.start, node_.startOffset) && is_near(frame.end, node_.endOffset)));
}

Expr* WindowBuilder::add_call(plan::AggregateCall call, Oid type, Oid collation) {
  return add_call({WindowFunction::aggregate, call.type, {}, call}, type, collation);
}

Expr* WindowBuilder::add_call(plan::WindowCall call, Oid type, Oid collation) {
  std::vector<plan::WindowCall>& calls = window_.calls;
  const std::size_t position = std::find(calls.begin(), calls.end(), call) - calls.begin();
  if (position == calls.size()) calls.push_back(std::move(call));
  return ColumnId::at(source_, position).var(calls[position].type, type, collation);
}

bool WindowBuilder::needs_order() const {
  const plan::Frame& frame = window_.frame;
  return frame.start.edge != FrameEdge::partition || frame.end.edge != FrameEdge::partition ||
         frame.exclusion != plan::Exclusion::nothing ||
         std::any_of(window_.calls.begin(), window_.calls.end(), [](const plan::WindowCall& call) {
           return call.function != WindowFunction::aggregate;
         });
}

// PostgreSQL stops a partition at a run condition, which for a rank can only be an upper bound.
std::uint64_t WindowBuilder::rows_wanted(const std::vector<plan::SortKey>& order) const {
  const auto is_rank = [](const plan::WindowCall& call) {
    return call.function == WindowFunction::row_number || call.function == WindowFunction::rank;
  };
  if (!node_.topWindow || !std::ranges::all_of(window_.calls, is_rank)) return UINT64_MAX;
  FragmentBuilder::Expressions keys(window_.partition.end() - node_.partNumCols,
                                    window_.partition.end());
  keys.insert(keys.end(), window_.peers.begin(), window_.peers.end());
  const auto sorts = [&](const plan::Expression& key, const plan::SortKey& by) {
    return by.value == key || (builder().is_rank(by.value) && by.value.arguments[0] == key);
  };
  if (!std::ranges::equal(keys, order, sorts)) return UINT64_MAX;

  for (Node* condition : ListOf<Node>(node_.runCondition)) {
    for (Node* bound : ListOf<Node>(as<OpExpr>(condition)->args)) {
      const auto* constant = as<Const>(bound);
      if (!IsA(bound, Const) || constant->constisnull || constant->consttype != INT4OID) continue;
      return std::max(DatumGetInt32(constant->constvalue), 0);
    }
  }
  return UINT64_MAX;
}

// A month or a day before a later time can be an earlier one. PostgreSQL's frame then stays where
// it was, which is at the furthest limit so far.
void WindowBuilder::keep_from_going_back(plan::FrameBound& bound) {
  if (bound.edge != FrameEdge::value) return;
  plan::Expression& limit = bound.offset.value();
  if (limit.type.kind != plan::Kind::timestamp) return;
  const plan::SortKey& ordering = window_.frame.ordering.value();
  const auto furthest =
      ordering.descending ? plan::AggregateFunction::min : plan::AggregateFunction::max;
  plan::Window running{window_.child, window_.partition, {}, {{}, {FrameEdge::rows, {}}, {}}, {}};
  running.calls.push_back(
      {WindowFunction::aggregate, limit.type, {}, {furthest, limit.type, limit, {}}});
  const Source source = builder().new_source();
  window_.child = builder().add(std::move(running), source);
  limit = plan::only_if(plan::negation(plan::is_null(ordering.value)),
                        ColumnId::at(source, 0).column(limit.type));
}

plan::OperatorId WindowBuilder::finish(plan::OperatorId child) {
  if (window_.calls.empty()) return child;
  window_.child = child;
  if (groups_source_ != 0) {
    const plan::WindowCall rank{WindowFunction::dense_rank, {plan::Kind::int64}, {}, {}};
    window_.child = builder().add(plan::Window{child, window_.partition, window_.peers, {}, {rank}},
                                  groups_source_);
  }
  if (needs_order()) {
    keep_from_going_back(window_.frame.start);
    keep_from_going_back(window_.frame.end);
    return builder().add(window_, source_);
  }
  std::vector<plan::AggregateCall> totals;
  totals.reserve(window_.calls.size());
  for (const plan::WindowCall& call : window_.calls) totals.push_back(call.aggregate);
  builder().broadcast(child, window_.partition, std::move(totals), source_);
  return child;
}

}  // namespace pg_gpu::postgres

#include "postgres/planner/aggregates/aggregates.h"

#include <algorithm>

#include "postgres/common/trees.h"
#include "postgres/planner/aggregates/keys.h"
#include "postgres/planner/aggregates/statistics.h"
#include "postgres/planner/expressions/digits.h"
#include "postgres/planner/expressions/size_limits.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::AggregateFunction;

// Its place among the calls, which it joins if it is new.
std::size_t place_among(std::vector<plan::AggregateCall>& calls, plan::AggregateCall call) {
  const std::size_t place = std::find(calls.begin(), calls.end(), call) - calls.begin();
  if (place == calls.size()) calls.push_back(std::move(call));
  return place;
}

void check_width(std::size_t columns) {
  if (columns > max_aggregate_columns)
    throw Refusal{"it has over 256 keys and aggregate calls; split them among several queries"};
}

}  // namespace

AggregateBuilder::AggregateBuilder(FragmentBuilder& builder, plan::OperatorId child,
                                   const List* inputs, Order order)
    : TotalsBuilder(builder),
      source_(builder.new_source()),
      inputs_(inputs),
      input_order_(std::move(order)),
      aggregate_{child, {}, {}} {
  builder.expressions().share_parameters(true);
}

void AggregateBuilder::add_key(Expr* key, Oid comparison, Oid collation) {
  GroupKey found = OidIsValid(comparison) ? group_key(builder(), key, comparison, collation)
                                          : GroupKey{builder().translate(key)};
  builder().hoist(aggregate_.child, found.value);
  is_total_ = is_total_ && !OidIsValid(comparison);
  keys_.push_back({key, found.is_rank});
  aggregate_.keys.push_back(std::move(found.value));
  check_width(keys_.size());
}

List* AggregateBuilder::lift(List* expressions) {
  return replaced(expressions, [&](Node* node) { return replacement(as<Expr>(node)); });
}

bool AggregateBuilder::is_count(const Var& column) const {
  const auto position = static_cast<std::size_t>(column.varattno - 1);
  return ColumnId::of(column).source == source_ && position >= keys_.size() &&
         aggregate_.calls.at(position - keys_.size()).function == AggregateFunction::count;
}

plan::OperatorId AggregateBuilder::finish(double groups, Rollup* finer) {
  builder().expressions().share_parameters(false);
  if (!broadcast_.empty()) {
    builder().broadcast(aggregate_.child, aggregate_.keys, broadcast_, broadcast_source_);
  }
  return finer != nullptr ? finer->add(aggregate_, groups, source_)
                          : builder().add(aggregate_, groups, source_);
}

// Null for a node that stays, though its arguments may not.
Expr* AggregateBuilder::replacement(Expr* expression) {
  if (IsA(expression, Const) || IsA(expression, Param)) return expression;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    if (!same_node(keys_[i].source, expression)) continue;
    if (keys_[i].is_rank) return any_value_of(expression);
    return held_in(ColumnId::at(source_, i)
                       .var(aggregate_.keys[i].type, type_of(expression), collation_of(expression)),
                   expression);
  }
  if (IsA(expression, Aggref)) return add_aggref(*as<Aggref>(expression));
  // An input such as a + b may be the same in all rows of a group, while a and b are not.
  const bool is_input = call_postgres([&] { return list_member(inputs_, expression); }) &&
                        contains(expression, [](Node* node) { return IsA(node, Var); });
  if (!IsA(expression, Var) && !is_input) return nullptr;
  return any_value_of(expression);
}

Expr* AggregateBuilder::any_value_of(Expr* value) {
  Expr* held = to_hold(value);
  return held_in(any_value_of(builder().translate(held), held), value);
}

Expr* AggregateBuilder::any_value_of(plan::Expression value, const Expr* like) {
  const plan::Type type = value.type;
  return add_call({AggregateFunction::any_value, type, std::move(value), {}}, type_of(like),
                  collation_of(like));
}

Expr* AggregateBuilder::add_aggref(const Aggref& call) {
  if (call.aggsplit != AGGSPLIT_SIMPLE || call.agglevelsup != 0) {
    throw Refusal{
        "an aggregate is computed partition by partition, or belongs to an outer query; turn "
        "enable_partitionwise_aggregate off, or move the call to that query"};
  }
  const bool have_order = call.aggorder != NIL || call.aggdistinct != NIL || !input_order_.empty();
  if (Expr* result = from_totals(call, have_order)) return result;
  switch (call.aggfnoid) {
    case F_PERCENTILE_CONT_FLOAT8_FLOAT8:
    case F_PERCENTILE_CONT__FLOAT8_FLOAT8:
    case F_PERCENTILE_CONT_FLOAT8_INTERVAL:
    case F_PERCENTILE_CONT__FLOAT8_INTERVAL:
    case F_PERCENTILE_DISC_FLOAT8_ANYELEMENT:
    case F_PERCENTILE_DISC__FLOAT8_ANYELEMENT: return percentile(call);
    case F_MODE: return mode(call);
    case F_CUME_DIST_ANY:
    case F_PERCENT_RANK_ANY:
    case F_RANK_ANY:
      if (Expr* place = hypothetical(call)) return place;
      break;
    default: break;
  }
  Expr* result = have_order ? nullptr
                            : float_statistic(*this, call,
                                              std::bind_front(&AggregateBuilder::over_group, this));
  return result != nullptr ? only_for_device(result) : assemble(call);
}

Expr* AggregateBuilder::over_group(AggregateFunction function, Expr* value, Expr* filter) {
  if (broadcast_.empty()) broadcast_source_ = builder().new_source();
  const plan::Type type{plan::Kind::float64};
  plan::AggregateCall call{function, type, builder().translate(value), builder().translate(filter)};
  return ColumnId::at(broadcast_source_, place_among(broadcast_, std::move(call)))
      .var(type, FLOAT8OID, InvalidOid);
}

Expr* AggregateBuilder::add_call(plan::AggregateCall call, Oid type, Oid collation) {
  const plan::Type device = call.type;
  const std::size_t position = keys_.size() + place_among(aggregate_.calls, std::move(call));
  check_width(position + 1);
  return ColumnId::at(source_, position).var(device, type, collation);
}

}  // namespace pg_gpu::postgres

#include "postgres/planner/aggregates.h"

#include "postgres/common/datum.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/size_limits.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::AggregateFunction;
using plan::Kind;

Expr* numeric_call(Oid function, List* arguments) {
  return as<Expr>(
      makeFuncExpr(function, NUMERICOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

Expr* as_numeric(Expr* value) {
  if (exprType(as<Node>(value)) == NUMERICOID) return value;
  return numeric_call(F_NUMERIC_INT8, lappend(NIL, value));
}

plan::AggregateCall call_of(AggregateFunction function, plan::Type type) {
  return {function, type, std::nullopt, std::nullopt, plan::bytewise};
}

}  // namespace

void AggregateBuilder::add_key(Expr* key, Oid equality, Oid collation) {
  const std::optional<Builtin> builtin =
      find_function(call_postgres([&] { return get_opcode(equality); }));
  std::optional<plan::Expression> translated = translate(key);
  if (!translated || !builtin || builtin->function != plan::Function::equal ||
      (translated->type.kind == Kind::text && !device_collation(collation)) ||
      keys_.size() >= max_aggregate_columns) {
    possible_ = false;
    return;
  }
  keys_.push_back(key);
  aggregate_.keys.push_back(*std::move(translated));
}

List* AggregateBuilder::lift(List* expressions) {
  return call_postgres([&] {
    return rewrite(expressions, [&](Node* node) {
      return called_by_postgres([&] { return replacement(as<Expr>(node)); });
    });
  });
}

plan::Expression AggregateBuilder::row_count() {
  const plan::Type type{Kind::int64};
  auto* var = as<Var>(add_call(call_of(AggregateFunction::count, type), INT8OID, InvalidOid));
  return plan::column(ColumnId::of(*var).index(), type);
}

// Null for a node that stays, though its arguments may not.
Expr* AggregateBuilder::replacement(Expr* expression) {
  if (!possible_ || IsA(expression, Const)) return expression;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    if (!call_postgres([&] { return equal(keys_[i], expression); })) continue;
    const Node* key = as<Node>(expression);
    return column_var(i, aggregate_.keys[i].type, exprType(key), exprCollation(key));
  }
  if (IsA(expression, Aggref)) {
    Expr* result = add_aggref(*as<Aggref>(expression));
    if (result == nullptr) possible_ = false;
    return possible_ ? result : expression;
  }
  // An input such as a + b may be the same in all rows of a group, while a and b are not.
  const bool is_input =
      call_postgres([&] { return list_member(inputs_, expression); }) && !is_parameter(expression);
  if (!IsA(expression, Var) && !is_input) return nullptr;

  std::optional<plan::Expression> ungrouped = translate(expression);
  if (!ungrouped) return expression;
  plan::AggregateCall call = call_of(AggregateFunction::any_value, ungrouped->type);
  call.argument = std::move(ungrouped);
  return add_call(std::move(call), exprType(as<Node>(expression)),
                  exprCollation(as<Node>(expression)));
}

Expr* AggregateBuilder::add_aggref(const Aggref& aggref) {
  const std::optional<AggregateFunction> function = find_aggregate(aggref.aggfnoid);
  if (!function || aggref.aggdistinct != NIL || aggref.aggorder != NIL ||
      aggref.aggsplit != AGGSPLIT_SIMPLE || aggref.agglevelsup != 0) {
    return nullptr;
  }
  expressions_.require_function(aggref.aggfnoid);
  plan::AggregateCall call = call_of(*function, {});
  if (aggref.args != NIL) call.argument = translate(nth<TargetEntry>(aggref.args, 0)->expr);
  if (aggref.aggfilter != nullptr) call.filter = translate(aggref.aggfilter);
  if (!possible_) return nullptr;

  if (*function == AggregateFunction::average && aggref.aggtype == NUMERICOID) {
    return add_exact_average(std::move(call));
  }
  const bool is_extreme =
      *function == AggregateFunction::min || *function == AggregateFunction::max;
  const std::optional<plan::Type> type =
      is_extreme && call.argument ? call.argument->type : device_type(aggref.aggtype, -1);
  if (!type) return nullptr;
  call.type = *type;
  if (type->kind == Kind::text) {
    const std::optional<plan::Collation> collation = device_collation(aggref.inputcollid);
    if (!collation) return nullptr;
    call.collation = *collation;
  }
  return add_call(std::move(call), aggref.aggtype, aggref.aggcollid);
}

// PostgreSQL's final functions do just this. With no rows the sum is NULL, and so is the quotient.
Expr* AggregateBuilder::add_exact_average(plan::AggregateCall call) {
  if (!call.argument) return nullptr;
  const Kind kind = call.argument->type.kind;
  const bool narrow = kind == Kind::int16 || kind == Kind::int32;
  call.function = AggregateFunction::sum;
  call.type = {narrow ? Kind::int64 : Kind::numeric};
  Expr* sum = add_call(call, narrow ? INT8OID : NUMERICOID, InvalidOid);

  call.function = AggregateFunction::count;
  call.type = {Kind::int64};
  Expr* count = add_call(std::move(call), INT8OID, InvalidOid);
  return call_postgres([&] {
    return numeric_call(F_NUMERIC_DIV, lappend(lappend(NIL, as_numeric(sum)), as_numeric(count)));
  });
}

Expr* AggregateBuilder::add_call(plan::AggregateCall call, Oid type, Oid collation) {
  const std::size_t position = keys_.size() + aggregate_.calls.size();
  if (position >= max_aggregate_columns) possible_ = false;
  aggregate_.calls.push_back(std::move(call));
  return column_var(position, aggregate_.calls.back().type, type, collation);
}

Expr* AggregateBuilder::column_var(std::size_t position, plan::Type device, Oid type,
                                   Oid collation) const {
  return ColumnId{id_, static_cast<AttrNumber>(position + 1)}.var(device, type, collation);
}

std::optional<plan::Expression> AggregateBuilder::translate(Expr* expression) {
  std::optional<plan::Expression> translated = expressions_.translate(expression);
  if (!translated) possible_ = false;
  return translated;
}

}  // namespace pg_gpu::postgres

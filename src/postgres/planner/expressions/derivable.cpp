#include "postgres/planner/expressions/derivable.h"

#include <algorithm>

#include "postgres/common/trees.h"
#include "postgres/planner/expressions/builtins.h"
#include "postgres/planner/expressions/speculation.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr double few_values = 4096;

// Under no collation, or one that is not deterministic, text functions raise errors of other kinds.
bool has_plain_collation(Node* node, const List* arguments) {
  const Oid collation = call_postgres([&] { return exprInputCollation(node); });
  if (OidIsValid(collation)) return device_collation(collation).has_value();
  return call_postgres([&] { return !type_is_collatable(type_of(linitial(arguments))); });
}

class Inspection {
 public:
  explicit Inspection(std::vector<Oid>& functions) : functions_(functions) {}

  const Var* column() const { return column_; }

  bool passes(Node* node) {
    switch (nodeTag(node)) {
      case T_Const: return true;
      case T_Var:
        return column_ == nullptr ? (column_ = as<Var>(node))->varattno > 0
                                  : same_node(column_, node);
      case T_RelabelType: return passes(as<Node>(as<RelabelType>(node)->arg));
      case T_CoerceViaIO:
        return calls_allowed(node) && passes(as<Node>(as<CoerceViaIO>(node)->arg));
      case T_OpExpr: return call_passes(node, as<OpExpr>(node)->args);
      case T_FuncExpr: return call_passes(node, as<FuncExpr>(node)->args);
      case T_SubscriptingRef: {
        const auto* part = as<SubscriptingRef>(node);
        return part->refcontainertype == JSONBOID && part->refassgnexpr == nullptr &&
               passes(as<Node>(part->refexpr)) && all_pass(part->refupperindexpr);
      }
      default: return false;
    }
  }

 private:
  bool call_passes(Node* node, const List* arguments) {
    return calls_allowed(node) && has_plain_collation(node, arguments) && all_pass(arguments);
  }

  bool all_pass(const List* nodes) {
    call_postgres(check_stack_depth);
    for (Node* node : ListOf<Node>(nodes)) {
      if (!passes(node)) return false;
    }
    return true;
  }

  bool calls_allowed(Node* node) {
    const std::vector<Oid> called = functions_of(node);
    functions_.insert(functions_.end(), called.begin(), called.end());
    return std::all_of(called.begin(), called.end(), is_pure_function);
  }

  std::vector<Oid>& functions_;
  const Var* column_ = nullptr;
};

double distinct_values(Oid table, AttrNumber attribute) {
  const auto* about =
      as<FormData_pg_class>(GETSTRUCT(SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table))));
  HeapTuple tuple =
      SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(table), Int16GetDatum(attribute),
                      BoolGetDatum(about->relkind == RELKIND_PARTITIONED_TABLE));
  if (!HeapTupleIsValid(tuple)) return 0;
  const double distinct = as<FormData_pg_statistic>(GETSTRUCT(tuple))->stadistinct;
  ReleaseSysCache(tuple);
  return distinct >= 0 ? distinct : -distinct * about->reltuples;
}

}  // namespace

const Var* derivable_from(Expr* expression, std::vector<Oid>& functions) {
  Inspection inspection(functions);
  if (IsA(expression, Var) || IsA(expression, RelabelType)) return nullptr;
  const Var* column = inspection.passes(as<Node>(expression)) ? inspection.column() : nullptr;
  return column != nullptr && call_postgres([&] { return get_typlen(column->vartype) == -1; })
             ? column
             : nullptr;
}

// Documents are large, too, and so best not cached whole.
bool is_worth_deriving(Oid table, AttrNumber attribute) {
  return call_postgres([&] {
    const Oid type = getBaseType(get_atttype(table, attribute));
    return type == JSONBOID || type == JSONOID || distinct_values(table, attribute) > few_values;
  });
}

}  // namespace pg_gpu::postgres

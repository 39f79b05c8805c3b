#include "postgres/planner/derivable.h"

#include <algorithm>

#include "postgres/common/trees.h"
#include "postgres/planner/builtins.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

#if PG_VERSION_NUM < 180000
#define F_REVERSE_TEXT F_REVERSE
#endif

namespace pg_gpu::postgres {
namespace {

constexpr double few_values = 4096;

// Each gives NULL for NULL, follows no setting, and holds nothing that an error would leave behind.
// Being immutable promises none of that.
// clang-format off
constexpr std::initializer_list<Oid> allowed_functions{
    F_JSONB_OBJECT_FIELD, F_JSONB_OBJECT_FIELD_TEXT, F_JSONB_ARRAY_ELEMENT,
    F_JSONB_ARRAY_ELEMENT_TEXT, F_JSONB_EXTRACT_PATH, F_JSONB_EXTRACT_PATH_TEXT, F_JSONB_EXISTS,
    F_JSONB_EXISTS_ANY, F_JSONB_EXISTS_ALL, F_JSONB_CONTAINS, F_JSONB_CONTAINED, F_JSONB_TYPEOF,
    F_JSONB_ARRAY_LENGTH, F_JSONB_EQ, F_JSONB_NE, F_BOOL_JSONB, F_INT2_JSONB, F_INT4_JSONB,
    F_INT8_JSONB, F_FLOAT4_JSONB, F_FLOAT8_JSONB, F_NUMERIC_JSONB,
    F_JSON_OBJECT_FIELD, F_JSON_OBJECT_FIELD_TEXT, F_JSON_ARRAY_ELEMENT, F_JSON_ARRAY_ELEMENT_TEXT,
    F_JSON_EXTRACT_PATH, F_JSON_EXTRACT_PATH_TEXT, F_JSON_TYPEOF, F_JSON_ARRAY_LENGTH,
    F_LOWER_TEXT, F_UPPER_TEXT, F_INITCAP, F_BTRIM_TEXT, F_BTRIM_TEXT_TEXT, F_LTRIM_TEXT,
    F_LTRIM_TEXT_TEXT, F_RTRIM_TEXT, F_RTRIM_TEXT_TEXT, F_SPLIT_PART, F_REPLACE, F_TRANSLATE,
    F_REVERSE_TEXT, F_MD5_TEXT, F_TEXTCAT, F_STRPOS, F_POSITION_TEXT_TEXT, F_STARTS_WITH,
    F_TEXT_BPCHAR, F_SUBSTRING_TEXT_INT4, F_SUBSTRING_TEXT_INT4_INT4, F_SUBSTR_TEXT_INT4,
    F_SUBSTR_TEXT_INT4_INT4, F_LEFT, F_RIGHT,
    F_TEXTICLIKE, F_TEXTICNLIKE, F_BPCHARICLIKE, F_BPCHARICNLIKE,
    F_TEXTREGEXEQ, F_TEXTREGEXNE, F_TEXTICREGEXEQ, F_TEXTICREGEXNE, F_BPCHARREGEXEQ,
    F_BPCHARREGEXNE, F_BPCHARICREGEXEQ, F_BPCHARICREGEXNE, F_SUBSTRING_TEXT_TEXT,
    F_REGEXP_REPLACE_TEXT_TEXT_TEXT, F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT, F_REGEXP_LIKE_TEXT_TEXT,
    F_REGEXP_LIKE_TEXT_TEXT_TEXT, F_REGEXP_COUNT_TEXT_TEXT, F_REGEXP_SUBSTR_TEXT_TEXT,
    // For casts of texts.
    F_TEXTOUT, F_VARCHAROUT, F_BOOLIN, F_INT2IN, F_INT4IN, F_INT8IN, F_FLOAT4IN, F_FLOAT8IN,
    F_NUMERIC_IN, F_UUID_IN, F_JSONB_IN};
// clang-format on

bool is_allowed(Oid function) {
  return std::find(allowed_functions.begin(), allowed_functions.end(), function) !=
         allowed_functions.end();
}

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
    return std::all_of(called.begin(), called.end(), is_allowed);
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

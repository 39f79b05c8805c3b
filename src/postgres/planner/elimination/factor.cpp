#include "postgres/planner/elimination/factor.h"

#include <new>

extern "C" {
#include "access/transam.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres::elimination {
namespace {

using enum Measure::Kind;

constexpr int own_place = 1;

// Whether a group's key can stand for all its rows.
bool can_group_by(const Var& column, bool any_equal_will_do) {
  if (OidIsValid(column.varcollid) && !get_collation_isdeterministic(column.varcollid))
    return false;
  int32 modifier = column.vartypmod;
  const Oid type = getBaseTypeAndTypmod(column.vartype, &modifier);
  switch (type) {
    case BOOLOID:
    case BYTEAOID:
    case DATEOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case OIDOID:
    case TEXTOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
    case UUIDOID:
    case VARCHAROID: return true;
    case BPCHAROID:
    case NUMERICOID: return any_equal_will_do || modifier >= 0;
    case FLOAT4OID:
    case FLOAT8OID:
    case INTERVALOID: return any_equal_will_do;
    default: return type_is_enum(type);
  }
}

bool is_builtin_equality(Node* node) {
  if (!is_opclause(node) || list_length(as<OpExpr>(node)->args) != 2) return false;
  const Oid test = as<OpExpr>(node)->opno;
  return test < FirstNormalObjectId && op_mergejoinable(test, exprType(get_leftop(node)));
}

Measure restricted(Measure measure, Relids tables) {
  List* parts = NIL;
  for (TargetEntry* part : ListOf<TargetEntry>(measure.parts)) {
    if (bms_is_member(part->resno, tables)) parts = lappend(parts, part);
  }
  measure.parts = parts;
  return measure;
}

RangeTblEntry* subquery_entry(Query* query, int first_table) {
  List* names = NIL;
  for (const TargetEntry* target : ListOf<TargetEntry>(query->targetList)) {
    names = lappend(names, makeString(target->resname));
  }
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_SUBQUERY;
  entry->subquery = query;
  entry->alias = makeAlias(psprintf("bucket_%d", first_table), NIL);
  entry->eref = makeAlias(entry->alias->aliasname, names);
  entry->inFromCl = true;
  return entry;
}

}  // namespace

Factor::Factor(const Query& original, int table)
    : original_(original),
      table_(table),
      tables_(table != 0 ? bms_make_singleton(table) : nullptr),
      query_(makeNode(Query)) {
  query_->commandType = CMD_SELECT;
  query_->canSetTag = true;
  query_->hasAggs = true;
}

Factor* Factor::make(const Query& original, int table) {
  return new (palloc(sizeof(Factor))) Factor(original, table);
}

void Factor::join(Factor* guest) {
  guests_ = lappend(guests_, guest);
  guest->place_ = list_length(guests_) + (table_ != 0 ? own_place : 0);
  tables_ = bms_union(tables_, guest->tables_);
}

Expr* Factor::translated_column(Var* column, bool any_equal_will_do) {
  for (Factor* guest : ListOf<Factor>(guests_)) {
    if (bms_is_member(column->varno, guest->tables_)) return guest->key(column, any_equal_will_do);
  }
  return &makeVar(own_place, column->varattno, column->vartype, column->vartypmod,
                  column->varcollid, 0)
              ->xpr;
}

Expr* Factor::translated(Expr* expression, const List* grouped) {
  return rewrite(expression, [&](Node* node) -> void* {
    if (IsA(node, Var)) return translated_column(as<Var>(node), list_member(grouped, node));
    if (!is_builtin_equality(node)) return nullptr;
    auto* test = as<OpExpr>(copy_node(node));
    List* sides = NIL;
    for (Expr* side : ListOf<Expr>(test->args)) {
      sides = lappend(sides, IsA(side, Var) ? translated_column(as<Var>(side), true)
                                            : translated(side, grouped));
    }
    test->args = sides;
    return test;
  });
}

Var* Factor::add_column(Expr* expression, const Measure& measure, Var* key) {
  const auto number = static_cast<AttrNumber>(list_length(query_->targetList) + 1);
  const char* name =
      key != nullptr ? get_rte_attribute_name(rt_fetch(key->varno, original_.rtable), key->varattno)
      : measure.kind != sum_of_product ? psprintf("extreme_%d", number)
      : measure.parts != NIL           ? psprintf("sum_%d", number)
                                       : "rows";
  TargetEntry* target = makeTargetEntry(expression, number, pstrdup(name), false);
  query_->targetList = lappend(query_->targetList, target);
  Var* reference = makeVarFromTargetEntry(place_, target);
  columns_ = lappend(columns_, new (palloc(sizeof(Column))) Column{measure, key, reference});
  return copy_node(reference);
}

Expr* Factor::key(Var* column, bool any_equal_will_do) {
  is_sound_ = is_sound_ && column->varattno > 0 && can_group_by(*column, any_equal_will_do);
  if (!is_sound_) return &column->xpr;
  for (const Column* known : ListOf<Column>(columns_)) {
    if (equal(known->key, column)) return &copy_node(known->reference)->xpr;
  }
  Var* reference = add_column(translated_column(column, any_equal_will_do), {}, column);
  SortGroupClause* clause = makeNode(SortGroupClause);
  clause->tleSortGroupRef =
      assignSortGroupRef(as<TargetEntry>(llast(query_->targetList)), query_->targetList);
  get_sort_group_operators(column->vartype, true, true, false, &clause->sortop, &clause->eqop,
                           nullptr, &clause->hashable);
  query_->groupClause = lappend(query_->groupClause, clause);
  return &reference->xpr;
}

Expr* Factor::measured(const Measure& measure) {
  if (measure.kind != sum_of_product && measure.parts == NIL) return nullptr;
  for (const Column* known : ListOf<Column>(columns_)) {
    if (known->key == nullptr && known->measure.kind == measure.kind &&
        known->measure.function == measure.function && equal(known->measure.parts, measure.parts)) {
      return &copy_node(known->reference)->xpr;
    }
  }
  Expr* value = value_of(measure);
  Expr* total = value == nullptr ? converted(&aggregate(F_COUNT_, nullptr)->xpr, NUMERICOID)
                : measure.kind == sum_of_product ? &sum_of(value)->xpr
                                                 : &aggregate(measure.function, value)->xpr;
  return &add_column(total, measure, nullptr)->xpr;
}

// Null if the measure has no part of this factor's own table.
Expr* Factor::own_part(const Measure& measure) {
  const List* own = restricted(measure, bms_make_singleton(table_)).parts;
  return own != NIL ? translated(nth<TargetEntry>(own, 0)->expr) : nullptr;
}

Expr* Factor::value_of(const Measure& measure) {
  check_stack_depth();
  if (measure.kind > extreme_of_sum) return extreme_by_corners(measure);
  Expr* value = own_part(measure);
  for (Factor* guest : ListOf<Factor>(guests_)) {
    value = operation(measure.kind == sum_of_product ? "*" : "+", value,
                      guest->measured(restricted(measure, guest->tables_)));
  }
  return value;
}

Expr* Factor::extreme_by_corners(const Measure& measure) {
  List* corners = lappend(NIL, own_part(measure));
  const bool passes_over_nan =
      measure.kind == greatest_number_of_sum ||
      (measure.kind == extreme_of_unbounded_sum && measure.function == F_MIN_NUMERIC);
  for (Factor* guest : ListOf<Factor>(guests_)) {
    Measure theirs = restricted(measure, guest->tables_);
    if (theirs.parts == NIL) continue;
    // Each guest doubles them, which soon makes too many.
    is_sound_ = is_sound_ && list_length(corners) < 64;
    List* more = NIL;
    for (const Oid end : {F_MIN_NUMERIC, F_MAX_NUMERIC}) {
      theirs.function = end;
      if (passes_over_nan) {
        theirs.kind = end == F_MAX_NUMERIC ? greatest_number_of_sum : extreme_of_unbounded_sum;
      }
      for (Expr* corner : ListOf<Expr>(is_sound_ ? corners : NIL)) {
        more = lappend(more, operation(measure.kind == extreme_of_product ? "*" : "+",
                                       copy_node(corner), guest->measured(theirs)));
      }
    }
    corners = is_sound_ ? more : corners;
  }
  if (measure.kind == greatest_number_of_sum) {
    List* numbers = NIL;
    for (Expr* corner : ListOf<Expr>(corners)) numbers = lappend(numbers, unless_nan(corner));
    corners = numbers;
  }
  if (list_length(corners) == 1) return nth<Expr>(corners, 0);
  return extreme(measure.function == F_MIN_NUMERIC ? IS_LEAST : IS_GREATEST, corners);
}

void Factor::add_table(Query* query, int depth) const {
  RangeTblEntry* entry = copy_node(rt_fetch(table_, original_.rtable));
  query->rtable = lappend(query->rtable, entry);
  ChangeVarNodes(as<Node>(entry->securityQuals), table_, own_place, 0);
  if (entry->rtekind != RTE_RELATION) IncrementVarSublevelsUp_rtable(query->rtable, depth, 0);
#if PG_VERSION_NUM >= 160000
  if (entry->perminfoindex == 0) return;
  query->rteperminfos =
      lappend(query->rteperminfos, copy_node(getRTEPermissionInfo(original_.rteperminfos, entry)));
  entry->perminfoindex = list_length(query->rteperminfos);
#endif
}

bool Factor::complete(Query* query, int depth) {
  auto* condition =
      conditions_ != NIL ? as<Node>(translated(make_ands_explicit(conditions_))) : nullptr;
  query->hasSubLinks = original_.hasSubLinks;  // Which a policy may have.
  query->hasRowSecurity = original_.hasRowSecurity;
  if (table_ != 0) add_table(query, depth);
  for (Factor* guest : ListOf<Factor>(guests_)) {
    Query* inner = guest->query_;
    if (inner->groupClause == NIL) {
      // Without keys it would have a row even for no rows.
      inner->havingQual = as<Node>(
          operation(">", converted(&aggregate(F_COUNT_, nullptr)->xpr, NUMERICOID), number(0)));
    }
    if (!guest->complete(inner, depth + 1)) return false;
    const int name = guest->table_ != 0 ? guest->table_ : bms_next_member(guest->tables_, -1);
    query->rtable = lappend(query->rtable, subquery_entry(inner, name));
  }
  List* from = NIL;
  for (int place = 1; place <= list_length(query->rtable); ++place) {
    RangeTblRef* reference = makeNode(RangeTblRef);
    reference->rtindex = place;
    from = lappend(from, reference);
  }
  query->jointree = makeFromExpr(from, condition);
  return is_sound_;
}

}  // namespace pg_gpu::postgres::elimination

#include "postgres/executor/explain_details.h"

#include <array>
#include "postgres/common/nodes.h"

extern "C" {
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"
}

namespace pg_gpu::postgres {
namespace {

class Details {
 public:
  Details(Plan* node, const Naming& naming, ExplainState* output)
      : node_(node), naming_(naming), output_(output) {}

  void conditions(const char* label, List* conditions) const {
    if (conditions == NIL) return;
    ExplainPropertyText(label, deparse(make_ands_explicit(conditions)), output_);
  }

  void join_type(JoinType type) const {
    const char* name = type == JOIN_LEFT ? "Left" : "Full";
    if (type == JOIN_SEMI) name = "Semi";
    if (type == JOIN_ANTI) name = "Anti";
    if (type != JOIN_INNER) ExplainPropertyText("Join Type", name, output_);
  }

  // Of columns of the node's child.
  void keys(const char* label, const AttrNumber* columns, int count) const {
    if (count > 0) ExplainPropertyList(label, deparse_columns(columns, count), output_);
  }

  void grouping_sets(const Agg& aggregate) const {
    List* sets = NIL;
    for (const Agg* rollup :
         ListOf<Agg>(lcons(const_cast<Agg*>(&aggregate), list_copy(aggregate.chain)))) {
      for (const List* set : ListOf<List>(rollup->groupingSets)) {
        const char* text = "";
        for (const char* key : ListOf<char>(deparse_columns(rollup->grpColIdx, list_length(set)))) {
          text = psprintf("%s%s%s", text, *text == 0 ? "" : ", ", key);
        }
        sets = lappend(sets, psprintf("(%s)", text));
      }
    }
    ExplainPropertyList("Grouping Sets", sets, output_);
  }

  void sort_keys(const Sort& sort) const {
    List* keys = NIL;
    for (int i = 0; i < sort.numCols; ++i) keys = lappend(keys, sort_key(sort, i));
    ExplainPropertyList("Sort Key", keys, output_);
  }

 private:
  char* deparse(void* expression, bool qualified) const {
    List* context = set_deparse_context_plan(naming_.deparse_context, node_, naming_.ancestors);
    return deparse_expression(as<Node>(expression), context, qualified || output_->verbose, false);
  }

  char* deparse(Expr* condition) const {
    return deparse(condition, naming_.several_relations && !IsA(node_, SeqScan));
  }

  char* deparse_key(Expr* key) const { return deparse(key, naming_.several_relations); }

  List* deparse_columns(const AttrNumber* columns, int count) const {
    Naming naming = naming_;
    naming.ancestors = lcons(node_, list_copy(naming.ancestors));
    const Details child(outerPlan(node_), naming, output_);
    List* texts = NIL;
    for (int i = 0; i < count; ++i) {
      texts = lappend(texts, child.deparse_key(
                                 get_tle_by_resno(outerPlan(node_)->targetlist, columns[i])->expr));
    }
    return texts;
  }

  char* sort_key(const Sort& sort, int i) const {
    Expr* key = get_tle_by_resno(node_->targetlist, sort.sortColIdx[i])->expr;
    const Oid type = exprType(as<Node>(key));
    char* text = deparse_key(key);
    if (OidIsValid(sort.collations[i]) && sort.collations[i] != get_typcollation(type)) {
      text =
          psprintf("%s COLLATE %s", text, quote_identifier(get_collation_name(sort.collations[i])));
    }
    const bool descending =
        sort.sortOperators[i] == lookup_type_cache(type, TYPECACHE_GT_OPR)->gt_opr;
    if (descending) text = psprintf("%s DESC", text);
    if (sort.nullsFirst[i] != descending) {
      text = psprintf("%s NULLS %s", text, sort.nullsFirst[i] ? "FIRST" : "LAST");
    }
    return text;
  }

  Plan* node_;
  const Naming& naming_;
  ExplainState* output_;
};

}  // namespace

void explain_details(Plan* node, const Naming& naming, ExplainState* output) {
  const Details details(node, naming, output);
  if (IsA(node, HashJoin) || IsA(node, NestLoop)) details.join_type(as<Join>(node)->jointype);
  switch (nodeTag(node)) {
    case T_HashJoin:
      details.conditions("Hash Cond", as<HashJoin>(node)->hashclauses);
      [[fallthrough]];
    case T_NestLoop: details.conditions("Join Filter", as<Join>(node)->joinqual); break;
    case T_Agg:
      if (as<Agg>(node)->groupingSets != NIL) {
        details.grouping_sets(*as<Agg>(node));
      } else {
        details.keys("Group Key", as<Agg>(node)->grpColIdx, as<Agg>(node)->numCols);
      }
      break;
    case T_WindowAgg:
      details.keys("Partition Key", as<WindowAgg>(node)->partColIdx,
                   as<WindowAgg>(node)->partNumCols);
      details.conditions("Run Condition", as<WindowAgg>(node)->runConditionOrig);
      break;
    case T_Unique:
      details.keys("Group Key", as<Unique>(node)->uniqColIdx, as<Unique>(node)->numCols);
      break;
    case T_SetOp: {
      constexpr std::array commands{"Intersect", "Intersect All", "Except", "Except All"};
      ExplainPropertyText("Command", commands.at(as<SetOp>(node)->cmd), output);
      break;
    }
    case T_CteScan:
      ExplainPropertyText("CTE Name",
                          rt_fetch(as<Scan>(node)->scanrelid, naming.range_table)->ctename, output);
      break;
    case T_FunctionScan:
      details.conditions(
          "Function Call",
          lappend(NIL, nth<RangeTblFunction>(as<FunctionScan>(node)->functions, 0)->funcexpr));
      break;
    case T_Sort: details.sort_keys(*as<Sort>(node)); break;
    case T_Result:
      details.conditions("One-Time Filter", as<List>(as<Result>(node)->resconstantqual));
      break;
    default: break;
  }
  details.conditions("Filter", node->qual);
}

List* backend_work(const FragmentPlan& fragment) {
  List* names = NIL;
  const auto add = [&](const char* name) {
    for (const char* known : ListOf<char>(names)) {
      if (strcmp(known, name) == 0) return;
    }
    names = lappend(names, const_cast<char*>(name));
  };
  for (int i = 0; i < std::ssize(fragment.backend_calls); ++i) {
    const BackendCall& call = fragment.backend_calls[i];
    if (call.kind == BackendCall::Kind::time_zone) add("time zones");
    if (call.kind == BackendCall::Kind::rank)
      add(psprintf("the order of %s", format_operator(call.less_than)));
    any_node(list_nth(fragment.call_expressions, i), [&](Node* node) {
      if (IsA(node, FuncExpr)) add(get_func_name(as<FuncExpr>(node)->funcid));
      if (IsA(node, Aggref)) add(get_func_name(as<Aggref>(node)->aggfnoid));
      if (IsA(node, OpExpr)) add(format_operator(as<OpExpr>(node)->opno));
      if (IsA(node, TableFunc)) add("JSON_TABLE");
      if (IsA(node, CoerceViaIO)) add(psprintf("a cast to %s", format_type_be(exprType(node))));
      return false;
    });
  }
  if (names == NIL) add("expressions");
  return names;
}

}  // namespace pg_gpu::postgres

#include "postgres/executor/explain_details.h"

#include "postgres/common/nodes.h"

extern "C" {
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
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
    if (type == JOIN_INNER) return;
    ExplainPropertyText("Join Type",
                        type == JOIN_LEFT   ? "Left"
                        : type == JOIN_SEMI ? "Semi"
                                            : "Anti",
                        output_);
  }

  void group_keys(const Agg& aggregate) const {
    List* keys = NIL;
    for (int i = 0; i < aggregate.numCols; ++i) {
      Expr* key = get_tle_by_resno(outerPlan(node_)->targetlist, aggregate.grpColIdx[i])->expr;
      keys = lappend(keys, Details(outerPlan(node_), naming_, output_).deparse_key(key));
    }
    if (keys != NIL) ExplainPropertyList("Group Key", keys, output_);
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
    case T_Agg: details.group_keys(*as<Agg>(node)); break;
    case T_Sort: details.sort_keys(*as<Sort>(node)); break;
    case T_Result:
      details.conditions("One-Time Filter", as<List>(as<Result>(node)->resconstantqual));
      break;
    default: break;
  }
  details.conditions("Filter", node->qual);
}

}  // namespace pg_gpu::postgres

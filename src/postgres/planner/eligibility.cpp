#include "postgres/planner/eligibility.h"

#include <algorithm>

#include "column/builder.h"
#include "postgres/admin/settings.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/planner/aggregates.h"
#include "postgres/planner/keys.h"

extern "C" {
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/pg_collation_d.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
}

namespace pg_gpu::postgres {
namespace {

// No range table entry has this number, so it can stand for the aggregation in a trial.
constexpr plan::OperatorId trial_aggregate = 0;

bool has_few_values(PlannerInfo* root, ColumnId column) {
  if (column.source == trial_aggregate) return false;
  Expr* var = column.var({plan::Kind::text}, TEXTOID, DEFAULT_COLLATION_OID);
  return call_postgres([&] {
    VariableStatData statistics;
    examine_variable(root, as<Node>(var), 0, &statistics);
    bool is_guess = false;
    const double distinct = get_variable_numdistinct(&statistics, &is_guess);
    ReleaseVariableStats(statistics);
    // Samples underestimate distinct values.
    return !is_guess && distinct < static_cast<double>(column::max_coded_texts) / 2;
  });
}

// Runs `test` on a fresh translator. Left to choose, it also refuses what is likely to fall back.
template <typename Test>
bool passes_trial(PlannerInfo* root, Test test) {
  return called_by_postgres([&] {
    ExpressionTranslator translator;
    if (!test(translator)) return false;
    const std::vector<ColumnId>& ranked = translator.requirements().ranked_columns;
    return offload_setting() == Offload::always ||
           std::all_of(ranked.begin(), ranked.end(),
                       [&](ColumnId column) { return has_few_values(root, column); });
  });
}

// Null if a device lacks one of the expression's aggregate calls.
Expr* without_aggregates(ExpressionTranslator& translator, Expr* expression) {
  if (!call_postgres([&] { return contain_agg_clause(as<Node>(expression)); })) return expression;
  AggregateBuilder builder(translator, trial_aggregate);
  const List* lifted = builder.lift(call_postgres([&] { return lappend(NIL, expression); }));
  return builder.possible() ? nth<Expr>(lifted, 0) : nullptr;
}

bool is_tied_to_its_node(const Node* node) {
  return IsA(node, PlaceHolderVar) || IsA(node, GroupingFunc) || IsA(node, WindowFunc) ||
         IsA(node, SubPlan) || IsA(node, AlternativeSubPlan);
}

Expr* clause_value(PlannerInfo* root, SortGroupClause* clause) {
  return as<Expr>(
      call_postgres([&] { return get_sortgroupclause_expr(clause, root->processed_tlist); }));
}

}  // namespace

bool is_user_table(const RangeTblEntry& entry) {
  return entry.rtekind == RTE_RELATION && entry.relid >= FirstNormalObjectId &&
         (entry.relkind == RELKIND_RELATION || entry.relkind == RELKIND_MATVIEW) &&
         entry.tablesample == nullptr;
}

bool can_scan(const RangeTblEntry& entry) {
  if (!is_user_table(entry) || entry.inh) return false;
  Relation table = table_open(entry.relid, NoLock);
  const bool is_heap = table->rd_tableam == GetHeapamTableAmRoutine();
  const bool readable = !RELATION_IS_OTHER_TEMP(table);
  table_close(table, NoLock);
  return is_heap && readable;
}

bool can_compute(PlannerInfo* root, List* expressions) {
  return passes_trial(root, [&](ExpressionTranslator& translator) {
    for (Expr* expression : ListOf<Expr>(expressions)) {
      Expr* value = without_aggregates(translator, expression);
      if (value == nullptr || !translator.translate(value)) return false;
    }
    return true;
  });
}

bool can_defer(PlannerInfo* root, List* expressions) {
  Node* all = as<Node>(expressions);
  if (any_node(all, is_tied_to_its_node) || contain_volatile_functions(all) ||
      expression_returns_set(all)) {
    return false;
  }
  const List* leaves = pull_var_clause(all, PVC_INCLUDE_AGGREGATES);
  return passes_trial(root, [&](ExpressionTranslator& translator) {
    for (Expr* leaf : ListOf<Expr>(leaves)) {
      const bool possible = IsA(leaf, Aggref) ? without_aggregates(translator, leaf) != nullptr
                                              : translator.translate(leaf).has_value();
      if (!possible) return false;
    }
    return true;
  });
}

bool can_group(PlannerInfo* root, List* clauses, List* results) {
  return passes_trial(root, [&](ExpressionTranslator& translator) {
    AggregateBuilder builder(translator, trial_aggregate);
    for (SortGroupClause* clause : ListOf<SortGroupClause>(clauses)) {
      Expr* key = clause_value(root, clause);
      builder.add_key(key, clause->eqop, exprCollation(as<Node>(key)));
    }
    builder.lift(results);
    return builder.possible();
  });
}

bool can_sort(PlannerInfo* root, List* clauses) {
  return passes_trial(root, [&](ExpressionTranslator& translator) {
    for (SortGroupClause* clause : ListOf<SortGroupClause>(clauses)) {
      Expr* key = without_aggregates(translator, clause_value(root, clause));
      if (key == nullptr || !translate_sort_key(translator, key, clause->sortop,
                                                exprCollation(as<Node>(key)), false)) {
        return false;
      }
    }
    return true;
  });
}

bool can_limit(const Query& query) {
  const auto fits = [](Node* count) {
    return count == nullptr || called_by_postgres([&] { return is_parameter(as<Expr>(count)); });
  };
  return query.limitOption != LIMIT_OPTION_WITH_TIES && fits(query.limitOffset) &&
         fits(query.limitCount);
}

}  // namespace pg_gpu::postgres

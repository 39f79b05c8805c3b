#include "postgres/planner/elimination/buckets.h"

#include <algorithm>
#include <new>
#include <utility>

#include "postgres/common/guard.h"
#include "solver/order.h"

namespace pg_gpu::postgres::elimination {
namespace {

// Conditions that compare one column with others, or else a condition by itself.
struct JoinVariable {
  Relids tables;
  List* columns;
};

List* find_variables(const List* conditions) {
  List* variables = NIL;
  for (Expr* condition : ListOf<Expr>(conditions)) {
    auto* added = new (palloc(sizeof(JoinVariable))) JoinVariable{tables_of(condition), NIL};
    if (bms_num_members(added->tables) < 2) continue;
    if (is_opclause(condition)) added->columns = list_copy(as<OpExpr>(condition)->args);
    List* others = NIL;
    for (JoinVariable* known : ListOf<JoinVariable>(variables)) {
      if (list_intersection(known->columns, added->columns) == NIL) {
        others = lappend(others, known);
      } else {
        *added = {bms_union(added->tables, known->tables),
                  list_union(added->columns, known->columns)};
      }
    }
    variables = lappend(others, added);
  }
  return variables;
}

// A kept table's columns count as one more variable, which stays.
List* in_order(const List* variables, const InnerJoin& join) {
  const int count = list_length(variables);
  int* numbers = static_cast<int*>(palloc(sizeof(int) * (count + 1)));
  called_by_postgres([&] {
    solver::Graph graph{{}, std::vector<bool>(count), {}};
    for (int table = -1; (table = bms_next_member(join.tables, table)) >= 0;) {
      std::vector<std::uint32_t>& scope = graph.scopes.emplace_back();
      for (int i = 0; i < count; ++i) {
        if (bms_is_member(table, nth<JoinVariable>(variables, i)->tables)) scope.push_back(i);
      }
      if (!bms_is_member(table, join.kept_tables)) continue;
      scope.push_back(graph.kept.size());
      graph.kept.push_back(true);
    }
    graph.domains.resize(graph.kept.size(), 2);
    std::copy_n(min_fill_order(graph, check_for_interrupts).variables.begin(), count, numbers);
  });
  List* ordered = NIL;
  for (int i = 0; i < count; ++i) ordered = lappend(ordered, list_nth(variables, numbers[i]));
  return ordered;
}

class Buckets {
 public:
  Buckets(const Query& original, const InnerJoin& join)
      : original_(original), kept_tables_(join.kept_tables), pending_(join.conditions) {
    for (int table = -1; (table = bms_next_member(join.tables, table)) >= 0;) {
      factors_ = lappend(factors_, Factor::make(original, table));
    }
  }

  // One factor takes the others in, grouped. As long as that finds each of its rows one match at
  // most, it can take in more before it is grouped itself.
  Factor* join_all_with(Relids tables) {
    List* bucket = NIL;
    Relids all = nullptr;
    for (Factor* factor : ListOf<Factor>(factors_)) {
      if (!bms_overlap(factor->tables(), tables)) continue;
      bucket = lappend(bucket, factor);
      all = bms_union(all, factor->tables());
    }
    if (list_length(bucket) == 1) return nth<Factor>(bucket, 0);
    Factor* host = nullptr;
    for (Factor* factor : ListOf<Factor>(bucket)) {
      if (list_member_ptr(multiplied_, factor)) continue;
      if (host == nullptr || outward_needs(*factor, all) > outward_needs(*host, all)) host = factor;
    }
    if (host == nullptr) factors_ = lappend(factors_, host = Factor::make(original_, 0));
    for (Factor* guest : ListOf<Factor>(bucket)) {
      if (guest == host) continue;
      if (outward_needs(*guest, all) != 0) multiplied_ = lappend(multiplied_, host);
      apply_conditions(*guest);
      factors_ = list_delete_ptr(factors_, guest);
      host->join(guest);
    }
    apply_conditions(*host);
    return host;
  }

 private:
  // How many of its columns are needed beyond these tables, roughly.
  int outward_needs(const Factor& factor, Relids tables) const {
    int needs = bms_num_members(bms_intersect(factor.tables(), kept_tables_));
    for (Expr* condition : ListOf<Expr>(pending_)) {
      const Relids used = tables_of(condition);
      if (bms_overlap(used, factor.tables()) && !bms_is_subset(used, tables)) ++needs;
    }
    return needs;
  }

  void apply_conditions(Factor& factor) {
    for (Expr* condition : ListOf<Expr>(std::exchange(pending_, NIL))) {
      if (bms_is_subset(tables_of(condition), factor.tables())) {
        factor.add_condition(condition);
      } else {
        pending_ = lappend(pending_, condition);
      }
    }
  }

  const Query& original_;
  Relids kept_tables_;
  List* pending_;
  List* factors_ = NIL;
  List* multiplied_ = NIL;  // Factors that have more rows than their table.
};

}  // namespace

Factor* eliminate_variables(const Query& original, const InnerJoin& join) {
  Buckets buckets(original, join);
  for (const JoinVariable* variable :
       ListOf<JoinVariable>(in_order(find_variables(join.conditions), join))) {
    buckets.join_all_with(variable->tables);
  }
  return buckets.join_all_with(join.tables);
}

}  // namespace pg_gpu::postgres::elimination

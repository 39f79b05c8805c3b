#include "postgres/planner/selectivities.h"

#include "postgres/common/guard.h"
#include "postgres/common/signature.h"
#include "postgres/common/subtransaction.h"
#include "postgres/planner/join_orders.h"
#include "postgres/planner/paths/eligibility.h"

extern "C" {
#include "access/relation.h"
#include "catalog/pg_class_d.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"
#include "parser/parse_coerce.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace pg_gpu::postgres {
namespace {

// Views and WITH queries can make the ways to a column exponentially many.
constexpr int most_steps = 4096;

struct Level {
  Query* query;
  const Level* outer;

  const Level& up(Index levels) const { return levels == 0 ? *this : outer->up(levels - 1); }
};

// Tests of one column that are estimated together, as the two ends of a range must be.
struct Tests {
  const RangeTblEntry* table;
  AttrNumber column;
  bool is_range;
  List* clauses;  // Of the relation number 1.
};

List* operands_of(Node* test) {
  if (IsA(test, OpExpr)) return as<OpExpr>(test)->args;
  return IsA(test, ScalarArrayOpExpr) ? as<ScalarArrayOpExpr>(test)->args : NIL;
}

bool is_inequality(Node* test) {
  if (!IsA(test, OpExpr)) return false;
  const Oid estimator = get_oprrest(as<OpExpr>(test)->opno);
  return estimator == F_SCALARLTSEL || estimator == F_SCALARLESEL || estimator == F_SCALARGTSEL ||
         estimator == F_SCALARGESEL;
}

double rows_of(const RangeTblEntry& table) {
  if (table.relkind != RELKIND_RELATION && table.relkind != RELKIND_MATVIEW) return 0;
  BlockNumber pages = 0;
  double rows = 0;
  double visible_share = 0;
  Relation relation = relation_open(table.relid, NoLock);
  estimate_rel_size(relation, nullptr, &pages, &rows, &visible_share);
  relation_close(relation, NoLock);
  return rows;
}

// As much of a planner's state as its estimators look at.
PlannerInfo* planner_of(const RangeTblEntry& table, ParamListInfo constants) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_RELATION;
  entry->relid = table.relid;
  entry->relkind = table.relkind;
  entry->eref = table.eref;
  PlannerInfo* root = makeNode(PlannerInfo);
  root->glob = makeNode(PlannerGlobal);
  root->glob->boundParams = constants;
  root->parse = makeNode(Query);
  root->parse->rtable = lappend(NIL, entry);
#if PG_VERSION_NUM >= 160000
  addRTEPermissionInfo(&root->parse->rteperminfos, entry);
#endif
  setup_simple_rel_arrays(root);
  RelOptInfo* rel = root->simple_rel_array[1] = makeNode(RelOptInfo);
  rel->relid = 1;
  rel->relids = bms_make_singleton(1);
  rel->tuples = rows_of(table);
  return root;
}

class Estimator {
 public:
  explicit Estimator(const Shape& shape) : constants_(as_estimates(shape.constants)) {}

  std::uint64_t of(Query* query) && {
    visit(as<Node>(query), this);
    for (const Tests* tests : ListOf<Tests>(all_)) {
      PlannerInfo* root = planner_of(*tests->table, constants_);
      signature_.add(roughly(root->simple_rel_array[1]->tuples *
                             clauselist_selectivity(root, tests->clauses, 1, JOIN_INNER, nullptr)));
    }
    return signature_.value();
  }

 private:
  static bool visit(Node* node, void* context) {
    if (node == nullptr) return false;
    auto& self = *static_cast<Estimator*>(context);
    if (!IsA(node, Query)) {
      self.add_if_test(node);
      return expression_tree_walker(node, tree_callback(visit), context);
    }
    const Level level{as<Query>(node), self.level_};
    for (const RangeTblEntry* entry : ListOf<RangeTblEntry>(level.query->rtable)) {
      if (entry->rtekind == RTE_RELATION) self.signature_.add(roughly(rows_of(*entry)));
    }
    self.level_ = &level;
    query_tree_walker(level.query, tree_callback(visit), context, 0);
    self.level_ = level.outer;
    return false;
  }

  void add_if_test(Node* node) {
    const List* operands = operands_of(node);
    if (list_length(operands) != 2) return;
    for (const int side : {0, 1}) {
      void* other = list_nth(operands, 1 - side);
      if (!has_no_column(other) || !any_node(other, is_external)) continue;
      test_ = node;
      side_ = side;
      return follow(nth<Node>(operands, side), *level_);
    }
  }

  void follow(Node* value, const Level& level) {
    check_stack_depth();
    while (value != nullptr && IsA(value, RelabelType))
      value = as<Node>(as<RelabelType>(value)->arg);
    if (value == nullptr || IsA(value, Const) || IsA(value, WindowFunc) ||
        any_node(value, [](Node* node) { return IsA(node, Aggref); })) {
      return;
    }
    // An expression may have an index, and so statistics.
    ++steps_;
    if (!IsA(value, Var) || as<Var>(value)->varattno <= 0 || steps_ > most_steps) {
      signature_.add_with_constants(test_, constants_);
      return;
    }
    const Var& var = *as<Var>(value);
    const Level& own = level.up(var.varlevelsup);
    const RangeTblEntry& entry = *rt_fetch(var.varno, own.query->rtable);
    switch (entry.rtekind) {
      case RTE_RELATION: return add_test(entry, var);
      case RTE_SUBQUERY: return follow_output(entry.subquery, var.varattno, own);
      case RTE_JOIN: return follow(nth<Node>(entry.joinaliasvars, var.varattno - 1), own);
#if PG_VERSION_NUM >= 180000
      case RTE_GROUP: return follow(nth<Node>(entry.groupexprs, var.varattno - 1), own);
#endif
      case RTE_CTE: return follow_with_query(entry, var.varattno, own.up(entry.ctelevelsup));
      default: return;
    }
  }

  void follow_with_query(const RangeTblEntry& entry, AttrNumber column, const Level& level) {
    for (const CommonTableExpr* with : ListOf<CommonTableExpr>(level.query->cteList)) {
      if (!with->cterecursive && strcmp(with->ctename, entry.ctename) == 0)
        follow_output(as<Query>(with->ctequery), column, level);
    }
  }

  void follow_output(Query* query, AttrNumber column, const Level& outer) {
    const Level level{query, &outer};
    if (query->setOperations == nullptr) {
      const TargetEntry* output = get_tle_by_resno(query->targetList, column);
      return follow(output != nullptr ? as<Node>(output->expr) : nullptr, level);
    }
    for (const RangeTblEntry* branch : ListOf<RangeTblEntry>(query->rtable)) {
      if (branch->rtekind == RTE_SUBQUERY) follow_output(branch->subquery, column, level);
    }
  }

  void add_test(const RangeTblEntry& table, const Var& var) {
    // A branch of a set operation gets its cast only from the planner, and a table with children
    // is estimated by their statistics.
    if (!IsBinaryCoercible(var.vartype, exprType(nth<Node>(operands_of(test_), side_))) ||
        (table.inh && has_subclass(table.relid))) {
      signature_.add_with_constants(test_, constants_);
      return;
    }
    Node* clause = copy_node(test_);
    lfirst(list_nth_cell(operands_of(clause), side_)) =
        makeVar(1, var.varattno, var.vartype, var.vartypmod, var.varcollid, 0);
    const bool is_range = is_inequality(clause);
    for (Tests* tests : ListOf<Tests>(all_)) {
      if (!is_range || !tests->is_range || tests->table != &table || tests->column != var.varattno)
        continue;
      tests->clauses = lappend(tests->clauses, clause);
      return;
    }
    all_ = lappend(all_, new (palloc(sizeof(Tests)))
                             Tests{&table, var.varattno, is_range, lappend(NIL, clause)});
  }

  ParamListInfo constants_;
  Signature signature_;
  List* all_ = NIL;
  const Level* level_ = nullptr;
  Node* test_ = nullptr;  // The one whose column is being followed,
  int side_ = 0;          // and that column's place in it.
  int steps_ = 0;
};

}  // namespace

std::optional<std::uint64_t> rough_selectivities(const Shape& shape) {
  // Estimators would run the user's tests on values of hidden rows.
  const auto is_guarded = [](Node* node) {
    return IsA(node, RangeTblEntry) && hides_rows(*as<RangeTblEntry>(node));
  };
  if (any_node_of_query(shape.query, is_guarded)) return std::nullopt;
  // One may fail on a test that the planner would drop.
  std::optional<std::uint64_t> hash;
  const auto work = [&] { hash = call_postgres([&] { return Estimator(shape).of(shape.query); }); };
  called_by_postgres([&] { return attempt(work); });
  return hash;
}

}  // namespace pg_gpu::postgres

#include "postgres/planner/translate.h"

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/executor/plan_nodes.h"
#include "postgres/planner/aggregates.h"
#include "postgres/planner/keys.h"
#include "postgres/planner/numbering.h"
#include "postgres/planner/result.h"

extern "C" {
#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
}

namespace pg_gpu::postgres {
namespace {

// Rare, since the path hooks have checked each part.
struct Untranslatable {};

template <typename T>
T required(std::optional<T> value) {
  if (!value) throw Untranslatable{};
  return *std::move(value);
}

// What a plan node has become. Its target list is not computed yet, only rewritten over the
// operator's columns; so whatever no later operator needs is left for the very top, and there for
// the backend, if a device cannot do it.
struct Rows {
  plan::OperatorId id = 0;
  List* outputs = NIL;  // Of expressions.
};

List* target_expressions(const Plan& node) {
  return call_postgres([&] { return get_tlist_exprs(node.targetlist, true); });
}

// Replaces references to a node's children by the children's outputs.
List* substitute(List* expressions, const Rows& outer, const Rows& inner = {}) {
  return call_postgres([&] {
    return rewrite(expressions, [&](Node* node) -> Expr* {
      if (!IsA(node, Var)) return nullptr;
      const auto* var = as<Var>(node);
      return nth<Expr>((var->varno == INNER_VAR ? inner : outer).outputs, var->varattno - 1);
    });
  });
}

// Makes a scan's Vars name the columns of its operator.
List* attribute_to(plan::OperatorId scan, List* expressions) {
  return call_postgres([&] {
    return rewrite(expressions, [&](Node* node) -> Var* {
      if (!IsA(node, Var)) return nullptr;
      const auto* var = as<Var>(node);
      return makeVar(static_cast<int>(scan), var->varattno, var->vartype, var->vartypmod,
                     var->varcollid, 0);
    });
  });
}

PlannedInput table_input(Oid table) {
  return call_postgres([&] {
    Relation relation = table_open(table, NoLock);
    BlockNumber pages = 0;
    double rows = 0;
    double all_visible = 0;
    estimate_rel_size(relation, nullptr, &pages, &rows, &all_visible);
    table_close(relation, NoLock);
    return PlannedInput{.table = table, .pages = static_cast<double>(pages), .rows = rows};
  });
}

class Translator {
 public:
  explicit Translator(const PlannedStmt& shape) : shape_(shape) {}

  Translation translate(const CustomScan& exit, bool with_projection) {
    Rows rows = visit(outerPlan(&exit));
    if (with_projection) rows.outputs = substitute(target_expressions(exit.scan.plan), rows);
    add_result(rows);
    result_.columns = number_columns(result_.fragment);
    result_.requirements = expressions_.requirements();
    return std::move(result_);
  }

 private:
  Rows visit(Plan* node) {
    call_postgres(check_stack_depth);
    if (node == nullptr || node->initPlan != NIL) throw Untranslatable{};
    if (is_feed(node)) return feed(*node);
    switch (nodeTag(node)) {
      case T_SeqScan: return scan(*as<Scan>(node));
      case T_SubqueryScan: return subquery(*as<SubqueryScan>(node));
      case T_HashJoin: return join(*as<Join>(node), as<HashJoin>(node)->hashclauses);
      case T_NestLoop: return join(*as<Join>(node), NIL);
      case T_Agg: return aggregate(*as<Agg>(node));
      case T_Sort: return sort(*as<Sort>(node));
      case T_Limit: return limit(*as<Limit>(node));
      case T_Result: return projection(*as<Result>(node));
      case T_Hash:
      case T_Material: return project(*node, visit(outerPlan(node)));
      default: throw Untranslatable{};
    }
  }

  Rows scan(const Scan& node) {
    const Oid table = rt_fetch(node.scanrelid, shape_.rtable)->relid;
    std::vector<PlannedInput>& inputs = result_.inputs;
    std::uint32_t input = 0;
    while (input < inputs.size() && inputs[input].table != table) ++input;
    if (input == inputs.size()) inputs.push_back(table_input(table));

    const plan::OperatorId source = add({plan::Scan{input}, inputs[input].rows});
    const plan::OperatorId id = filter(source, attribute_to(source, node.plan.qual), node.plan);
    result_.shown.push_back({node.plan.plan_node_id, id, input, node.scanrelid});
    return {id, attribute_to(source, target_expressions(node.plan))};
  }

  Rows feed(const Plan& node) {
    const auto input = static_cast<std::uint32_t>(result_.inputs.size());
    result_.inputs.push_back({.feed_node = node.plan_node_id});
    const plan::OperatorId id = add({plan::Scan{input}, node.plan_rows});
    result_.shown.push_back({node.plan_node_id, id, input});
    return {id, attribute_to(id, target_expressions(node))};
  }

  Rows subquery(const SubqueryScan& node) {
    const Plan& scan = node.scan.plan;
    Rows input = visit(node.subplan);
    if (scan.qual != NIL)
      input.id = show(scan, filter(input.id, substitute(scan.qual, input), scan));
    return project(scan, input);
  }

  Rows join(const Join& node, List* hash_conditions) {
    const plan::JoinKind kind = required(join_kind(node.jointype));
    const Rows left = visit(outerPlan(&node));
    Rows right = visit(innerPlan(&node));
    // Where there is no match, an output is NULL whatever it would make of NULLs.
    if (plan::keeps_unmatched(kind)) right = computed(right);
    plan::Join step{left.id, right.id, {}, {}, kind};
    const bool is_inner = kind == plan::JoinKind::inner;
    for (List* conditions : {hash_conditions, node.joinqual, is_inner ? node.plan.qual : NIL}) {
      for (plan::Expression& condition : translate_all(substitute(conditions, left, right))) {
        add_join_condition(step, std::move(condition));
      }
    }
    plan::OperatorId id = add({std::move(step), node.plan.plan_rows});
    if (!is_inner) id = filter(id, substitute(node.plan.qual, left, right), node.plan);
    return {show(node.plan, id), substitute(target_expressions(node.plan), left, right)};
  }

  // The same rows, with outputs that are all columns.
  Rows computed(const Rows& rows) {
    bool all_columns = true;
    for (const Expr* output : ListOf<Expr>(rows.outputs))
      all_columns = all_columns && IsA(output, Var);
    if (all_columns) return rows;
    plan::Project step{rows.id, translate_all(rows.outputs)};
    List* columns = NIL;
    for (Node* output : ListOf<Node>(rows.outputs)) {
      const int position = list_length(columns);
      Expr* column = ColumnId{next_id(), static_cast<AttrNumber>(position + 1)}.var(
          step.columns[position].type, exprType(output), exprCollation(output));
      columns = call_postgres([&] { return lappend(columns, column); });
    }
    return {add({std::move(step), result_.fragment.operators[rows.id].estimated_rows}), columns};
  }

  Rows aggregate(const Agg& node) {
    if (node.groupingSets != NIL || node.aggsplit != AGGSPLIT_SIMPLE) throw Untranslatable{};
    const Rows input = visit(outerPlan(&node));
    AggregateBuilder builder(expressions_, next_id(), input.outputs);
    expressions_.share_parameters(true);
    for (int i = 0; i < node.numCols; ++i) {
      builder.add_key(nth<Expr>(input.outputs, node.grpColIdx[i] - 1), node.grpOperators[i],
                      node.grpCollations[i]);
    }
    List* outputs = builder.lift(substitute(target_expressions(node.plan), input));
    List* having = builder.lift(substitute(node.plan.qual, input));
    expressions_.share_parameters(false);
    // The planner has dropped keys that are constant, but no rows must still give no group.
    const bool lost_keys = node.numCols == 0 && node.aggstrategy != AGG_PLAIN;
    const std::optional<plan::Expression> row_count =
        lost_keys ? std::optional(builder.row_count()) : std::nullopt;
    if (!builder.possible()) throw Untranslatable{};

    builder.aggregate().child = input.id;
    plan::OperatorId id =
        add({std::move(builder.aggregate()), static_cast<double>(node.numGroups)});
    if (row_count) id = add({plan::Filter{id, {is_positive(*row_count)}}, 1});
    return {show(node.plan, filter(id, having, node.plan)), outputs};
  }

  Rows sort(const Sort& node) {
    const Rows input = visit(outerPlan(&node));
    plan::Sort step{input.id, {}};
    for (int i = 0; i < node.numCols; ++i) {
      step.keys.push_back(required(
          translate_sort_key(expressions_, nth<Expr>(input.outputs, node.sortColIdx[i] - 1),
                             node.sortOperators[i], node.collations[i], node.nullsFirst[i])));
    }
    const plan::OperatorId id = show(node.plan, add({std::move(step), node.plan.plan_rows}));
    return project(node.plan, {id, input.outputs});
  }

  Rows limit(const Limit& node) {
    if (node.limitOption == LIMIT_OPTION_WITH_TIES) throw Untranslatable{};
    const Rows input = visit(outerPlan(&node));
    const auto row_count = [&](Node* count) -> std::optional<std::uint32_t> {
      if (count == nullptr) return std::nullopt;
      return required(expressions_.row_count(as<Expr>(count)));
    };
    const plan::Limit step{input.id, row_count(node.limitOffset), row_count(node.limitCount)};
    return project(node.plan, {show(node.plan, add({step, node.plan.plan_rows})), input.outputs});
  }

  Rows projection(const Result& node) {
    Rows input = visit(outerPlan(&node));
    if (node.plan.qual != NIL) throw Untranslatable{};
    if (node.resconstantqual != nullptr) {
      input.id = show(node.plan, filter(input.id, as<List>(node.resconstantqual), node.plan));
    }
    return project(node.plan, input);
  }

  static Rows project(const Plan& node, const Rows& input) {
    return {input.id, substitute(target_expressions(node), input)};
  }

  void add_result(const Rows& rows) {
    ResultBuilder builder(expressions_);
    for (Expr* output : ListOf<Expr>(rows.outputs)) {
      if (!builder.add_output(output)) throw Untranslatable{};
    }
    result_.result_columns = builder.column_targets();
    result_.finish = builder.finish();
    add({plan::Project{rows.id, builder.columns()},
         result_.fragment.operators[rows.id].estimated_rows});
  }

  plan::Expression is_positive(const plan::Expression& count) {
    auto* zero = call_postgres(
        [] { return as<Expr>(makeConst(INT4OID, -1, InvalidOid, sizeof(int32), 0, false, true)); });
    return plan::call(plan::Function::greater, {plan::Kind::boolean},
                      {count, required(expressions_.translate(zero))});
  }

  std::vector<plan::Expression> translate_all(const List* expressions) {
    std::vector<plan::Expression> all;
    for (Expr* each : ListOf<Expr>(expressions))
      all.push_back(required(expressions_.translate(each)));
    return all;
  }

  plan::OperatorId filter(plan::OperatorId child, const List* conditions, const Plan& node) {
    if (conditions == NIL) return child;
    return add({plan::Filter{child, translate_all(conditions)}, node.plan_rows});
  }

  plan::OperatorId next_id() const {
    return static_cast<plan::OperatorId>(result_.fragment.operators.size());
  }

  plan::OperatorId add(plan::Operator step) {
    result_.fragment.operators.push_back(std::move(step));
    return next_id() - 1;
  }

  plan::OperatorId show(const Plan& node, plan::OperatorId yields) {
    result_.shown.push_back({node.plan_node_id, yields});
    return yields;
  }

  const PlannedStmt& shape_;
  ExpressionTranslator expressions_;
  Translation result_;
};

}  // namespace

std::optional<Translation> translate_fragment(const PlannedStmt& shape, const CustomScan& exit,
                                              bool with_projection) {
  try {
    return Translator(shape).translate(exit, with_projection);
  } catch (const Untranslatable&) {
    return std::nullopt;
  }
}

}  // namespace pg_gpu::postgres

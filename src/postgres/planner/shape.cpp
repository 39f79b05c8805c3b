#include "postgres/planner/shape.h"

#include <utility>

#include "postgres/common/guard.h"
#include "postgres/common/subtransaction.h"
#include "postgres/planner/expressions/builtins.h"
#include "postgres/planner/expressions/size_limits.h"
#include "postgres/planner/expressions/speculation.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class_d.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

// Each is compared with all before it.
constexpr int most_constants = 512;

// A device takes the operands of these as they are, whether constants or parameters.
bool is_plain_test(Oid test) {
  const Oid function = get_opcode(test);
  const auto builtin = called_by_postgres([&] { return find_function(function); });
  return builtin && (is_comparison(builtin->function) || builtin->function == plan::Function::like);
}

// Such a function may be inlined, and its parts be folded.
bool is_written_in_sql(Oid function) {
  HeapTuple entry = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (entry == nullptr) return true;
  const bool found = as<FormData_pg_proc>(GETSTRUCT(entry))->prolang == SQLlanguageId;
  ReleaseSysCache(entry);
  return found;
}

// The planner folds calls on constants into the plan. That is right for later runs only if the
// function is the same then, and follows no setting. Some that PostgreSQL calls immutable do, as in
// printing a float, and those all make texts or the like, or convert time zones.
bool may_change(Oid function, void* /*context*/) {
  if (is_users_function(function)) return true;
  if (called_by_postgres([&] { return find_function(function); }) || is_pure_function(function))
    return false;
  if (func_volatile(function) != PROVOLATILE_IMMUTABLE && !is_written_in_sql(function))
    return false;
  const Oid result = get_func_rettype(function);
  return !(get_typbyval(result) || result == NUMERICOID || result == INTERVALOID) ||
         function == F_TIMEZONE_TEXT_TIMESTAMP || function == F_TIMEZONE_TEXT_TIMESTAMPTZ;
}

class Generalizer {
 public:
  explicit Generalizer(ParamListInfo given) : given_(given) {}

  Shape generalize(Query* query) && {
    // Any constant may choose among partitions, which a plan with parameters would all lock.
    keeps_constants_ = any_node_of_query(query, [](Node* node) {
      return IsA(node, RangeTblEntry) &&
             as<RangeTblEntry>(node)->relkind == RELKIND_PARTITIONED_TABLE;
    });
    auto* general = as<Query>(visit(as<Node>(query), this));
    return has_failed_ ? Shape{} : Shape{general, constants_};
  }

 private:
  static Node* visit(Node* node, void* context) {
    if (node == nullptr) return nullptr;
    auto& self = *static_cast<Generalizer*>(context);
    if (IsA(node, Query)) {
      const Query* outer = std::exchange(self.query_, as<Query>(node));
      Query* copy = query_tree_mutator(as<Query>(node), tree_callback(visit), context, 0);
      self.query_ = outer;
      return as<Node>(copy);
    }
    if (is_external(node)) return self.value_of(*as<Param>(node));
    Node* copy = expression_tree_mutator(node, tree_callback(visit), context);
    if (!IsA(copy, Aggref) && !IsA(copy, WindowFunc))
      self.has_failed_ = self.has_failed_ || check_functions_in_node(copy, may_change, nullptr);
    if (IsA(copy, OpExpr)) self.generalize_test(as<OpExpr>(copy)->opno, as<OpExpr>(copy)->args);
    if (auto* test = as<ScalarArrayOpExpr>(copy);
        IsA(copy, ScalarArrayOpExpr) && IsA(llast(test->args), ArrayExpr) &&
        list_length(as<ArrayExpr>(llast(test->args))->elements) <= max_list_items) {
      self.generalize_test(test->opno, test->args);
    }
    return copy;
  }

  // As the planner would have it.
  Node* value_of(Param& parameter) {
    PlannerInfo* root = makeNode(PlannerInfo);
    root->glob = makeNode(PlannerGlobal);
    root->glob->boundParams = given_;
    Node* value = eval_const_expressions(root, as<Node>(&parameter));
    has_failed_ = has_failed_ || !IsA(value, Const);
    return value;
  }

  // A bound on one belongs to the shape, as a LIMIT does: it says how few rows need sorting.
  bool is_ranking(Node* value) const {
    if (!IsA(value, Var) || as<Var>(value)->varlevelsup != 0) return false;
    const RangeTblEntry& entry = *rt_fetch(as<Var>(value)->varno, query_->rtable);
    if (entry.rtekind != RTE_SUBQUERY) return false;
    const TargetEntry* output =
        get_tle_by_resno(entry.subquery->targetList, as<Var>(value)->varattno);
    return output != nullptr && IsA(output->expr, WindowFunc);
  }

  // A list stays one, since a device takes its items.
  static Node* folded(Node* operand) {
    if (IsA(operand, Const)) return operand;
    if (!IsA(operand, ArrayExpr)) return eval_const_expressions(nullptr, operand);
    List* items = as<ArrayExpr>(operand)->elements;
    for (int i = 0; i < list_length(items); ++i)
      lfirst(list_nth_cell(items, i)) = folded(nth<Node>(items, i));
    return operand;
  }

  void generalize_test(Oid test, List* operands) {
    if (list_length(operands) != 2 || has_failed_ || keeps_constants_) return;
    const bool is_first = has_no_column(linitial(operands));
    if (is_first == has_no_column(lsecond(operands)) || !is_plain_test(test) ||
        is_ranking(nth<Node>(operands, is_first ? 1 : 0)))
      return;
    void*& operand = lfirst(list_nth_cell(operands, is_first ? 0 : 1));
    operand = rewrite(folded(as<Node>(operand)), [&](Node* node) {
      return IsA(node, Const) && !as<Const>(node)->constisnull ? parameter_for(as<Const>(node))
                                                               : nullptr;
    });
  }

  Param* parameter_for(Const* constant) {
    has_failed_ = has_failed_ || list_length(constants_) == most_constants;
    if (has_failed_) return nullptr;
    int place = 0;
    while (place < list_length(constants_) && !equal(list_nth(constants_, place), constant))
      ++place;
    if (place == list_length(constants_)) constants_ = lappend(constants_, constant);
    Param* parameter = makeNode(Param);
    parameter->paramkind = PARAM_EXTERN;
    parameter->paramid = place + 1;
    parameter->paramtype = constant->consttype;
    parameter->paramtypmod = constant->consttypmod;
    parameter->paramcollid = constant->constcollid;
    parameter->location = -1;
    return parameter;
  }

  ParamListInfo given_;
  const Query* query_ = nullptr;
  List* constants_ = NIL;
  bool keeps_constants_ = false;
  bool has_failed_ = false;
};

template <typename T>
void bind(T*& expression, const List* constants) {
  if (!any_node(expression, is_external)) return;
  expression = rewrite(expression, [&](Node* node) {
    return is_external(node) ? list_nth(constants, as<Param>(node)->paramid - 1) : nullptr;
  });
}

// It never runs, but EXPLAIN shows it, and true rows are known by its conditions.
void bind_plan(Plan* node, const List* constants) {
  if (node == nullptr) return;
  check_stack_depth();
  bind(node->targetlist, constants);
  bind(node->qual, constants);
  if (IsA(node, HashJoin) || IsA(node, NestLoop)) bind(as<Join>(node)->joinqual, constants);
  if (IsA(node, HashJoin)) bind(as<HashJoin>(node)->hashclauses, constants);
  if (IsA(node, WindowAgg)) bind(as<WindowAgg>(node)->runConditionOrig, constants);
  if (IsA(node, Result)) bind(as<Result>(node)->resconstantqual, constants);
  for_each_child(node, [&](Plan* child) { bind_plan(child, constants); });
}

}  // namespace

bool is_external(const Node* node) {
  return IsA(node, Param) && reinterpret_cast<const Param*>(node)->paramkind == PARAM_EXTERN;
}

bool has_no_column(void* expression) {
  return !any_node(expression, [](Node* node) {
    return !IsA(node, Const) && !is_external(node) && !IsA(node, OpExpr) && !IsA(node, FuncExpr) &&
           !IsA(node, RelabelType) && !IsA(node, ArrayExpr) && !IsA(node, List);
  });
}

// An error in folding a constant is left to the planner, which may not come to it.
Shape shape_of(const Planning& planning) {
  Shape shape;
  const auto work = [&] {
    shape =
        call_postgres([&] { return Generalizer(planning.parameters).generalize(planning.query); });
  };
  return called_by_postgres([&] { return attempt(work); }) ? shape : Shape{};
}

void bind_constants(FragmentPlan& fragment, const List* constants) {
  bind(fragment.parameter_values, constants);
  bind(fragment.call_expressions, constants);
  bind(fragment.finish, constants);
  for (List* test : ListOf<List>(fragment.pruning)) {
    if (IsA(llast(test), List)) bind(llast(test), constants);  // Its conditions.
  }
  bind_plan(fragment.device_plan->planTree, constants);
  for (Plan* subplan : ListOf<Plan>(fragment.device_plan->subplans)) bind_plan(subplan, constants);
}

}  // namespace pg_gpu::postgres

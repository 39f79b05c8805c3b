// Translator: the steps that nodes of all kinds are made of.

#include <algorithm>
#include <set>
#include <utility>

#include "postgres/planner/expressions/digits.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/planner/expressions/whole_rows.h"
#include "postgres/planner/translate/translator.h"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
}

namespace pg_gpu::postgres {
namespace {

bool has_guarded_subquery(void* expression) {
  return contains(expression, [](Node* node) {
    const bool guards = IsA(node, CaseExpr) || IsA(node, CoalesceExpr) ||
                        (IsA(node, BoolExpr) && as<BoolExpr>(node)->boolop != NOT_EXPR) ||
                        (IsA(node, Aggref) && as<Aggref>(node)->aggfilter != nullptr) ||
                        (IsA(node, WindowFunc) && as<WindowFunc>(node)->aggfilter != nullptr);
    return guards && contain_subplans(node);
  });
}

bool is_null_constant(Expr* value) { return IsA(value, Const) && as<Const>(value)->constisnull; }

// Vars for the columns of `source` from `first` on, which hold these expressions.
List* columns_for(const List* expressions, Source source, const std::vector<plan::Type>& types,
                  std::size_t first) {
  List* columns = NIL;
  for (const Expr* each : ListOf<Expr>(expressions)) {
    const std::size_t position = first + list_length(columns);
    push(columns,
         ColumnId::at(source, position).var(types[position], type_of(each), collation_of(each)));
  }
  return columns;
}

// The outputs as columns hold them, for rows that are to share their columns with `like`.
List* outputs_to_hold(const List* outputs, const List* like) {
  List* held = NIL;
  for (Expr* each : ListOf<Expr>(outputs))
    push(held, has_wide_fraction(nth<Expr>(like, list_length(held))) ? packed(each) : each);
  return held;
}

Rows with_columns_of(plan::OperatorId id, Source source, const Rows& like,
                     const std::vector<plan::Type>& types) {
  const List* held = outputs_to_hold(like.outputs, like.outputs);
  List* outputs = NIL;
  for (Expr* column : ListOf<Expr>(columns_for(held, source, types, 0)))
    push(outputs, held_in(column, nth<Expr>(like.outputs, list_length(outputs))));
  return {id, outputs, columns_for(like.context, source, types, list_length(outputs))};
}

// A device holds a char(n) without its blanks, and so a column has only one length. Where the
// branches differ, the backend makes texts that carry their own.
void drop_differing_lengths(FragmentBuilder& builder, std::vector<Rows>& branches) {
  for (int i = 0; i < list_length(branches.front().outputs); ++i) {
    std::set<std::uint32_t> lengths;
    for (const Rows& branch : branches) {
      auto* value = nth<Expr>(branch.outputs, i);
      if (type_of(value) == BPCHAROID && !is_null_constant(value))
        lengths.insert(builder.translate(value).type.padded_length);
    }
    if (lengths.size() < 2) continue;
    for (Rows& branch : branches) {
      branch.outputs = concatenated(branch.outputs, NIL);
      void*& value = lfirst(list_nth_cell(branch.outputs, i));
      value = of_any_length(as<Expr>(value));
    }
  }
}

// Like the first branch, but each output is that of the branch with the most digits.
Rows widest_of(const std::vector<Rows>& branches) {
  Rows widest{0, NIL, branches.front().context};
  for (Expr* output : ListOf<Expr>(branches.front().outputs)) {
    for (const Rows& branch : branches) {
      auto* other = nth<Expr>(branch.outputs, list_length(widest.outputs));
      if (has_wide_square(other) && !has_wide_fraction(output)) output = other;
    }
    push(widest.outputs, output);
  }
  return widest;
}

}  // namespace

bool has_subquery(void* expression) {
  return contains(expression, [](Node* node) { return IsA(node, SubPlan); });
}

List* target_expressions(const Plan& node) {
  return call_postgres([&] { return get_tlist_exprs(node.targetlist, true); });
}

List* Translator::resolved(List* expressions) {
  if (init_plans_.empty()) return expressions;
  return replaced(expressions, [&](Node* node) {
    return IsA(node, Param) ? init_plan_value(*as<Param>(node)) : nullptr;
  });
}

List* Translator::over(List* expressions, const Rows& outer, const Rows& inner) {
  return replaced(resolved(expressions), [&](Node* node) -> Expr* {
    if (!IsA(node, Var)) return nullptr;
    const auto* var = as<Var>(node);
    if (const auto relation = static_cast<Index>(var->varno); scans_.contains(relation)) {
      return nth<Expr>(scanned(relation, list_with({node})), 0);  // From a postponed condition.
    }
    if (var->varattno <= 0) return whole_row(*var, outer);
    return nth<Expr>((var->varno == INNER_VAR ? inner : outer).outputs, var->varattno - 1);
  });
}

Expr* Translator::whole_row(const Var& row, const Rows& subquery) const {
  Expr* made =
      IS_SPECIAL_VARNO(row.varno)
          ? nullptr
          : row_of_subquery(*rt_fetch(row.varno, device_plan_.rtable), row, subquery.outputs);
  return made != nullptr ? made : throw Refusal{whole_row_refusal};
}

List* Translator::prepared(Rows& rows, List* expressions) {
  if (contains(expressions, [&](Node* node) { return is_outer_value(node); })) {
    depend(rows);
    expressions = bound(rows, expressions);
  }
  if (!has_subquery(expressions)) return expressions;
  expressions = with_assigned_rows(rows, expressions);
  const bool is_guarded = has_guarded_subquery(expressions);
  return replaced(expressions, [&](Node* node) -> Expr* {
    if (!IsA(node, SubPlan)) return nullptr;
    const auto& subquery = *as<SubPlan>(node);
    return in_stage(subquery.args != NIL ? Stage::correlation : Stage::subplans, [&] {
      const int earlier_calls = builder_.expressions().users_calls();
      Expr* value = subquery_value(rows, subquery);
      // It has been joined to all rows, and the function may not be made for some of them.
      if (is_guarded && builder_.expressions().users_calls() != earlier_calls)
        throw Refusal{
            "it calls a user's function, and a CASE, an OR or a FILTER keeps rows from it; move "
            "that condition into the subquery"};
      return value;
    });
  });
}

Expr* Translator::prepared(Rows& rows, Node* expression) {
  return nth<Expr>(prepared(rows, list_with({expression})), 0);
}

// Conditions with outer values come after the others, as a join. Any may be a policy's, so none
// passes one with a subquery; and where rows are hidden, only a leakproof one passes any.
void Translator::filter(Rows& rows, List* conditions, const Plan& node, const Expr* for_all_rows) {
  List* plain = NIL;
  List* correlated = NIL;
  const auto apply = [&](bool is_last) {
    const double count =
        is_last && correlated == NIL ? estimate(node, rows) : builder_.rows_of(rows.id);
    plan::Filter step{rows.id, {}};
    for (Expr* each : ListOf<Expr>(plain)) {
      step.conditions.push_back(each == for_all_rows ? builder_.translate_for_all_rows(each)
                                                     : builder_.translate(each));
    }
    rows.id = builder_.add(std::move(step), count);
    if (correlated != NIL && is_last && &node == tested_scan_) {
      find_contexts(rows, correlated);
    } else if (correlated != NIL) {
      depend(rows, correlated);
      builder_.expect_pairs(rows.id, estimate(node, rows));
    }
    plain = correlated = NIL;
    rows.is_sorted = false;
  };
  for (Expr* condition : ListOf<Expr>(conditions)) {
    const bool must_wait = hides_rows_ && correlated != NIL &&
                           call_postgres([&] { return contain_leaked_vars(as<Node>(condition)); });
    if (must_wait || has_subquery(condition)) {
      apply(false);
    } else if (rows.context == NIL &&
               contains(condition, [&](Node* each) { return is_outer_value(each); })) {
      push(correlated, condition);
      continue;
    }
    plain = concatenated(plain, prepared(rows, list_with({condition})));
  }
  if (conditions != NIL) apply(true);
}

void Translator::put_in_order(Rows& rows, std::uint64_t wanted_of_group, int group_keys) {
  if (rows.is_sorted) return;
  plan::Sort step{rows.id,
                  {},
                  wanted_of_group,
                  static_cast<std::uint32_t>(list_length(rows.context) + group_keys)};
  for (plan::Expression& key : builder_.translate_all(rows.context))
    step.keys.push_back({std::move(key)});
  step.keys.insert(step.keys.end(), rows.order.begin(), rows.order.end());
  rows.id = builder_.add(std::move(step));
  rows.is_sorted = true;
  if (rows.unshown_sort != nullptr) show(*std::exchange(rows.unshown_sort, nullptr), rows);
}

Rows Translator::copied(const Rows& rows) {
  List* held = outputs_to_hold(rows.outputs, rows.outputs);
  plan::Project step{rows.id, builder_.translate_all(concatenated(held, rows.context))};
  const Source source = builder_.new_source();
  std::vector<plan::SortKey> order = rows.order;
  for (plan::SortKey& key : order) {
    step.columns.push_back(key.value);
    key.value = ColumnId::at(source, step.columns.size() - 1).column(key.value.type);
  }
  std::vector<plan::Type> types;
  types.reserve(step.columns.size());
  for (const plan::Expression& column : step.columns) types.push_back(column.type);
  Rows copy = with_columns_of(builder_.add(std::move(step), source), source, rows, types);
  copy.order = std::move(order);
  copy.is_sorted = rows.is_sorted;
  copy.has_order_by = rows.has_order_by;
  return copy;
}

// A function of an output that needs no column would be a parameter, and so be computed before any
// row has passed a view that may hide the value.
Rows Translator::with_constants_as_columns(Rows rows) {
  const auto is_constant = [](Expr* value) {
    return is_parameter(value) && !is_null_constant(value);
  };
  List* values = NIL;
  const auto place_of = [&](void* value) {
    int place = 0;
    while (place < list_length(values) && !same_node(list_nth(values, place), value)) ++place;
    if (place == list_length(values)) push(values, value);
    return place;
  };
  const auto with_columns = [&](const auto& column_for) {
    List* outputs = NIL;
    for (Expr* output : ListOf<Expr>(rows.outputs)) {
      const auto of_var = [&](Node* node) { return IsA(node, Var) ? column_for(node) : nullptr; };
      push(outputs, is_constant(output) ? column_for(output) : replaced(output, of_var));
    }
    return outputs;
  };
  bool has_constant = false;
  for (Expr* output : ListOf<Expr>(rows.outputs))
    has_constant = has_constant || is_constant(output);
  if (!has_constant) return rows;

  with_columns([&](void* value) {
    place_of(value);
    return as<Expr>(value);
  });
  Rows copy =
      copied({rows.id, values, rows.context, rows.order, rows.is_sorted, rows.has_order_by});
  copy.outputs =
      with_columns([&](void* value) { return nth<Expr>(copy.outputs, place_of(value)); });
  copy.unshown_sort = rows.unshown_sort;
  return copy;
}

Rows Translator::united(std::vector<Rows> branches) {
  if (std::any_of(branches.begin(), branches.end(),
                  [](const Rows& each) { return each.context != NIL; })) {
    for (Rows& each : branches) depend(each);
  }
  drop_differing_lengths(builder_, branches);
  const Rows widest = widest_of(branches);
  std::vector<plan::Project> projections;
  std::vector<std::optional<plan::Type>> known_types;  // A NULL takes the others' type.
  for (const Rows& each : branches) {
    const List* values = concatenated(each.outputs, each.context);
    const plan::Project& step = projections.emplace_back(
        each.id, builder_.translate_all(
                     concatenated(outputs_to_hold(each.outputs, widest.outputs), each.context)));
    known_types.resize(step.columns.size());
    for (std::size_t i = 0; i < step.columns.size(); ++i) {
      if (is_null_constant(nth<Expr>(values, static_cast<int>(i)))) continue;
      if (known_types[i].value_or(step.columns[i].type) != step.columns[i].type) {
        throw Refusal{lengths_differ};
      }
      known_types[i] = step.columns[i].type;
    }
  }
  std::vector<plan::Type> types;
  for (const plan::Expression& column : projections.front().columns) {
    types.push_back(known_types[types.size()].value_or(column.type));
  }
  plan::Append step;
  for (plan::Project& projection : projections) {
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (projection.columns[i].type != types[i]) projection.columns[i] = plan::null(types[i]);
    }
    step.children.push_back(builder_.add(std::move(projection), builder_.new_source()));
  }
  const Source source = builder_.new_source();
  return with_columns_of(builder_.add(std::move(step), source), source, widest, types);
}

plan::Expression Translator::numbered(Rows& rows, plan::WindowFunction function,
                                      Expressions partition, Expressions peers) {
  put_in_order(rows);
  for (plan::Expression& key : builder_.translate_all(rows.context))
    partition.push_back(std::move(key));
  plan::Window step{rows.id,
                    std::move(partition),
                    std::move(peers),
                    {},
                    {{function, {plan::Kind::int64}, {}, {}}}};
  const Source source = builder_.new_source();
  rows.id = builder_.add(std::move(step), source);
  return ColumnId::at(source, 0).column({plan::Kind::int64});
}

double Translator::estimate(const Plan& node, const Rows& rows) const {
  return node.plan_rows * (rows.context == NIL ? 1 : builder_.rows_of(correlation_->domain.id));
}

void Translator::show(const Plan& node, const Rows& rows) {
  result_.shown.push_back({node.plan_node_id, rows.id});
}

}  // namespace pg_gpu::postgres

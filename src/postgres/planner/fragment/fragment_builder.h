#pragma once

#include <map>
#include <vector>

#include "plan/fragment.h"
#include "postgres/planner/expressions/expressions.h"
#include "postgres/planner/fragment/refusal.h"

namespace pg_gpu::postgres {

// Collects operators whose columns are ColumnIds, and puts an Evaluate beneath each for every call
// of the backend in it. Throws Refusal and PostgresError.
class FragmentBuilder {
 public:
  using Id = plan::OperatorId;
  using Expressions = std::vector<plan::Expression>;

  ExpressionTranslator& expressions() { return expressions_; }
  plan::Expression translate(Expr* expression);
  plan::Expression translate_for_all_rows(Expr* expression);
  Expressions translate_all(const List* expressions);
  plan::Expression integer(std::int32_t value);

  // For an operator that brings forth columns, which can so be named before it is added.
  Source new_source() { return ++last_source_; }

  Id add(plan::Scan scan, double rows, Source source);
  Id add(plan::Filter filter, double rows);
  Id add(plan::Project project, Source source);
  // Finds the keys among the conditions.
  Id add(plan::Join join, double rows);
  Id add(plan::Aggregate aggregate, double rows, Source source);
  Id add(plan::Sort sort);
  Id add(plan::Limit limit, double rows);
  Id add(plan::Append append, Source source);
  Id add(plan::Window window, Source source);
  Id add(plan::Expand expand, double rows, Source source);
  Id add(plan::Recursion recursion, double rows, Source source);
  Id add(plan::WorkTable table, double rows, Source source);
  void add(plan::ComputedParameter computed) { fragment_.computed.push_back(computed); }

  // These put operators on `rows` that keep its order and its columns.

  // Replaces the expression's calls of the backend by columns.
  void hoist(Id& rows, plan::Expression& expression) { hoist(rows, expression, {}); }
  // The rows of each partition must lie together.
  plan::Expression add_row_numbers(Id& rows, Expressions partition);
  // Gives each row its group's aggregates, which become the first columns of `source`.
  void broadcast(Id& rows, Expressions keys, std::vector<plan::AggregateCall> calls, Source source);

  // As `hoist`, for a distance of plain arguments. It keeps neither the rows nor their order, but
  // only some `candidates`. Returns the column with the value.
  ColumnId hoist_for_neighbours(Id& rows, plan::Expression& distance,
                                const plan::Neighbours& neighbours, double candidates);

  double rows_of(Id id) const { return fragment_.operators[id].estimated_rows; }
  // A join with a subquery's outer values is priced as if each row met just one of them. This is
  // how many pairs the planner expects.
  void expect_pairs(Id join, double pairs) { pairs_[join] = pairs; }
  double pairs_of(Id join) const { return pairs_.contains(join) ? pairs_.at(join) : rows_of(join); }
  bool is_rank(const plan::Expression& value) const {
    return is_backend_call(value) && form_of(value).kind == BackendCall::Kind::rank;
  }
  bool yields(Id id, Source source) const;
  // Whether the expression uses columns, and only the operator's.
  bool is_over(Id id, const plan::Expression& expression) const;

  plan::Fragment& fragment() { return fragment_; }
  const std::vector<Source>& sources() const { return sources_; }  // Of each operator, or 0.

 private:
  // An expression is computed only where the condition is true, or only where it is not.
  struct Guard {
    plan::Expression condition;
    bool must_hold;
  };

  struct Evaluated {
    plan::Expression call;
    Source source;
  };

  template <typename Step>
  Id push(Step step, double rows, Source source);
  template <typename Step>
  void hoist_all(Step& step);
  void hoist(Id& rows, plan::Expression& expression, std::vector<Guard> guards);
  void hoist(Id& rows, plan::AggregateCall& call);
  bool hoist_to_sides(plan::Join& join, plan::Expression& condition);
  const BackendCall& form_of(const plan::Expression& call) const {
    return expressions_.requirements().backend_calls.at(call.index);
  }
  Source evaluate(Id& rows, const plan::Expression& call);
  bool take_as_key(plan::Join& join, const plan::Expression& condition) const;

  // late_conditions.cpp
  Id add_by_pairs(plan::Join join, Expressions late_conditions, double rows);
  Id add_pairs(plan::Join join, Expressions late_conditions, double rows);
  Id add_pairs_in_rounds(plan::Join join, const Expressions& late_conditions,
                         plan::Expression& left_number);

  ExpressionTranslator expressions_;
  plan::Fragment fragment_;
  std::vector<Source> sources_;
  std::vector<std::vector<Source>> yielded_;  // By each operator.
  std::vector<Evaluated> evaluated_;
  std::map<Id, double> pairs_;
  Source last_source_ = 0;
};

bool calls_backend(const plan::Expression& expression);

}  // namespace pg_gpu::postgres

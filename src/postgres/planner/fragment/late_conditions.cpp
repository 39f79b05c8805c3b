// FragmentBuilder, for an outer, semi or anti join with conditions that need the backend. That
// cannot be asked in the middle of a probe. So the left rows are numbered, an inner join finds the
// pairs that match, and these are joined back by their numbers.

#include <array>

#include "postgres/planner/fragment/fragment_builder.h"

namespace pg_gpu::postgres {
namespace {

using plan::Expression;
using plan::Function;
using plan::JoinKind;
using Id = FragmentBuilder::Id;

constexpr plan::Type int64_type{plan::Kind::int64};

// Rounds take a sort and several joins, which so few right rows would not repay.
constexpr double few_right_rows = 500;

}  // namespace

Expression FragmentBuilder::add_row_numbers(Id& rows, Expressions partition) {
  const Source source = new_source();
  const plan::WindowCall number{plan::WindowFunction::row_number, int64_type, {}, {}};
  rows = add(plan::Window{rows, std::move(partition), {}, {}, {number}}, source);
  return ColumnId::at(source, 0).column(int64_type);
}

Id FragmentBuilder::add_pairs(plan::Join join, Expressions late_conditions, double rows) {
  join.kind = JoinKind::inner;
  return add(plan::Filter{add(std::move(join), rows), std::move(late_conditions)}, rows);
}

// Where one match will do, PostgreSQL stops at the first. So each left row first tries only a few
// of its key's rows, and goes on to more only if none has matched. `left_number` becomes the pairs'
// column for it.
Id FragmentBuilder::add_pairs_in_rounds(plan::Join join, const Expressions& late_conditions,
                                        Expression& left_number) {
  constexpr std::array<std::int32_t, 4> ends{4, 64, 2048, INT32_MAX};
  plan::Sort by_key{0, {}};
  Expressions keys;
  for (plan::JoinKey& key : join.keys) {
    hoist(join.right, key.right);
    keys.push_back(key.right);
    by_key.keys.push_back({key.right});
  }
  by_key.child = join.right;
  Id right = add(std::move(by_key));
  const Expression place = add_row_numbers(right, std::move(keys));
  const Expression right_number = add_row_numbers(right, {});

  plan::Append all;
  double pairs = std::max(rows_of(join.left), rows_of(right));
  for (std::size_t round = 0; round < ends.size(); ++round, pairs /= 4) {
    plan::Filter tried{right, {}};
    if (round != 0)
      tried.conditions.push_back(
          plan::predicate(Function::greater, {place, integer(ends[round - 1])}));
    if (round + 1 != ends.size())
      tried.conditions.push_back(
          plan::predicate(Function::less_equal, {place, integer(ends[round])}));
    join.right = add(std::move(tried), rows_of(right));
    const Source source = new_source();
    const Id met =
        add(plan::Project{add_pairs(join, late_conditions, pairs), {left_number, right_number}},
            source);
    all.children.push_back(met);
    if (round + 1 == ends.size()) break;
    const plan::JoinKey is_met{left_number, ColumnId::at(source, 0).column(int64_type)};
    join.left =
        add(plan::Join{join.left, met, {is_met}, {}, JoinKind::anti}, rows_of(join.left) / 4);
  }
  const Source source = new_source();
  const Id numbers = add(std::move(all), source);
  left_number = ColumnId::at(source, 0).column(int64_type);
  return add(
      plan::Join{numbers, right, {{ColumnId::at(source, 1).column(int64_type), right_number}}, {}},
      rows_of(numbers));
}

Id FragmentBuilder::add_by_pairs(plan::Join join, Expressions late_conditions, double rows) {
  const Expression number = add_row_numbers(join.left, {});
  plan::Join back{join.left, 0, {{number, number}}, {}, join.kind};
  if (join.kind != JoinKind::left && rows_of(join.right) > few_right_rows) {
    back.right = add_pairs_in_rounds(std::move(join), late_conditions, back.keys[0].right);
  } else {
    const double pairs = std::max(rows_of(join.left), rows_of(join.right));
    back.right = add_pairs(std::move(join), std::move(late_conditions), pairs);
  }
  return add(std::move(back), rows);
}

}  // namespace pg_gpu::postgres

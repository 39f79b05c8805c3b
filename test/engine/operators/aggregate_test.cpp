#include <gtest/gtest.h>

#include <map>

#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using plan::AggregateFunction;
using plan::column;
using plan::Decimal;
using plan::Value;

// Groups by all of `keys`, with an estimate that is far too low, and compares with a plain map.
void expect_groups(std::int64_t rows, std::vector<MadeColumn> keys) {
  struct Totals {
    std::int64_t rows = 0;
    Int128 sum = 0;
    std::int64_t least = INT64_MAX;
    double halves = 0;
  };
  const auto amount = [](std::int64_t row) {
    return (scatter(row, INT64_MAX) - INT64_MAX / 2) * 2;
  };
  const auto half = [](std::int64_t row) { return static_cast<double>(row % 9) / 2; };
  std::map<std::string, Totals> groups;
  for (std::int64_t row = 0; row < rows; ++row) {
    std::vector<Value> key;
    for (const MadeColumn& each : keys) key.push_back(each.value(row));
    Totals& totals = groups[line_of(key)];
    totals = {totals.rows + 1, totals.sum + amount(row), std::min(totals.least, amount(row)),
              totals.halves + half(row)};
  }
  Lines expected;
  for (const auto& [key, totals] : groups) {
    expected.push_back(key + '|' +
                       line_of({totals.rows, Decimal{totals.sum, 0}, totals.least, totals.halves}));
  }

  Query query;
  plan::Aggregate step{query.scan(), {}, {}};
  for (const MadeColumn& key : keys) step.keys.push_back(column(step.keys.size(), key.type));
  step.calls = {count_rows(),
                aggregate(AggregateFunction::sum, numeric, column(keys.size(), int64)),
                aggregate(AggregateFunction::min, int64, column(keys.size(), int64)),
                aggregate(AggregateFunction::sum, float64, column(keys.size() + 1, float64))};
  query.add(step, 10);
  keys.insert(keys.end(), {{int64, amount}, {float64, half}});
  EXPECT_EQ(sorted(shared_engine().run(query, {{rows, keys}})), sorted(expected));
}

MadeColumn integers(std::int64_t values, std::int64_t stride, std::uint64_t seed = 1) {
  return {int64, [=](std::int64_t row) -> Value {
            if (row % 97 == 0) return plan::Null{};
            return (scatter(row, values, seed) - values / 2) * stride;
          }};
}

TEST(Aggregate, GroupsWhoseOnlyTotalIsZeroAreStillThere) {
  const std::vector<Value> amounts{0L, 0L, 7L, -7L, 1L, 2L, plan::Null{}, plan::Null{}};
  for (const std::int64_t rows : {6, 8}) {
    const MadeTable table{rows,
                          {{int64, [](std::int64_t row) { return row / 2 * 3; }},
                           {int32, [&](std::int64_t row) { return amounts[row]; }}}};
    Query query;
    query.add(plan::Aggregate{query.scan(),
                              {column(0, int64)},
                              {aggregate(AggregateFunction::sum, int64, column(1, int32))}});
    Lines expected{"0|0", "3|0", "6|3", "9|NULL"};
    expected.resize(rows / 2);
    EXPECT_EQ(sorted(shared_engine().run(query, {table})), expected);
  }
}

TEST(Aggregate, FewDenseGroups) { expect_groups(50'000, {integers(5, 1)}); }
TEST(Aggregate, MoreDenseGroupsThanALocalTableHolds) {
  expect_groups(50'000, {integers(4'000, 1)});
}
TEST(Aggregate, FewSparseGroups) { expect_groups(50'000, {integers(5, 1'000'000'007)}); }
TEST(Aggregate, TableGrows) { expect_groups(120'000, {integers(100'000, 1'000'000'007)}); }

TEST(Aggregate, KeysOfSeveralWords) {
  expect_groups(60'000, {integers(10, INT64_MAX / 5, 1), integers(40, INT64_MAX / 20, 2),
                         integers(30, 1, 3)});
}

TEST(Aggregate, PlainTextKeys) {
  expect_groups(200'000,
                {{text, [](std::int64_t row) { return "t" + std::to_string(row % 150'000); }}});
}

TEST(Aggregate, NoRowsGiveOneRowOfNulls) {
  Query query;
  const auto none = query.add(plan::Filter{
      query.scan(), {compare(column(0, int64), plan::Function::greater, query.integer(99))}});
  query.add(
      plan::Aggregate{none,
                      {},
                      {count_rows(), aggregate(AggregateFunction::sum, numeric, column(0, int64)),
                       aggregate(AggregateFunction::max, int64, column(0, int64))}});
  EXPECT_EQ(shared_engine().run(query, {{1'000, {integers(9, 1)}}}), Lines{"0|NULL|NULL"});
}

TEST(Aggregate, NumericsKeepTheirOwnScales) {
  const std::vector<Decimal> values{{15, 1}, {-2, 0}, {3250, 3}, {700, 2}};
  const MadeTable table{4,
                        {{int32, [](std::int64_t row) { return row / 2; }},
                         {numeric, [&](std::int64_t row) { return values[row]; }}}};
  Query query;
  const plan::Expression value = column(1, numeric);
  query.add(plan::Aggregate{query.scan(),
                            {column(0, int32)},
                            {aggregate(AggregateFunction::sum, numeric, value),
                             aggregate(AggregateFunction::min, numeric, value),
                             aggregate(AggregateFunction::max, numeric, value)}});
  EXPECT_EQ(sorted(shared_engine().run(query, {table})),
            (Lines{"0|-0.5|-2|1.5", "1|10.250|3.250|7.00"}));
}

TEST(Aggregate, ExtremesOfTextFollowTheCollation) {
  const MadeTable table{140'000,
                        {{text, [](std::int64_t row) { return std::to_string(row + 5); }},
                         {text, [](std::int64_t row) { return std::to_string(row % 100 + 5); }}}};
  Query query;
  plan::Aggregate step{query.scan(), {}, {}};
  for (const plan::Collation collation : {plan::bytewise, plan::Collation{1}}) {
    for (const std::uint32_t index : {0, 1}) {
      for (const auto function : {AggregateFunction::min, AggregateFunction::max}) {
        step.calls.push_back({function, text, column(index, text), std::nullopt, collation});
      }
    }
  }
  query.add(step);
  EXPECT_EQ(shared_engine().run(query, {table}), Lines{"10|99999|10|99|5|140004|5|104"});
}

}  // namespace
}  // namespace pg_gpu::support

#include <gtest/gtest.h>

#include <map>

#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using plan::column;
using plan::Function;
using plan::Value;
using Key = std::function<Value(std::int64_t)>;

MadeTable keyed(std::int64_t rows, plan::Type type, Key key) {
  return {rows, {{type, std::move(key)}, {int64, [](std::int64_t row) { return row; }}}};
}

// Joins on the first column, and compares the pairs of row numbers with a plain multimap's.
void expect_join(const MadeTable& left, const MadeTable& right) {
  std::multimap<std::string, std::int64_t> rows_by_key;
  for (std::int64_t row = 0; row < right.rows; ++row) {
    rows_by_key.emplace(line_of({right.columns[0].value(row)}), row);
  }
  rows_by_key.erase("NULL");
  Lines expected;
  for (std::int64_t row = 0; row < left.rows; ++row) {
    const auto [first, end] = rows_by_key.equal_range(line_of({left.columns[0].value(row)}));
    for (auto match = first; match != end; ++match)
      expected.push_back(line_of({row, match->second}));
  }
  ASSERT_FALSE(expected.empty());

  Query query;
  const plan::JoinKey key{column(0, left.columns[0].type), column(0, right.columns[0].type)};
  const auto join = query.add(plan::Join{query.scan(0), query.scan(1), {key}, {}});
  query.add(plan::Project{join, {column(1, int64), column(3, int64)}});
  EXPECT_EQ(sorted(shared_engine().run(query, {left, right})), sorted(expected));
}

Key scattered(std::int64_t values, std::int64_t stride, std::uint64_t seed) {
  return [=](std::int64_t row) -> Value {
    if (row % 50 == 7) return plan::Null{};
    return (scatter(row, values, seed) - values / 2) * stride;
  };
}

TEST(Join, DenseUniqueKeys) {
  expect_join(keyed(40'000, int64, scattered(30'000, 1, 1)),
              keyed(3'000, int64, [](std::int64_t row) { return row * 3 - 100; }));
}

TEST(Join, DenseKeysManyToManyWithNulls) {
  expect_join(keyed(2'000, int64, scattered(900, 1, 1)),
              keyed(25'000, int64, scattered(1'200, 1, 2)));
}

TEST(Join, SparseUniqueKeys) {
  expect_join(keyed(30'000, int64, scattered(9'000, 1'000'003, 1)),
              keyed(3'000, int64, [](std::int64_t row) { return row * 1'000'003; }));
}

TEST(Join, LargeTablesThatAreProbedOften) {
  for (const std::int64_t stride : {3, 1'000'003}) {
    expect_join(keyed(150'000, int64, scattered(70'000, stride, 1)),
                keyed(34'000, int64, [=](std::int64_t row) { return row * 2 * stride; }));
  }
}

TEST(Join, ASideWithOneVeryCommonKeyProbesThoughItIsTheSmaller) {
  const auto mostly_five = [](std::int64_t row) { return row % 10 == 1 ? row : 5; };
  const MadeTable skewed = keyed(20'000, int64, mostly_five);
  const MadeTable keys = keyed(21'000, int64, [](std::int64_t row) { return row; });
  protocol::EngineSettings settings = test_settings();
  settings.host_threads = 2;
  LocalEngine engine(settings);
  for (const auto kind : {plan::JoinKind::inner, plan::JoinKind::left}) {
    Query query;
    const auto pairs = query.add(
        plan::Join{query.scan(0), query.scan(1), {{column(0, int64), column(0, int64)}}, {}, kind});
    query.add(plan::Aggregate{pairs, {}, {count_rows()}});
    query.request.trace = true;
    const auto result = engine.execute(query, {engine.cache(keys), engine.cache(skewed)});
    const std::int64_t unmatched = kind == plan::JoinKind::left ? 21'000 - 2'001 : 0;
    EXPECT_EQ(lines_of(result.rows), Lines{line_of({20'000 + unmatched})});
    EXPECT_NE(result.trace.find("probe 21000"), std::string::npos) << result.trace;
  }
}

TEST(Join, KeysThatFillSixtyFourBits) {
  const std::int64_t stride = INT64_MAX / 500;
  expect_join(keyed(9'000, int64, scattered(1'000, stride, 1)),
              keyed(2'000, int64, scattered(1'000, stride, 2)));
}

TEST(Join, OneKeyHasMostRows) {
  const Key skewed = [](std::int64_t row) { return row % 10 == 0 ? row << 30 : 0; };
  expect_join(keyed(20'000, int64, [](std::int64_t row) { return row << 30; }),
              keyed(15'000, int64, skewed));
}

TEST(Join, CodedTextsMeetPlainOnes) {
  const MadeTable few =
      keyed(500, text, [](std::int64_t row) { return "k" + std::to_string(row * 401); });
  expect_join(keyed(140'000, text, [](std::int64_t row) { return "k" + std::to_string(row); }),
              few);
}

TEST(Join, SeveralKeysAndACondition) {
  const MadeTable left{
      5'000,
      {{int32, [](std::int64_t row) { return row % 70; }},
       {numeric, [](std::int64_t row) { return plan::Decimal{row % 30 * 25, 2}; }}}};
  const MadeTable right{
      400,
      {{int64, [](std::int64_t row) { return row % 50; }},
       {numeric, [](std::int64_t row) { return plan::Decimal{row / 50 * 5, 1}; }}}};
  std::int64_t expected = 0;
  for (std::int64_t row = 0; row < left.rows; ++row) {
    if (row % 70 < 50 && row % 30 % 2 == 0 && row % 30 < 16 && row % 70 * 4 > row % 30) ++expected;
  }
  Query query;
  const auto join = query.add(
      plan::Join{query.scan(0),
                 query.scan(1),
                 {{column(0, int32), column(0, int64)}, {column(1, numeric), column(1, numeric)}},
                 {compare(column(0, int32), Function::greater, column(3, numeric))}});
  query.add(plan::Aggregate{join, {}, {count_rows()}});
  EXPECT_EQ(shared_engine().run(query, {left, right}), Lines{line_of({expected})});
}

// The number of rows that a join of this kind yields, and the sum of their left rows' numbers.
Lines expected_totals(plan::JoinKind kind, const MadeTable& left, const MadeTable& right,
                      bool with_condition) {
  std::int64_t rows = 0;
  std::int64_t sum = 0;
  for (std::int64_t row = 0; row < left.rows; ++row) {
    const Value key = left.columns[0].value(row);
    std::int64_t matches = 0;
    for (std::int64_t other = with_condition ? row + 1 : 0; other < right.rows; ++other) {
      matches += key != Value() && key == right.columns[0].value(other) ? 1 : 0;
    }
    std::int64_t copies = std::max<std::int64_t>(matches, 1);
    if (kind != plan::JoinKind::left)
      copies = (matches == 0) == (kind == plan::JoinKind::anti) ? 1 : 0;
    rows += copies;
    sum += copies * row;
  }
  return {line_of({rows, sum})};
}

TEST(Join, LeftSemiAndAntiWithEitherSideSmaller) {
  using enum plan::JoinKind;
  const MadeTable small = keyed(300, int64, scattered(400, 1, 1));
  const MadeTable large = keyed(1'500, int64, scattered(900, 1, 2));
  for (const plan::JoinKind kind : {left, semi, anti}) {
    for (const bool with_condition : {false, true}) {
      for (const auto& [first, second] : {std::pair{small, large}, {large, small}}) {
        Query query;
        plan::Join join{
            query.scan(0), query.scan(1), {{column(0, int64), column(0, int64)}}, {}, kind};
        if (with_condition)
          join.conditions = {compare(column(1, int64), Function::less, column(3, int64))};
        query.add(plan::Aggregate{
            query.add(join),
            {},
            {count_rows(), aggregate(plan::AggregateFunction::sum, int64, column(1, int64))}});
        EXPECT_EQ(shared_engine().run(query, {first, second}),
                  expected_totals(kind, first, second, with_condition));
      }
    }
  }
}

TEST(Join, LeftWithAFarSmallerLeftSide) {
  const MadeTable few = keyed(40, int64, scattered(400, 1, 1));
  const MadeTable many = keyed(3'000, int64, scattered(200, 1, 2));
  Query query;
  const plan::Join join{query.scan(0),
                        query.scan(1),
                        {{column(0, int64), column(0, int64)}},
                        {compare(column(1, int64), Function::less, column(3, int64))},
                        plan::JoinKind::left};
  query.add(plan::Aggregate{
      query.add(join),
      {},
      {count_rows(), aggregate(plan::AggregateFunction::sum, int64, column(1, int64))}});
  EXPECT_EQ(shared_engine().run(query, {few, many}),
            expected_totals(plan::JoinKind::left, few, many, true));
}

// Long enough for a GPU to pause and resume its kernel many times.
TEST(Join, ALongRunMissesNoPair) {
  const bool on_gpu = shared_engine().engine().device().kind() == "cuda";
  const std::int64_t rows = on_gpu ? 8'000'000 : 8'000;
  constexpr std::int64_t copies = 1'000;
  const MadeTable left{rows, {{int64, [](std::int64_t row) { return row % 2; }}}};
  const MadeTable right{2 * copies, left.columns};
  Query query;
  const auto join = query.add(
      plan::Join{query.scan(0), query.scan(1), {{column(0, int64), column(0, int64)}}, {}});
  query.add(plan::Aggregate{join, {}, {count_rows()}});
  EXPECT_EQ(shared_engine().run(query, {left, right}), Lines{line_of({rows * copies})});
}

TEST(Join, CountsTheRowsOfEveryOperator) {
  LocalEngine& engine = shared_engine();
  const auto multiples = [&](std::int64_t rows, std::int64_t step) {
    return engine.cache(keyed(rows, int64, [=](std::int64_t row) { return row * step; }));
  };
  Query query;
  query.request.count_rows = true;
  const plan::JoinKey key{column(0, int64), column(0, int64)};
  const auto below =
      query.add(plan::Filter{query.scan(0),
                             {compare(column(0, int64), Function::less, query.integer(3'000))}},
                1e6);
  const auto thirds = query.add(plan::Join{below, query.scan(1), {key}, {}}, 1e6);
  const auto both = query.add(plan::Join{thirds, query.scan(2), {key}, {}});
  query.add(plan::Aggregate{both, {}, {count_rows()}});
  const protocol::Result result =
      engine.execute(query, {multiples(30'000, 1), multiples(2'000, 3), multiples(1'000, 5)});
  EXPECT_EQ(result.operator_rows,
            (std::vector<std::uint64_t>{30'000, 3'000, 2'000, 1'000, 1'000, 200, 1}));
}

TEST(Join, ResultOutgrowsItsFirstBuffer) {
  protocol::EngineSettings settings = test_settings();
  settings.memory_limit = 4 << 20;
  LocalEngine engine(settings);
  const MadeTable table = keyed(400, int64, [](std::int64_t /*row*/) { return 1; });
  Query query;
  query.add(plan::Join{query.scan(0), query.scan(0), {}, {}});
  const Lines lines = sorted(engine.run(query, {table}));
  EXPECT_EQ(lines.size(), 160'000);
  EXPECT_EQ(std::adjacent_find(lines.begin(), lines.end()), lines.end());
}

}  // namespace
}  // namespace pg_gpu::support

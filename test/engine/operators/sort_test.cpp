#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using plan::column;
using plan::Value;
using Before = std::function<bool(std::int64_t, std::int64_t)>;

// Sorts by `key` and then by row number, and compares some of the rows with std::stable_sort's.
void expect_order(std::int64_t rows, const MadeColumn& key, plan::SortKey order,
                  const Before& before, std::int64_t offset, std::int64_t count) {
  std::vector<std::int64_t> numbers(rows);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::stable_sort(numbers.begin(), numbers.end(), before);
  Lines expected;
  for (std::int64_t i = offset; i < std::min(offset + count, rows); ++i) {
    expected.push_back(line_of({key.value(numbers[i]), numbers[i]}));
  }
  Query query;
  order.value = column(0, key.type);
  query.limit(query.add(plan::Sort{query.scan(), {order, {column(1, int64)}}}), offset, count);
  EXPECT_EQ(
      shared_engine().run(query, {{rows, {key, {int64, [](std::int64_t row) { return row; }}}}}),
      expected);
}

std::int64_t wide_key(std::int64_t row) {
  return (scatter(row, 5'000) - 2'500) * (INT64_MAX / 2'500);
}

TEST(Sort, WholeTableDescendingWithNullsFirst) {
  const auto is_null = [](std::int64_t row) { return row % 31 == 0; };
  const MadeColumn key{int64,
                       [&](std::int64_t row) { return is_null(row) ? Value() : wide_key(row); }};
  const Before before = [&](std::int64_t left, std::int64_t right) {
    return !is_null(right) && (is_null(left) || wide_key(left) > wide_key(right));
  };
  expect_order(30'000, key, {{}, true, true}, before, 0, 30'000);
}

TEST(Sort, TopRowsAfterAnOffset) {
  const Before before = [](std::int64_t left, std::int64_t right) {
    return wide_key(left) < wide_key(right);
  };
  expect_order(60'000, {int64, wide_key}, {}, before, 25, 40);
}

TEST(Sort, TopRowsAmongTies) {
  const auto key = [](std::int64_t row) { return row % 2 == 0 ? INT64_MAX : INT64_MIN; };
  const Before before = [&](std::int64_t left, std::int64_t right) {
    return key(left) < key(right);
  };
  expect_order(40'000, {int64, key}, {}, before, 0, 10);
}

std::string word(std::int64_t row) {
  return "a common start " + std::to_string(scatter(row, 9'000'000));
}

TEST(Sort, PlainTextsByBytes) {
  const Before before = [](std::int64_t left, std::int64_t right) {
    return word(left) < word(right);
  };
  expect_order(140'000, {text, word}, {}, before, 70'000, 500);
}

TEST(Sort, TextsByCollation) {
  const Before before = [](std::int64_t left, std::int64_t right) {
    return scatter(left, 9'000'000) < scatter(right, 9'000'000);
  };
  for (const std::int64_t rows : {3'000, 140'000}) {
    expect_order(rows, {text, word}, {{}, false, false, 1}, before, 0, 2'000);
  }
}

TEST(Limit, StopsAJoinThatWouldNotEnd) {
  Query query;
  plan::OperatorId rows = query.scan();
  for (int i = 0; i < 3; ++i) rows = query.add(plan::Join{rows, query.scan(), {}, {}}, 1e12);
  query.limit(rows, 2, 3);
  const MadeTable ones{20'000, {{int64, [](std::int64_t /*row*/) { return 1; }}}};
  EXPECT_EQ(shared_engine().run(query, {ones}), Lines(3, "1|1|1|1"));
}

}  // namespace
}  // namespace pg_gpu::support

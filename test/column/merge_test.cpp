#include "column/merge.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

#include "support/tables.h"

namespace pg_gpu::support {
namespace {

using column::Merge;
using plan::Decimal;
using plan::Interval;
using plan::Kind;
using plan::Value;

// Values in their order, of which those in one group tie.
using Ladder = std::vector<std::vector<Value>>;

struct Drawn {
  std::size_t rung;  // Past the ladder for NULL.
  std::int64_t second_key;
  std::int64_t number;
  Value value;
};

// Blocks are short, so that their scales, ranges and dictionaries differ.
std::deque<column::Batch> in_blocks(const std::vector<Drawn>& run, Kind kind,
                                    std::mt19937& random) {
  const MadeTable table{std::ssize(run),
                        {{{kind}, [&](std::int64_t row) { return run[row].value; }},
                         {{Kind::int64}, [&](std::int64_t row) { return run[row].second_key; }},
                         {{Kind::int64}, [&](std::int64_t row) { return run[row].number; }}}};
  std::deque<column::Batch> blocks;
  for (std::int64_t first = 0, count = 0; first < table.rows; first += count) {
    count = std::min(table.rows - first, 1 + static_cast<std::int64_t>(random() % 3));
    blocks.push_back(table.batch(first, count));
  }
  return blocks;
}

void expect_merged(Kind kind, const Ladder& ladder, const Merge::Key& key, std::size_t run_count) {
  const auto place = [&](const Drawn& row) {
    const auto rung = static_cast<std::int64_t>(row.rung);
    if (row.rung == ladder.size())
      return std::pair(key.nulls_first ? INT64_MIN : INT64_MAX, row.second_key);
    return std::pair(key.descending ? -rung : rung, row.second_key);
  };
  std::mt19937 random(run_count);
  std::vector<Drawn> all;
  std::vector<std::deque<column::Batch>> runs;
  while (runs.size() < run_count) {
    std::vector<Drawn> run(random() % 30);
    for (std::int64_t number = std::ssize(all); Drawn & row : run) {
      row = {random() % (ladder.size() + 1), static_cast<std::int64_t>(random() % 3), number++, {}};
      if (row.rung < ladder.size())
        row.value = ladder[row.rung][random() % ladder[row.rung].size()];
    }
    std::ranges::sort(run, {}, place);
    all.insert(all.end(), run.begin(), run.end());
    runs.push_back(in_blocks(run, kind, random));
  }
  std::ranges::stable_sort(all, {}, place);

  Merge merge(run_count, {key, {1}},
              [runs](std::size_t run) mutable -> std::optional<column::Batch> {
                if (runs[run].empty()) return std::nullopt;
                column::Batch block = std::move(runs[run].front());
                runs[run].pop_front();
                return block;
              });
  Merge selecting = merge;
  std::vector<std::int64_t> selected;
  for (column::Selection some; (some = selecting.select(random() % 5000 + 1)).size() != 0;) {
    const auto batch = some.as_batch();
    for (std::size_t row = 0; row < batch->rows; ++row)
      selected.push_back(batch->columns[2].integer(row).value());
  }
  EXPECT_TRUE(std::ranges::equal(selected, all, {}, {}, &Drawn::number));

  column::Stretch next;
  for (const Drawn& expected : all) {
    if (next.rows == 0) next = merge.next(3);
    ASSERT_NE(next.rows--, 0);
    ASSERT_EQ(next.batch->columns[2].integer(next.first++), expected.number);
  }
  EXPECT_EQ(next.rows + merge.next(3).rows + merge.next(3).rows, 0);
}

void expect_merged(Kind kind, const Ladder& ladder, const Merge::Collate& collate = nullptr) {
  for (const std::size_t runs : {0, 1, 2, 3, 8, 37}) {
    for (const bool descending : {false, true}) {
      for (const bool nulls_first : {false, true}) {
        expect_merged(kind, ladder, {0, descending, nulls_first, collate}, runs);
      }
    }
  }
}

TEST(Merge, IntegersAtTheirExtremesDoNotTieWithNull) {
  expect_merged(Kind::int64, {{INT64_MIN}, {-1}, {0}, {1}, {INT64_MAX}});
}

TEST(Merge, FloatsHaveOneZeroAndNanIsLast) {
  expect_merged(Kind::float64,
                {{-HUGE_VAL}, {-1.5}, {-0.0, 0.0}, {1e-310}, {HUGE_VAL}, {std::nan("")}});
}

TEST(Merge, NumericsOfDifferentScales) {
  expect_merged(Kind::numeric, {{Decimal{-plan::infinite_digits, 0}},
                                {Decimal{-101, 2}},
                                {Decimal{-1, 0}, Decimal{-1000, 3}},
                                {Decimal{-1, 18}},
                                {Decimal{0, 0}, Decimal{0, 9}},
                                {Decimal{15, 1}, Decimal{150, 2}},
                                {Decimal{1501, 3}},
                                {Decimal{plan::power_of_ten(18), 0}},
                                {Decimal{plan::infinite_digits, 0}},
                                {Decimal{plan::nan_digits, 0}}});
}

TEST(Merge, IntervalsBeyondSixtyFourBits) {
  expect_merged(Kind::interval, {{Interval{-Interval::max_months, 0, 0}},
                                 {Interval{-Interval::max_months, 0, 1}},
                                 {Interval{1, 0, 0}, Interval{0, 30, 0}},
                                 {Interval{Interval::max_months, 0, 0}},
                                 {Interval{Interval::max_months, 1, 0}}});
}

TEST(Merge, TextsByTheirUnsignedBytes) {
  const std::string common(300, 'a');
  expect_merged(Kind::text, {{""},
                             {std::string(1, 0)},
                             {"a"},
                             {common},
                             {common + "b"},
                             {"é"},
                             {std::string(9, '\xff')}});
}

TEST(Merge, TextsUnderACollation) {
  expect_merged(Kind::text, {{"z"}, {"yy"}, {"aaa"}},
                [](std::string_view left, std::string_view right) {
                  return static_cast<int>(std::ssize(left) - std::ssize(right));
                });
}

}  // namespace
}  // namespace pg_gpu::support

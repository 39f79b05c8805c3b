#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "device/failure.h"
#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using plan::Value;

const MadeColumn row_number{int64, [](std::int64_t row) { return row; }};

Query all_rows() {
  Query query;
  query.scan();
  return query;
}

Lines all_lines(const MadeTable& table) { return sorted(lines_of(table.batch(0, table.rows))); }

TEST(Cache, SegmentsOfUnlikeFormsAreScannedAsOne) {
  const MadeTable table{
      160'000,
      {{int64,
        [](std::int64_t row) {
          return row < 10'000 ? Value(7) : row < 20'000 ? Value() : row * row;
        }},
       {numeric,
        [](std::int64_t row) {
          return plan::Decimal{row - 500, static_cast<int>(row / 50'000 + row % 2)};
        }},
       {text, [](std::int64_t row) {
          return std::string(row % 5'000 == 0 ? 300 : 0, 'x') + std::to_string(row);
        }}}};
  LocalEngine& engine = shared_engine();
  const protocol::Input input = engine.cache(table);
  const Lines first = sorted(lines_of(engine.execute(all_rows(), {input}).rows));
  EXPECT_EQ(first.size(), table.rows);
  EXPECT_EQ(first, all_lines(table));
  EXPECT_EQ(sorted(lines_of(engine.execute(all_rows(), {input}).rows)), first);
}

TEST(Cache, OnlySegmentsWithNoPassingRowAreSkipped) {
  using plan::Function;
  LocalEngine& engine = shared_engine();
  const MadeColumn tenths{numeric, [](std::int64_t row) { return plan::Decimal{row, 1}; }};
  const protocol::Input input = engine.cache({30, {tenths}}, 10);
  for (const std::int64_t hundredths : {-1, 0, 89, 90, 95, 100, 101, 290, 291}) {
    const std::int64_t at_most = std::clamp<std::int64_t>((hundredths + 10) / 10, 0, 30);
    const std::int64_t below = std::clamp<std::int64_t>((hundredths + 9) / 10, 0, 30);
    for (const auto& [relation, rows] : {std::pair{Function::less, below},
                                         {Function::less_equal, at_most},
                                         {Function::greater, 30 - at_most},
                                         {Function::greater_equal, 30 - below},
                                         {Function::equal, at_most - below}}) {
      Query query;
      const plan::Expression constant = query.constant(numeric, plan::Decimal{hundredths, 2});
      query.add(
          plan::Filter{query.scan(), {compare(plan::column(0, numeric), relation, constant)}});
      EXPECT_EQ(engine.execute(query, {input}).rows.rows, rows) << hundredths;
    }
  }
}

TEST(Cache, MaskedPagesGiveWayToSentRows) {
  LocalEngine& engine = shared_engine();
  protocol::Input input = engine.cache({20'000, {row_number}});
  EXPECT_EQ(engine.execute(all_rows(), {input}).rows.rows, 20'000);
  input.segments[1].masked_pages = {0b101, 1};
  engine::Run run(engine.engine(), {{input}});
  run.input(0).add_rows(MadeTable{0, {row_number}}.batch(-3, 2));

  Lines expected{"-3", "-2"};
  for (std::int64_t row = 0; row < 20'000; ++row) {
    const std::int64_t page = row / LocalEngine::page_rows - 100;
    if (page != 0 && page != 2 && page != 64) expected.push_back(line_of({row}));
  }
  const protocol::Result result = run.execute(all_rows().request, {});
  EXPECT_EQ(sorted(lines_of(result.rows)), sorted(expected));
  EXPECT_EQ(result.input_rows, std::vector<std::uint64_t>{expected.size()});
}

TEST(Cache, SentRowsAreForOneRunAlone) {
  LocalEngine& engine = shared_engine();
  const MadeTable table{3, {row_number}};
  const protocol::Input input = engine.cache(table);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(lines_of(engine.execute(all_rows(), {input}).rows), (Lines{"0", "1", "2"}));
    engine::Run run(engine.engine(), {{input}});
    run.input(0).add_rows(table.batch(7, 1));
    EXPECT_EQ(lines_of(run.execute(all_rows().request, {}).rows), (Lines{"0", "1", "2", "7"}));
  }
}

TEST(Cache, ARunKeepsTheVersionThatItPinned) {
  LocalEngine& engine = shared_engine();
  const MadeTable table{100, {row_number}};
  const protocol::Input input = engine.cache(table);
  engine::Run reader(engine.engine(), {{input}});
  engine::Run(engine.engine(), {{input}})
      .input(0)
      .store_segment({0, {0, 2, {}}, {5}, input.columns, table.batch(900, 5)});

  EXPECT_EQ(sorted(lines_of(reader.execute(all_rows().request, {}).rows)), all_lines(table));
  const engine::Run late(engine.engine(), {{input}});
  ASSERT_EQ(late.opened().missing.size(), 1);
  EXPECT_TRUE(late.opened().missing[0].held_columns.empty());
}

TEST(Cache, AColumnJoinsItsVersion) {
  LocalEngine& engine = shared_engine();
  protocol::Input input = engine.cache({2, {row_number}});
  input.types.push_back(int64);
  input.columns.push_back({2, 0, -1});
  engine::Run run(engine.engine(), {{input}});
  ASSERT_EQ(run.opened().missing.size(), 1);
  EXPECT_EQ(run.opened().missing[0].held_columns, std::vector{input.columns[0]});
  run.input(0).store_segment({0,
                              input.segments[0],
                              {2},
                              {input.columns[1]},
                              MadeTable{0, {row_number}}.batch(40, 2),
                              true});
  EXPECT_EQ(lines_of(engine.execute(all_rows(), {input}).rows), (Lines{"0|40", "1|41"}));
}

using Outcome = protocol::SegmentPatched::Outcome;

// Gives a table two rows on its second page.
protocol::PatchSegment second_page_of(const protocol::Input& input) {
  const std::uint64_t base = input.segments[0].version;
  return {input.table.value(),
          0,
          base,
          base + 1,
          {7, 7},
          4,
          {1},
          {2},
          input.columns,
          MadeTable{0, {row_number}}.batch(900, 2)};
}

TEST(Cache, APatchIsMaskedForRunsThatAreOlder) {
  LocalEngine& engine = shared_engine();
  protocol::Input input = engine.cache({300, {row_number}});
  ASSERT_EQ(engine::Run(engine.engine(), {}).patch(second_page_of(input)).outcome, Outcome::kept);
  const auto expect_rows = [&](std::uint64_t rows) {
    EXPECT_EQ(engine::Run(engine.engine(), {{input}}).opened().newer.size(), rows == 200 ? 1 : 0);
    EXPECT_EQ(engine.execute(all_rows(), {input}).rows.rows, rows);
  };
  expect_rows(200);
  ++input.segments[0].version;
  expect_rows(202);
  input.moment = {7, 6};
  expect_rows(200);
}

TEST(Cache, APatchThatDoesNotSuitChangesNothing) {
  LocalEngine& engine = shared_engine();
  const MadeTable table{300, {row_number}};
  const protocol::Input input = engine.cache(table);
  std::array patches{second_page_of(input), second_page_of(input), second_page_of(input)};
  ++patches[0].base_version;
  patches[1].most_bytes = 100;
  patches[2].columns[0].modifier = 5;
  engine::Run run(engine.engine(), {});
  EXPECT_EQ(run.patch(patches[0]).outcome, Outcome::lacks_base);
  EXPECT_EQ(run.patch(patches[1]).outcome, Outcome::lacks_room);
  EXPECT_EQ(run.patch(patches[2]).outcome, Outcome::has_more_columns);
  EXPECT_EQ(sorted(lines_of(engine.execute(all_rows(), {input}).rows)), all_lines(table));
}

TEST(Cache, AnAddedColumnBringsBackNoVersionThatIsGone) {
  LocalEngine& engine = shared_engine();
  protocol::Input input = engine.cache({2, {row_number}});
  input.columns[0].attribute = 2;
  engine::Run run(engine.engine(), {{input}});
  EXPECT_TRUE(run.opened().missing.at(0).is_version_held);
  protocol::Input shortened = input;
  shortened.table_segments = 0;
  engine.engine().cache().open(shortened);
  run.input(0).store_segment(
      {0, input.segments[0], {2}, input.columns, MadeTable{0, {row_number}}.batch(40, 2), true});
  EXPECT_FALSE(engine::Run(engine.engine(), {{input}}).opened().missing.at(0).is_version_held);
}

}  // namespace
}  // namespace pg_gpu::support

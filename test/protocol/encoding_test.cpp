#include "protocol/encoding.h"

#include <gmock/gmock.h>
#include <random>
#include <set>

#include "column/builder.h"
#include "protocol/channel.h"

namespace pg_gpu::protocol {
namespace {

using plan::Function;
using plan::Kind;

constexpr plan::Type boolean{Kind::boolean};

plan::Expression nested(int depth) {
  plan::Expression expression = plan::column(3, boolean);
  for (int i = 1; i < depth; ++i) {
    plan::Expression outer = plan::call(Function::logical_not, boolean, {});
    outer.arguments.push_back(std::move(expression));
    expression = std::move(outer);
  }
  return expression;
}

plan::Fragment every_operator() {
  const plan::Expression flag = nested(2);
  const plan::AggregateCall call{plan::AggregateFunction::max, boolean, flag, std::nullopt, 9};
  const plan::Frame frame{{plan::FrameEdge::rows, flag}, {plan::FrameEdge::peers, {}}, {{flag}}};
  const plan::WindowCall over_frame{plan::WindowFunction::aggregate, boolean, {flag}, call, 1};
  return {{{plan::Scan{1}, 1e6},
           {plan::Filter{0, {flag}}, 10},
           {plan::Project{1, {plan::parameter(0, {Kind::text, 12})}}, 10},
           {plan::Join{1, 2, {{flag, flag}}, {flag}}, 5},
           {plan::Aggregate{3, {flag}, {call}}, 2},
           {plan::Sort{4, {{flag, true, false, 7}}}, 2},
           {plan::Limit{5, std::nullopt, 1}, 1},
           {plan::Append{{5, 6}}, 3},
           {plan::Evaluate{7, 2, {flag}, boolean, flag, false, false, plan::Neighbours{}}, 3},
           {plan::Window{8, {flag}, {flag}, frame, {over_frame}}, 3},
           {plan::Expand{9, 3, {flag}, {boolean}}, 30},
           {plan::WorkTable{2, 1}, 10},
           {plan::Recursion{10, 11, true, true, 7}, 100}},
          {{4, 6}}};
}

column::Batch small_batch() {
  column::ColumnBuilder words({Kind::text});
  column::ColumnBuilder numbers({Kind::numeric});
  for (int row = 0; row < 3; ++row) {
    words.append_text(std::string(row, 'a'));
    numbers.append_decimal({-plan::power_of_ten(30) + row, row});
  }
  return {3, {words.finish(), numbers.finish()}};
}

std::vector<Message> every_message() {
  const TableKey table{1, 2, 3};
  const ColumnKey key{4, 5, 6, "derivation", true};
  const SegmentUse use{7, 8, {9, 10}};
  return {Failure{FailureKind::too_slow, "why"},
          EngineSettings{1, "cuda:1", 2, 3, 4, "folder", "compiler", false},
          DescribeDevice{},
          DeviceStatus{1, "name", "kind", 2, 3, 4, 5},
          OpenInputs{{{{boolean}, table, {key}, {use}}, {}}},
          InputsOpened{{{1, 2, {key}}}, {{1, 2, {3}}}},
          PatchSegments{{{table, 1, 2, 3, {4, 5}, 6, {0, 5}, {2, 1}, {key, key}, small_batch()}}},
          SegmentsPatched{{{SegmentPatched::Outcome::lacks_room, true}}},
          StoreSegment{1, use, {2, 1}, {key, key}, small_batch()},
          AddRows{1, small_batch()},
          CloseInputs{},
          Done{},
          DropTables{{table}},
          ListCache{table},
          CacheListing{{{table, key, 1, "encoding", 1, 2, {use}}}, 3},
          Run{every_operator(),
              {plan::Null{}, -1, 0.5, plan::Decimal{-1, 2}, "text", plan::Interval{1, -2, 3}},
              true,
              Compile::off},
          RankTexts{{1}, {"b", "", "a"}},
          WeighCharacters{{1, 0, 2}},
          CharacterWeights{"map"},
          TextRanks{{2, 0, 1}},
          Result{small_batch(), {1, 2}, {3}},
          Compute{1, small_batch()},
          Computed{small_batch()},
          SegmentStored{SegmentStored::Outcome::lacks_base, {5}},
          ResultBlocks{"blocks"},
          WantFile{},
          ResultFile{"path"},
          Print{{kernel::RowLayout::csv,
                 {{1, kernel::Output::date, true}},
                 ',',
                 '"',
                 '"',
                 "null",
                 "zone"},
                "path",
                {3, {{{0, 2}, {2, 6}}}},
                1},
          PrintedRows{"ab", {1, 1}},
          Progress{Phase::queued},
          Solve{{solver::CostType::u64, {2, 3}, 1, {{{0, 1}, std::vector<std::byte>(48)}}, 4}},
          solver::Solution{{{1}, std::vector<std::byte>(8)}, {1, 0}},
          WantRows{1, {2, 3}},
          ShrinkTexts{table}};
}

void read_every_text_and_numeric(const column::Batch& batch) {
  for (const column::Column& column : batch.columns) {
    for (std::size_t row = 0; row < std::min<std::size_t>(batch.rows, 10); ++row) {
      if (column.type.kind == Kind::numeric) column.decimal(row);
      if (column.type.kind != Kind::text) continue;
      EXPECT_LE(column.text(row).value_or("").size(), column.texts.bytes.size());
    }
  }
}

TEST(Encoding, KeepsEveryKindOfMessage) {
  std::set<std::size_t> kinds;
  for (const Message& message : every_message()) {
    const std::string bytes = encode(message);
    const Message decoded = decode_message(bytes);
    EXPECT_EQ(decoded.index(), message.index());
    EXPECT_EQ(encode(decoded), bytes);
    kinds.insert(message.index());
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<Message>);
}

// Whoever changes a message raises the version, and then both numbers here.
TEST(Encoding, TheVersionGoesWithTheMessages) {
  std::size_t bytes = 0;
  for (const Message& message : every_message()) bytes += encode(message).size();
  EXPECT_EQ(std::pair(version, bytes), std::pair(19U, 5759UL));
}

TEST(Encoding, KeepsValues) {
  const auto result = std::get<Result>(decode_message(encode(Result{small_batch(), {7}, {}})));
  EXPECT_EQ(result.rows.columns[0].text(2), "aa");
  EXPECT_EQ(result.rows.columns[1].decimal(1), (plan::Decimal{1 - plan::power_of_ten(30), 1}));
  EXPECT_THAT(result.input_rows, testing::ElementsAre(7));
}

TEST(Encoding, KeepsAFragment) {
  const plan::Fragment fragment = decode_fragment(encode(every_operator()));
  ASSERT_EQ(fragment.operators.size(), every_operator().operators.size());
  EXPECT_EQ(fragment.operators[0].estimated_rows, 1e6);
  EXPECT_EQ(std::get<plan::Filter>(fragment.operators[1].step).conditions[0], nested(2));
}

TEST(Encoding, RefusesAnotherVersion) {
  std::string bytes = encode(Done{});
  ++bytes[0];
  EXPECT_THAT([&] { decode_message(bytes); },
              testing::ThrowsMessage<ChannelError>(testing::HasSubstr("different versions")));
}

TEST(Encoding, RefusesTooFewOrTooManyBytes) {
  for (const Message& message : every_message()) {
    const std::string bytes = encode(message);
    EXPECT_THROW(decode_message(bytes + '\0'), ChannelError);
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_THROW(decode_message(bytes.substr(0, size)), ChannelError);
    }
  }
}

TEST(Encoding, RefusesExpressionsNestedTooDeeply) {
  const auto filter = [](int depth) {
    return encode(plan::Fragment{{{plan::Filter{0, {nested(depth)}}}}, {}});
  };
  EXPECT_NO_THROW(decode_fragment(filter(max_expression_depth)));
  EXPECT_THROW(decode_fragment(filter(max_expression_depth + 1)), ChannelError);
}

// A damaged size that was believed would throw std::bad_alloc or std::length_error.
TEST(Encoding, RefusesDamagedBytesOrReadsThemExactly) {
  std::mt19937 random(3);
  int refused = 0;
  for (const Message& message : every_message()) {
    const std::string intact = encode(message);
    for (int round = 0; round < 2000; ++round) {
      std::string bytes = intact;
      for (int i = 0; i <= round % 3; ++i) {
        bytes[random() % bytes.size()] = static_cast<char>(random() >> (round % 2 == 0 ? 0 : 29));
      }
      try {
        const Message decoded = decode_message(bytes);
        ASSERT_EQ(encode(decoded), bytes);
        if (const auto* result = std::get_if<Result>(&decoded)) {
          read_every_text_and_numeric(result->rows);
        }
      } catch (const ChannelError&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace pg_gpu::protocol

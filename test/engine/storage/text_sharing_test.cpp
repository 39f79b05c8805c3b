#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

constexpr std::int64_t segment_rows = 10'000;
constexpr std::int64_t page_rows = LocalEngine::page_rows;

// Some are NULL, empty or long.
plan::Value text_of(std::int64_t number) {
  if (number % 50 == 0) return plan::Null{};
  if (number % 50 == 1) return std::string();
  return std::string(number % 999 == 0 ? 300 : 90, 'x') + std::to_string(number);
}

class TextSharing : public testing::Test {
 protected:
  static protocol::EngineSettings settings() {
    protocol::EngineSettings limited = test_settings();
    limited.memory_limit = 512 << 20;
    limited.host_memory_limit = 64 << 20;  // Which leaves a dictionary too little.
    return limited;
  }

  void load(std::int64_t distinct) {
    for (std::int64_t row = 0; row < 12 * segment_rows; ++row)
      numbers_.push_back(distinct == 0 ? row : scatter(row, distinct));
    input_ = engine_.cache(table(), segment_rows);
    expect_right_rows();
  }

  MadeTable table() const {
    return {std::ssize(numbers_),
            {{int64, [](std::int64_t row) { return row; }},
             {text, [this](std::int64_t row) { return text_of(numbers_[row]); }}}};
  }

  void patch(std::uint32_t segment, std::uint16_t page, std::int64_t first_number) {
    const std::int64_t first = segment * segment_rows + page * page_rows;
    for (std::int64_t i = 0; i < page_rows; i += 2) numbers_[first + i] = first_number + i;
    const std::uint64_t base = input_.segments[segment].version++;
    const protocol::PatchSegment request{input_.table.value(),
                                         segment,
                                         base,
                                         base + 1,
                                         {},
                                         segment_rows / page_rows + 1,
                                         {page},
                                         {page_rows},
                                         input_.columns,
                                         table().batch(first, page_rows)};
    ASSERT_EQ(engine::Run(engine_.engine(), {}).patch(request).outcome,
              protocol::SegmentPatched::Outcome::kept);
  }

  int share() {
    engine::Engine& engine = engine_.engine();
    if (!engine.text_sharing().is_due()) return 0;
    EXPECT_TRUE(engine.text_sharing().share(*engine.processor().borrow_queue()));
    return 1;
  }

  protocol::CachedColumn listed() { return engine_.engine().cache().list().at(1); }

  void expect_right_rows(bool on_host = false) {
    Query query;
    query.scan();
    query.request.on_host = on_host;
    EXPECT_TRUE(sorted(lines_of(engine_.execute(query, {input_}).rows)) ==
                sorted(lines_of(table().batch(0, table().rows))));
  }

  LocalEngine engine_{settings()};
  std::vector<std::int64_t> numbers_;
  protocol::Input input_;
};

TEST_F(TextSharing, TakesTheRoomOfTheDistinctOnes) {
  load(30'000);
  const std::uint64_t before = listed().bytes;
  const std::uint64_t used = engine_.engine().status().memory_used;
  EXPECT_EQ(share(), 1);
  EXPECT_LT(listed().bytes, before / 3);
  EXPECT_LT(engine_.engine().status().memory_used, used / 2);
  EXPECT_TRUE(listed().encoding.starts_with("shared"));
  expect_right_rows();
  expect_right_rows(true);
  EXPECT_EQ(share(), 0);
}

TEST_F(TextSharing, GroupsByAddressesWhileAllRowsPointIntoThePool) {
  load(30'000);
  const auto expect_right_groups = [&] {
    Query query;
    const plan::Expression key = plan::column(1, text);
    plan::AggregateCall distinct = aggregate(plan::AggregateFunction::count, int64, key);
    distinct.distinct = true;
    query.add(plan::Aggregate{query.scan(), {key}, {count_rows(), distinct}});
    EXPECT_TRUE(sorted(lines_of(engine_.execute(query, {input_}).rows)) ==
                sorted(lines_of(engine_.execute(query, {engine_.cache(table())}).rows)));
  };
  share();
  expect_right_groups();
  patch(3, 5, 100);
  expect_right_groups();
}

TEST_F(TextSharing, TriesTextsThatAllDifferOnce) {
  load(0);
  const std::uint64_t before = listed().bytes;
  share();
  EXPECT_EQ(share(), 0);
  EXPECT_GT(listed().bytes, before / 2);
  expect_right_rows();
}

TEST_F(TextSharing, FollowsPatchesAndShedsWhatThoseReplace) {
  load(30'000);
  share();
  const std::uint64_t at_first = listed().bytes;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int sharings = 0;
  for (int round = 0; round < 4; ++round) {
    for (int i = 0; i < 300; ++i) {
      patch(random() % 12, random() % (segment_rows / page_rows),
            static_cast<std::int64_t>(random() % 33'000));
    }
    expect_right_rows();
    sharings += share();
    EXPECT_LT(listed().bytes, 3 * at_first);
  }
  EXPECT_GE(sharings, 2);
  expect_right_rows();
}

TEST_F(TextSharing, IsRightThoughPatchesComeMeanwhile) {
  load(30'000);
  std::jthread sharer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) share();
  });
  for (int i = 0; i < 2000; ++i) patch(i % 12, i * 7 % 100, i * 31 % 40'000);
  sharer = {};
  share();
  EXPECT_TRUE(listed().encoding.starts_with("shared"));
  expect_right_rows();
}

TEST_F(TextSharing, MovesThePoolToTheHostWithItsSegments) {
  load(30'000);
  share();
  const std::uint64_t bytes = listed().bytes;
  while (engine_.engine().placement().vacate()) {
  }
  EXPECT_EQ(listed().device_bytes, 0);
  EXPECT_EQ(listed().bytes, bytes);
  expect_right_rows();
}

TEST_F(TextSharing, TakesInEvenOnePatchWhenAsked) {
  load(30'000);
  share();
  patch(3, 5, 50'000);
  const std::uint64_t patched = listed().bytes;
  EXPECT_EQ(share(), 0);
  engine::Run(engine_.engine(), {}).shrink_texts(input_.table.value());
  EXPECT_LT(listed().bytes, patched);
  expect_right_rows(true);
}

TEST_F(TextSharing, DropsASegmentThatAPatchKeepsFromMoving) {
  load(30'000);
  share();
  patch(3, 5, 50'000);
  while (engine_.engine().placement().vacate()) {
  }
  EXPECT_EQ(listed().segments.size(), 11);
}

}  // namespace
}  // namespace pg_gpu::support

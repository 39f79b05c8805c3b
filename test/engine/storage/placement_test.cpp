#include <gtest/gtest.h>

#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

// Of a type that is never compressed.
constexpr plan::Type bytes{plan::Kind::text, 0, plan::Content::varlena};
// About 480 kB, in values that are addresses wherever they lie.
const MadeTable table{
    40'000, {{bytes, [](std::int64_t row) { return "t" + std::to_string(100'000 + row); }}}};

// The device has room for one such table, and the host for one more.
class Placement : public testing::Test {
 protected:
  static protocol::EngineSettings settings() {
    protocol::EngineSettings small = test_settings();
    small.memory_limit = 1200 << 10;
    small.host_memory_limit = 1000 << 10;
    return small;
  }

  // Loads it as a backend would, if it is missing.
  void use(std::uint32_t file, int times = 1, bool displaces = false) {
    protocol::Input input = input_of(file);
    input.displaces = displaces;
    input.role = role_;
    for (int i = 0; i < times; ++i) {
      engine::Run run(engine_.engine(), {{input}});
      if (run.opened().missing.empty()) continue;
      run.input(0).store_segment({0,
                                  input.segments[0],
                                  {40'000},
                                  input.columns,
                                  table.batch(0, table.rows),
                                  run.opened().missing[0].is_version_held});
    }
  }

  protocol::Input input_of(std::uint32_t file) const {
    return {table.types(),  protocol::TableKey{0, 0, file}, {{1, 0, -1}}, {{0, 1, {}}}, true, false,
            file == pinned_};
  }

  std::string place_of(std::uint32_t file) {
    for (const protocol::CachedColumn& column : engine_.engine().cache().list()) {
      if (column.table.file == file) return column.device_bytes != 0 ? "device" : "host";
    }
    return "nowhere";
  }

  std::string greatest_of(std::uint32_t file) {
    Query query;
    query.add(
        plan::Aggregate{query.scan(),
                        {},
                        {aggregate(plan::AggregateFunction::max, bytes, plan::column(0, bytes))}});
    return lines_of(engine_.execute(query, {input_of(file)}).rows).at(0);
  }

  LocalEngine engine_{settings()};
  std::uint32_t pinned_ = 0;
  protocol::Role role_ = protocol::server_role;
};

TEST_F(Placement, WhatTheDeviceHasNoRoomForIsReadFromTheHost) {
  use(1, 5);
  use(2);
  EXPECT_EQ(greatest_of(2), "t139999");
  EXPECT_EQ(place_of(1), "device");
  EXPECT_EQ(place_of(2), "host");
}

TEST_F(Placement, AHotterColumnTradesPlacesWithAColderOne) {
  use(1);
  use(2, 8);
  EXPECT_EQ(place_of(2), "device");
  EXPECT_EQ(greatest_of(2), "t139999");
  EXPECT_EQ(place_of(1), "host");
  EXPECT_EQ(greatest_of(1), "t139999");
}

TEST_F(Placement, NoRoleButASuperuserDisplacesWhatAnotherUses) {
  role_ = 10;
  use(1);
  use(2);
  role_ = 11;
  use(3, 50, true);
  EXPECT_EQ(place_of(1), "device");
  EXPECT_EQ(place_of(2), "host");
  EXPECT_EQ(place_of(3), "nowhere");
  role_ = protocol::server_role;
  use(3, 1, true);
  EXPECT_NE(place_of(3), "nowhere");
}

TEST_F(Placement, OneUseDisplacesNothingButRepeatedUseDoes) {
  use(1, 9);
  use(2, 2);
  use(3);
  EXPECT_EQ(place_of(3), "nowhere");
  use(3, 4);
  EXPECT_EQ(place_of(1), "device");
  EXPECT_EQ(place_of(2), "nowhere");
  EXPECT_EQ(place_of(3), "host");
}

TEST_F(Placement, PrewarmingDisplacesAllButAPinnedTable) {
  pinned_ = 1;
  use(1);
  use(2, 9);
  use(3, 1, true);
  EXPECT_EQ(place_of(1), "device");
  EXPECT_EQ(place_of(2), "nowhere");
  EXPECT_EQ(place_of(3), "host");
}

TEST_F(Placement, WorkingMemoryPushesAColumnToTheHost) {
  use(1);
  const auto queue = engine_.engine().processor().borrow_queue();
  const device::Buffer work = queue->allocate(900 << 10, device::Lifetime::work);
  EXPECT_EQ(place_of(1), "host");
  EXPECT_EQ(greatest_of(1), "t139999");
}

}  // namespace
}  // namespace pg_gpu::support

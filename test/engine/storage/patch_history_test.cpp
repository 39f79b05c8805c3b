#include "engine/storage/patch_history.h"

#include <gtest/gtest.h>

#include <array>

namespace pg_gpu::engine {
namespace {

TEST(PatchHistory, MasksEveryNewerPageAndNotManyMore) {
  PatchHistory history;
  for (std::uint16_t latest = 1; latest <= 300; ++latest) {
    history.add(latest, {latest, 0}, std::array{latest});
    for (std::uint64_t seen = 0; seen <= latest; ++seen) {
      const protocol::PageMask pages = history.newer_than(seen, protocol::end_of_time);
      ASSERT_EQ(pages, history.newer_than(latest, {seen, 0}));
      std::uint64_t masked = 0;
      for (std::uint64_t page = 1; page <= latest; ++page) {
        const bool is_masked = page / 64 < pages.size() && (pages[page / 64] >> page % 64 & 1) != 0;
        ASSERT_TRUE(is_masked || page <= seen);
        masked += is_masked ? 1 : 0;
      }
      ASSERT_LE(masked, 2 * (latest - seen));
    }
  }
}

}  // namespace
}  // namespace pg_gpu::engine

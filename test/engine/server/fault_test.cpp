#include <gtest/gtest.h>

#include <cstdlib>

#include "engine/server/failures.h"
#include "support/local_engine.h"

namespace pg_gpu::engine {
namespace {

// On a GPU that poisons the context, so that every later run would fail.
TEST(FaultDeathTest, AnIllegalAccessEndsTheEngine) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto write_nowhere = [] {
    const auto queue = support::shared_engine().engine().processor().borrow_queue();
    kernel::GatherRows step{{}, 1, nullptr, 0, nullptr, 1};
    step.arrays[0] = {kernel::at_address<void>(64), kernel::at_address<void>(128), 8};
    failure_of([&] {
      queue->for_each_row(step, 1);
      queue->wait();
    });
    std::_Exit(EXIT_SUCCESS);
  };
  EXPECT_DEATH(write_nowhere(), "");
}

}  // namespace
}  // namespace pg_gpu::engine

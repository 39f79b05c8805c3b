#include "protocol/warm_file.h"

#include <gtest/gtest.h>

#include <fstream>

#include "support/local_engine.h"

namespace pg_gpu::protocol {
namespace {

const std::vector<WarmTable> tables{{{1, 2, 3}, {1, 1600}, {R"({CONST "a\ b"})", "2"}},
                                    {{4, 5, 4'000'000'000}, {}, {}}};

TEST(WarmFile, IsReadAsItWasWrittenByTheSameServer) {
  const support::ScratchFolder folder;
  const std::string path = folder.path() / "warm";
  EXPECT_TRUE(read_warm_file(path, 18).empty());
  ASSERT_TRUE(write_warm_file(path, 18, tables));
  EXPECT_EQ(read_warm_file(path, 18), tables);
  EXPECT_TRUE(read_warm_file(path, 17).empty());
  EXPECT_FALSE(write_warm_file(folder.path() / "missing" / "warm", 18, tables));
}

TEST(WarmFile, SpacingAndDamagedLinesCostNoOtherTable) {
  const support::ScratchFolder folder;
  const std::string path = folder.path() / "warm";
  std::ofstream(path) << "pg_gpu-warm-1/18 \r\n\r\nrubbish\r\n 1\t2  3 7 \"x\" \r\n1 2";
  EXPECT_EQ(read_warm_file(path, 18), (std::vector<WarmTable>{{{1, 2, 3}, {7}, {"x"}}}));
}

}  // namespace
}  // namespace pg_gpu::protocol

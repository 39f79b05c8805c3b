#include "protocol/warm_file.h"

#include <gtest/gtest.h>

#include <fstream>

#include "support/local_engine.h"

namespace pg_gpu::protocol {
namespace {

const std::vector<WarmTable> tables{{{1, 2, 3}, {1, 1600}, {R"({CONST "a\ b"})", "2\n3"}},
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

TEST(WarmFile, GivesNoTableIfAnyByteIsChangedOrCutOff) {
  const support::ScratchFolder folder;
  const std::string path = folder.path() / "warm";
  ASSERT_TRUE(write_warm_file(path, 18, tables));
  std::ifstream file(path);
  const std::string whole{std::istreambuf_iterator<char>(file), {}};
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, i)}) {
      std::ofstream(path) << damaged;
      EXPECT_TRUE(read_warm_file(path, 18).empty()) << damaged;
    }
  }
}

}  // namespace
}  // namespace pg_gpu::protocol

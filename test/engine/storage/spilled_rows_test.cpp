#include "engine/storage/spilled_rows.h"

#include <gtest/gtest.h>

#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

MadeColumn texts_of(std::int64_t distinct) {
  return {text, [=](std::int64_t row) -> plan::Value {
            if (row % 50 == 0) return plan::Null{};
            return "t" + std::to_string(row % distinct);
          }};
}

// Which columns of the first block are coded.
std::vector<bool> coding_in_blocks_of(std::uint64_t weight) {
  const MadeTable table{20'000, {texts_of(7), texts_of(3'001), texts_of(20'000)}};
  const column::Batch all = table.batch(0, table.rows);
  device::MemoryBudget host("host", 64 << 20);
  engine::SpillSpace space(host, {});
  engine::SpilledRows spilled;
  spilled.add(space, {engine::Needed(3, true), all}, weight);

  Lines lines;
  for (const engine::SpilledRows::Block& block : spilled.blocks) {
    std::ranges::move(lines_of(*block->read()), std::back_inserter(lines));
  }
  EXPECT_EQ(lines, lines_of(all));
  std::vector<bool> coded;
  const auto first = spilled.blocks.front()->read();
  for (const column::Column& column : first->columns) coded.push_back(column.coded);
  return coded;
}

TEST(SpilledRows, ABlockKeepsADictionaryOnlyForTextsThatRepeatInIt) {
  EXPECT_EQ(coding_in_blocks_of(64 << 20), std::vector({true, true, false}));
  EXPECT_EQ(coding_in_blocks_of(64 << 10), std::vector({true, false, false}));
}

}  // namespace
}  // namespace pg_gpu::support

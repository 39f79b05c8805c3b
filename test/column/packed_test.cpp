#include "column/packed.h"

#include <gtest/gtest.h>
#include <algorithm>
#include <limits>
#include <random>

namespace pg_gpu::column {
namespace {

using Integers = std::vector<std::int64_t>;
using Flags = std::vector<std::uint8_t>;

TEST(CodeWidth, LeavesOneCodeForNull) {
  for (const int bytes : {1, 2, 4, 8}) {
    const Int128 codes = Int128{1} << (8 * bytes);
    EXPECT_EQ(code_width({-7, -7 + codes - 2, false}), bytes);
    EXPECT_EQ(code_width({-7, -7 + codes - 1, false}), 2 * bytes);
  }
}

TEST(Pack, StoresNothingForAConstant) {
  const Packed packed = pack(Integers{42, 42, 42}, {});
  EXPECT_EQ(packed.width, 0);
  EXPECT_TRUE(packed.codes.empty());
  EXPECT_EQ(packed[2], 42);
}

TEST(Pack, IgnoresWhatNullRowsHold) {
  const Packed packed = pack(Integers{-999999, 5, 999999, 5}, Flags{1, 0, 1, 0});
  EXPECT_EQ(packed.range, (Range{5, 5, true}));
  EXPECT_EQ(packed.width, 1);
  EXPECT_EQ(packed[0], std::nullopt);
  EXPECT_EQ(packed[1], 5);
}

TEST(Pack, GivesZeroAsTheRangeOfNoValue) {
  EXPECT_EQ(pack(Integers{}, {}).range, (Range{0, 0, false}));
  EXPECT_EQ(pack(Integers{9, 8}, Flags{1, 1}).range, (Range{0, 0, true}));
}

TEST(Pack, HoldsBothExtremesOfInt64) {
  const Integers values{std::numeric_limits<std::int64_t>::max(),
                        std::numeric_limits<std::int64_t>::min()};
  const Packed packed = pack(values, {});
  EXPECT_EQ(packed.width, 16);
  EXPECT_EQ(packed[0], values[0]);
  EXPECT_EQ(packed[1], values[1]);
}

TEST(Pack, KeepsRandomValuesAtEveryWidthAndWhenWidened) {
  std::mt19937_64 random(1);
  const auto random_bits = [&](int bits) {
    return static_cast<Int128>((UInt128{random()} << 64 | random()) >> (128 - bits));
  };
  for (int bits = 1; bits <= 125; ++bits) {
    const Int128 base = random_bits(120) - (Int128{1} << 119);
    std::vector<Int128> values(100);
    Flags nulls(values.size());
    std::generate(values.begin(), values.end(), [&] { return base + random_bits(bits); });
    std::generate(nulls.begin(), nulls.end(), [&] { return bits % 2 == 0 && random() % 4 == 0; });

    const Packed packed = pack(values, nulls);
    EXPECT_EQ(packed.width, code_width(packed.range));
    for (std::size_t row = 0; row < values.size(); ++row) {
      const auto expected = nulls[row] != 0 ? std::nullopt : std::optional(values[row]);
      ASSERT_EQ(packed[row], expected) << bits << " bits, row " << row;
    }
  }
}

}  // namespace
}  // namespace pg_gpu::column

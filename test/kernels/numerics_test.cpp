#include "kernels/numerics.h"

#include <gtest/gtest.h>

#include <random>
#include <string_view>

namespace pg_gpu::kernel {
namespace {

u128 digits_of(std::string_view text) {
  u128 value = 0;
  for (const char digit : text) value = value * 10 + (digit - '0');
  return value;
}

TEST(Numerics, AQuotientRoundsHalfUp) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    const u128 dividend = random() >> random() % 64;
    const u128 divisor = (u128{random()} << 58 >> random() % 122) + 1;
    const int shift = static_cast<int>(random() % 18);
    const u128 expected = (2 * dividend * power_of_ten(shift) + divisor) / (2 * divisor);
    ASSERT_TRUE(shifted_quotient(dividend, divisor, shift) == static_cast<i128>(expected)) << trial;
  }
  EXPECT_TRUE(shifted_quotient(25'000, 10, -3) == 3);
}

TEST(Numerics, AQuotientMayPassThroughMoreThan128Bits) {
  const u128 huge = digits_of("9000000000000000000000000000000000000");
  EXPECT_TRUE(shifted_quotient(huge / 3 * 2, huge, 37) ==
              static_cast<i128>(digits_of("6666666666666666666666666666666666667")));
  EXPECT_TRUE(shifted_quotient(1, huge, 72) ==
              static_cast<i128>(digits_of("111111111111111111111111111111111111")));
  EXPECT_TRUE(shifted_quotient(0, 7, 1000) == 0);
  EXPECT_TRUE(shifted_quotient(huge, huge, 38) == -1);
  EXPECT_TRUE(shifted_quotient(1, 1, 1 << 30) == -1);
}

TEST(Numerics, ARootIsTheNearestInteger) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 20'000; ++trial) {
    const u128 near = random() >> (3 + random() % 61);
    const int shift = trial % 2 == 0 ? 0 : static_cast<int>(random() % 18);
    const u128 digits = shift == 0 ? near * (near + random() % 3) : near;
    const u128 quadruple = 4 * digits * power_of_ten(shift);
    const u128 root = shifted_root(digits, shift);
    ASSERT_TRUE(quadruple < (2 * root + 1) * (2 * root + 1)) << trial;
    ASSERT_TRUE(root == 0 || quadruple > (2 * root - 1) * (2 * root - 1)) << trial;
  }
  EXPECT_TRUE(shifted_root(2 * power_of_ten(36), 36) ==
              static_cast<i128>(digits_of("1414213562373095048801688724209698079")));
  EXPECT_TRUE(shifted_root(2, 76) == -1);
}

}  // namespace
}  // namespace pg_gpu::kernel

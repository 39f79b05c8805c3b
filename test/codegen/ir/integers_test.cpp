#include "codegen/ir/integers.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "codegen/compiled_blocks.h"

namespace pg_gpu::codegen {
namespace {

using Terms = CompiledBlocks::Terms;

struct Operation {
  const char* name;
  Term (*write)(Block&, const Term&, const Term&);
  Int128 (*exact)(Int128, Int128);
};

Int128 product_or_too_wide(Int128 left, Int128 right) {
  Int128 product = 0;
  return __builtin_mul_overflow(left, right, &product) ? widest.max + 1 : product;
}

constexpr std::array<Operation, 10> operations{{
    {"add", add, [](Int128 x, Int128 y) { return x + y; }},
    {"subtract", subtract, [](Int128 x, Int128 y) { return x - y; }},
    {"multiply", multiply, product_or_too_wide},
    {"divide", divide, [](Int128 x, Int128 y) { return y == 0 ? 0 : x / y; }},
    {"remainder", remainder, [](Int128 x, Int128 y) { return y == 0 ? 0 : x % y; }},
    {"greater_of", greater_of, [](Int128 x, Int128 y) { return std::max(x, y); }},
    {"lesser_of", lesser_of, [](Int128 x, Int128 y) { return std::min(x, y); }},
    {"magnitude", [](Block& block, const Term& x, const Term&) { return magnitude(block, x); },
     [](Int128 x, Int128) { return x < 0 ? -x : x; }},
    {"high_bits", [](Block& block, const Term& x, const Term&) { return high_bits(block, x, 40); },
     [](Int128 x, Int128) { return x >> 40; }},
    {"low_bits", [](Block& block, const Term& x, const Term&) { return low_bits(block, x, 40); },
     [](Int128 x, Int128) { return x - (x >> 40 << 40); }},
}};

TEST(Integers, ResultsAreExactAndWithinTheirBoundsOrElseTooWide) {
  std::mt19937_64 random(1);
  CompiledBlocks blocks;
  std::vector<std::vector<Bounds>> inputs(60 * operations.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = {random_bounds(random, widest), random_bounds(random, widest)};
    blocks.add(inputs[i], [&](Block& block, const Terms& in) {
      return Terms{operations[i % operations.size()].write(block, in[0], in[1])};
    });
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Operation& operation = operations[i % operations.size()];
    const Term& result = blocks.outputs(i)[0];
    ASSERT_TRUE(widest.contains(result.bounds)) << operation.name << ' ' << i;
    ASSERT_EQ(result.word, word_for(result.bounds)) << operation.name << ' ' << i;
    for (int trial = 0; trial < 100; ++trial) {
      const Int128 x = random_value(random, inputs[i][0]);
      const Int128 y = random_value(random, inputs[i][1]);
      SCOPED_TRACE(fmt::format("block {}: {}({}, {})", i, operation.name, x, y));
      const Int128 exact = operation.exact(x, y);
      const auto [values, faults] = blocks.run(i, {x, y});
      if (faults == 0) {
        ASSERT_EQ(values[0], exact);
        ASSERT_TRUE(result.bounds.contains({exact, exact}));
      } else {
        ASSERT_EQ(faults, kernel::too_wide);
        ASSERT_FALSE(plan::is_finite(exact)) << "a numeric could hold it";
      }
    }
  }
}

TEST(Integers, ARequirementFailsJustInRowsThatCountAndBreakIt) {
  std::mt19937_64 random(2);
  CompiledBlocks blocks;
  std::vector<std::pair<Bounds, Bounds>> cases(100);
  for (auto& each : cases) {
    each = {random_bounds(random, widest), random_bounds(random, widest)};
    blocks.add({each.first, {0, 1}}, [&](Block& block, const Terms& in) {
      const Guard counted(block, block.is_nonzero(in[1]));
      return Terms{require(block, in[0], each.second, kernel::out_of_range)};
    });
  }
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto [known, required] = cases[i];
    for (int trial = 0; trial < 50; ++trial) {
      const Bounds near{required.min - 1, required.max + 1};
      const Int128 x = random_value(random, trial % 2 == 0 ? known : clamp(near, known));
      SCOPED_TRACE(fmt::format("block {}: {} in {}..{}", i, x, required.min, required.max));
      blocks.counts = false;
      ASSERT_EQ(blocks.run(i, {x, 0}).faults, 0);
      blocks.counts = true;
      const auto [values, faults] = blocks.run(i, {x, 1});
      const bool is_met = required.min <= x && x <= required.max;
      ASSERT_EQ(faults, is_met ? 0 : kernel::u32{kernel::out_of_range});
      ASSERT_TRUE(!is_met || values[0] == x);
    }
  }
}

TEST(Integers, WordsWidenAndChecksAppearOnlyWhereTheBoundsCallForThem) {
  Arguments arguments;
  Block block(arguments, "consume");
  const Term small = block.define({-32'768, 32'767}, block.chunk_row());
  const Term square = multiply(block, small, small);
  EXPECT_EQ(add(block, square, literal((1 << 30) - 1)).word, Word::i32);
  EXPECT_EQ(add(block, square, literal(1 << 30)).word, Word::i64);

  const Term bigint = block.define(bounds_of<std::int64_t>, block.source_row());
  EXPECT_EQ(bigint.word, Word::i64);
  EXPECT_EQ(magnitude(block, bigint).word, Word::i128);
  EXPECT_EQ(remainder(block, bigint, small).word, Word::i32);
  EXPECT_EQ(multiply(block, bigint, square).word, Word::i128);
  require(block, square, bounds_of<std::int32_t>, kernel::out_of_range);
  EXPECT_FALSE(block.may_have_failed());
  multiply(block, bigint, bigint);
  EXPECT_TRUE(block.may_have_failed());
}

}  // namespace
}  // namespace pg_gpu::codegen

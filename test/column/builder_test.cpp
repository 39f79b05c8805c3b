#include "column/builder.h"

#include <gtest/gtest.h>
#include <cmath>
#include <limits>
#include <random>

namespace pg_gpu::column {
namespace {

using plan::Decimal;
using plan::Kind;
using plan::power_of_ten;

Column numerics(const std::vector<std::optional<Decimal>>& values) {
  ColumnBuilder builder({Kind::numeric});
  for (const auto& value : values) value ? builder.append_decimal(*value) : builder.append_null();
  return builder.finish();
}

Column texts(const std::vector<std::optional<std::string>>& values) {
  ColumnBuilder builder({Kind::text});
  for (const auto& value : values) {
    if (value) {
      builder.append_text(*value);
    } else {
      builder.append_null();
    }
  }
  return builder.finish();
}

template <typename Float>
void expect_bits_in_order() {
  using Limits = std::numeric_limits<Float>;
  const std::vector<Float> ascending{-Limits::infinity(),
                                     Limits::lowest(),
                                     -1,
                                     -Limits::denorm_min(),
                                     -Float{0},
                                     0,
                                     Limits::denorm_min(),
                                     1,
                                     Limits::max(),
                                     Limits::infinity(),
                                     Limits::quiet_NaN()};
  for (std::size_t i = 1; i < ascending.size(); ++i) {
    EXPECT_LT(ordered_bits(ascending[i - 1]), ordered_bits(ascending[i])) << i;
  }
  EXPECT_EQ(ordered_bits(-Float{0}), -1);
  EXPECT_EQ(ordered_bits(-Limits::signaling_NaN()), ordered_bits(Limits::quiet_NaN()));
}

TEST(OrderedBits, SortAsFloatsDo) {
  expect_bits_in_order<float>();
  expect_bits_in_order<double>();
}

TEST(ColumnBuilder, KeepsFloats) {
  for (const Kind kind : {Kind::float32, Kind::float64}) {
    ColumnBuilder builder({kind});
    for (const double value : {-2.5, -0.0, HUGE_VAL, std::nan("")}) builder.append_floating(value);
    builder.append_null();
    const Column column = builder.finish();
    EXPECT_EQ(column.floating(0), -2.5);
    EXPECT_TRUE(std::signbit(column.floating(1).value_or(0)));
    EXPECT_EQ(column.floating(2), HUGE_VAL);
    EXPECT_TRUE(std::isnan(column.floating(3).value_or(0)));
    EXPECT_EQ(column.floating(4), std::nullopt);
  }
}

TEST(ColumnBuilder, StartsAfreshAfterFinishing) {
  ColumnBuilder builder({Kind::text});
  builder.append_text("old");
  builder.append_null();
  builder.append_unrepresentable();
  EXPECT_GT(builder.bytes(), 0U);
  EXPECT_FALSE(builder.finish().representable);
  EXPECT_EQ(builder.bytes(), 0U);

  builder.append_text("new");
  const Column column = builder.finish();
  EXPECT_TRUE(column.representable);
  EXPECT_FALSE(column.values.range.has_nulls);
  EXPECT_EQ(column.dictionary.size(), 1U);
  EXPECT_EQ(column.text(0), "new");
}

TEST(ColumnBuilder, StoresNoScalesForNumericsOfOneScale) {
  const Column column = numerics({std::nullopt, Decimal{150, 2}, Decimal{-5, 2}});
  EXPECT_EQ(column.scale, 2);
  EXPECT_EQ(column.representations.width, 0);
  EXPECT_EQ(column.decimal(0), std::nullopt);
  EXPECT_EQ(column.decimal(2), (Decimal{-5, 2}));
}

TEST(ColumnBuilder, KeepsEachNumericsDisplayScale) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::optional<Decimal>> values(random() % 40);
    for (auto& value : values) {
      const Int128 digits = Int128{static_cast<std::int64_t>(random())} * (round % 2 ? 9999 : 1);
      if (random() % 5 != 0) value = Decimal{digits, static_cast<int>(random() % (1 + round % 12))};
    }
    const Column column = numerics(values);
    ASSERT_TRUE(column.representable);
    EXPECT_FALSE(column.representations.range.has_nulls);
    for (std::size_t row = 0; row < values.size(); ++row) {
      ASSERT_EQ(column.decimal(row), values[row]) << "round " << round << ", row " << row;
    }
  }
}

TEST(ColumnBuilder, RefusesTooManyDigitsAtTheCommonScale) {
  const Int128 limit = power_of_ten(plan::max_numeric_digits - 3);
  EXPECT_TRUE(numerics({Decimal{limit - 1, 0}, Decimal{1, 3}}).representable);
  EXPECT_FALSE(numerics({Decimal{limit, 0}, Decimal{1, 3}}).representable);
  EXPECT_FALSE(numerics({Decimal{-limit, 0}, Decimal{1, 3}}).representable);
  EXPECT_FALSE(numerics({Decimal{limit * 1000, 0}}).representable);
  EXPECT_FALSE(numerics({Decimal{1, plan::max_numeric_digits + 1}}).representable);
}

TEST(ColumnBuilder, CodesRepeatedTextsOfAnyLength) {
  std::vector<std::optional<std::string>> values{std::nullopt};
  for (int copy = 0; copy < 2; ++copy) {
    for (const std::size_t size : {0, 1, 254, 255, 256, 70000}) {
      values.emplace_back(std::string(size, '\xff'));
    }
  }
  const Column column = texts(values);
  EXPECT_TRUE(column.coded);
  EXPECT_EQ(column.dictionary.size(), 6U);
  for (std::size_t row = 0; row < values.size(); ++row) EXPECT_EQ(column.text(row), values[row]);
}

TEST(ColumnBuilder, StopsCodingPastTheLimit) {
  for (const std::size_t distinct : {max_coded_texts, max_coded_texts + 1}) {
    std::vector<std::optional<std::string>> values;
    for (std::size_t i = 0; i < distinct + 1000; ++i) {
      if (i % 100 == 0) values.insert(values.end(), {std::nullopt, "0"});
      values.emplace_back(std::to_string(i % distinct));
    }
    const Column column = texts(values);
    EXPECT_EQ(column.coded, distinct == max_coded_texts);
    EXPECT_EQ(column.dictionary.size(), column.coded ? distinct : 0);
    for (std::size_t row = 0; row < values.size(); ++row) ASSERT_EQ(column.text(row), values[row]);
  }
}

}  // namespace
}  // namespace pg_gpu::column

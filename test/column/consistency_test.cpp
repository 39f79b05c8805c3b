#include "column/consistency.h"

#include <gtest/gtest.h>

#include "column/builder.h"

namespace pg_gpu::column {
namespace {

class Consistency : public testing::Test {
 protected:
  static Batch make_batch() {
    ColumnBuilder words({plan::Kind::text});
    words.append_text("short");
    words.append_text(std::string(300, 'x'));
    ColumnBuilder numbers({plan::Kind::numeric});
    numbers.append_decimal({1, 0});
    numbers.append_decimal({25, 1});
    return {2, {words.finish(), numbers.finish()}};
  }

  Batch batch = make_batch();
  Column& text = batch.columns[0];
  Column& numeric = batch.columns[1];
};

TEST_F(Consistency, AllowsWiderRangesAndWidthsAndSpareTexts) {
  std::vector<std::optional<Int128>> values(batch.rows);
  for (std::size_t row = 0; row < batch.rows; ++row) values[row] = text.values[row];
  text.values = pack(values, text.values.range, 8);
  text.values.range.max = 1000;
  text.texts.append("unused");
  EXPECT_TRUE(is_consistent(batch));
}

TEST_F(Consistency, NeedsACodeForEveryRow) {
  batch.rows = 3;
  EXPECT_FALSE(is_consistent(batch));
}

TEST_F(Consistency, NeedsAKnownWidth) {
  numeric.values.width = 3;
  numeric.values.codes.resize(100);
  EXPECT_FALSE(is_consistent(batch));
}

TEST_F(Consistency, NeedsEveryCodeInTheDictionary) {
  text.dictionary.pop_back();
  EXPECT_FALSE(is_consistent(batch));
}

TEST_F(Consistency, NeedsEveryTextWhole) {
  while (!text.texts.bytes.empty()) {
    text.texts.bytes.pop_back();
    ASSERT_FALSE(is_consistent(batch)) << text.texts.bytes.size();
  }
}

TEST_F(Consistency, NeedsDisplayScalesWithinTheScale) {
  numeric.scale = 0;
  EXPECT_FALSE(is_consistent(batch));
}

}  // namespace
}  // namespace pg_gpu::column

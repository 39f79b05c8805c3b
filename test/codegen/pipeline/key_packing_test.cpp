#include "codegen/pipeline/key_packing.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "codegen/compiled_blocks.h"
#include "codegen/ir/integers.h"

namespace pg_gpu::codegen {
namespace {

using Terms = CompiledBlocks::Terms;
using Key = std::vector<Int128>;  // For each column its value, and then 1 if it is NULL.

// Gives the key as it was unpacked again, and then its words.
Terms pack_and_unpack(Block& block, const std::vector<Ordinals>& columns, const KeyPacking& packing,
                      const Terms& key) {
  Terms ordinals;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Flag null = columns[i].nullable ? block.is_nonzero(key[2 * i + 1]) : never;
    ordinals.push_back(columns[i].of(block, key[2 * i], null));
  }
  const Terms words = packing.pack(block, ordinals);
  Terms outputs;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Term ordinal = packing.unpack(block, words, i);
    const Flag null = columns[i].null_at(block, ordinal);
    outputs.push_back(select(block, null, literal(0), columns[i].term_at(block, ordinal)));
    outputs.push_back({null, {0, 1}});
  }
  outputs.insert(outputs.end(), words.begin(), words.end());
  return outputs;
}

// As ORDER BY has it.
std::strong_ordering order_keys(const std::vector<Ordinals>& columns, const Key& x, const Key& y) {
  for (std::size_t i = 0; i < x.size(); i += 2) {
    const Ordinals& column = columns[i / 2];
    if (x[i + 1] != y[i + 1]) {
      return column.nulls_first ? y[i + 1] <=> x[i + 1] : x[i + 1] <=> y[i + 1];
    }
    if (x[i + 1] == 0 && x[i] != y[i]) return column.descending ? y[i] <=> x[i] : x[i] <=> y[i];
  }
  return std::strong_ordering::equal;
}

TEST(KeyPacking, WordsSortAsTheirKeysDoAndGiveThemBack) {
  std::mt19937_64 random(1);
  const auto coin = [&] { return random() % 2 == 0; };
  CompiledBlocks blocks;
  std::vector<std::vector<Ordinals>> shapes(80);
  std::vector<KeyPacking> packings;
  for (std::vector<Ordinals>& columns : shapes) {
    std::vector<Bounds> inputs;
    std::vector<UInt128> sizes;
    columns.resize(1 + random() % 4);
    for (Ordinals& column : columns) {
      const Bounds limits = coin() ? Bounds{-9, 9} : Bounds{-plan::nan_digits, plan::nan_digits};
      column = {random_bounds(random, limits), coin(), coin(), coin()};
      inputs.insert(inputs.end(), {column.bounds, {0, 1}});
      sizes.push_back(column.size());
    }
    packings.emplace_back(sizes);
    blocks.add(inputs, [&](Block& block, const Terms& key) {
      return pack_and_unpack(block, columns, packings.back(), key);
    });
  }

  for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
    const std::vector<Ordinals>& columns = shapes[shape];
    std::vector<std::pair<Key, std::vector<Int128>>> packed;
    while (packed.size() < 40) {
      Key key;
      for (const Ordinals& column : columns) {
        key.insert(key.end(), {random_value(random, column.bounds), column.nullable && coin()});
      }
      SCOPED_TRACE(fmt::format("shape {}: {}", shape, fmt::join(key, " ")));
      const auto [values, faults] = blocks.run(shape, key);
      const auto split = values.begin() + std::ssize(key);
      const std::vector words(split, values.end());
      ASSERT_EQ(faults, 0);
      ASSERT_TRUE(order_keys(columns, key, Key(values.begin(), split)) == 0);
      ASSERT_TRUE(std::ranges::equal(words, packings[shape].word_sizes(),
                                     [](UInt128 word, UInt128 size) { return word < size; }));
      for (const auto& [other, other_words] : packed) {
        ASSERT_TRUE((words <=> other_words) == order_keys(columns, key, other));
      }
      packed.emplace_back(key, words);
    }
  }
}

TEST(KeyPacking, ColumnsShareAWordUntilItIsFull) {
  using testing::ElementsAre;
  constexpr std::uint64_t full = std::uint64_t{1} << KeyPacking::word_bits;
  const auto words_for = [](const std::vector<UInt128>& sizes) {
    return KeyPacking(sizes).word_sizes();
  };
  EXPECT_THAT(words_for({}), ElementsAre(1));
  EXPECT_THAT(words_for({3, 1, 5, 7}), ElementsAre(105));
  EXPECT_THAT(words_for({2, full / 2, 1}), ElementsAre(full));
  EXPECT_THAT(words_for({3, full / 2}), ElementsAre(3, full / 2));
  EXPECT_THAT(words_for({5, UInt128{full} * 4}), ElementsAre(20, full));
}

}  // namespace
}  // namespace pg_gpu::codegen

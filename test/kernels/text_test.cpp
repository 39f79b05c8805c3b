#include "kernels/text.h"

#include <gtest/gtest.h>

#include <random>

#include "column/column.h"
#include "kernels/like.h"

namespace pg_gpu::kernel {
namespace {

using Characters = std::vector<std::string>;

// LIKE by its definition, one character at a time.
bool matches(std::span<const std::string> text, std::span<const std::string> pattern) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] == "%") {
    return matches(text, pattern.subspan(1)) ||
           (!text.empty() && matches(text.subspan(1), pattern));
  }
  const std::string literal = pattern[0].substr(pattern[0].starts_with('\\') ? 1 : 0);
  return !text.empty() && (pattern[0] == "_" || literal == text[0]) &&
         matches(text.subspan(1), pattern.subspan(1));
}

struct Pooled {
  // Between texts that would match, so that reading too far shows.
  explicit Pooled(const Characters& characters, std::size_t before = 0) {
    std::string text;
    for (const std::string& each : characters) text += each;
    pool.append(std::string(before, 'a'));
    offset = pool.append(text);
    pool.bytes.append(8, 'a');
  }
  u64 address() const { return reinterpret_cast<u64>(pool.bytes.data()) + offset; }

  column::TextPool pool;
  std::size_t offset = 0;
};

TEST(Text, LikeFollowsItsDefinition) {
  std::mt19937 random(7);
  const auto some_of = [&](const Characters& alphabet) {
    Characters chosen(random() % 6);
    for (std::string& each : chosen) each = alphabet[random() % alphabet.size()];
    return chosen;
  };
  int matched = 0;
  for (int round = 0; round < 50'000; ++round) {
    Characters text = some_of({"a", "é", "ü", "%", "\\", " "});
    const Characters pattern = some_of({"a", "é", "%", "%", "_", "\\%", "\\\\", "\\a", " "});
    const Pooled stored(text);
    const u32 padded_length = round % 2 * 5;
    if (padded_length != 0) text.resize(padded_length, " ");
    const bool found = like(stored.address(), padded_length, Pooled(pattern).address());
    ASSERT_EQ(found, matches(text, pattern)) << "round " << round;
    matched += found ? 1 : 0;
  }
  EXPECT_GT(matched, 1'000);
}

TEST(Text, LikeFindsStretchesAtEveryAlignment) {
  std::mt19937 random(8);
  int matched = 0;
  for (int round = 0; round < 20'000; ++round) {
    Characters text(random() % 30);
    for (std::string& each : text) each = Characters{"a", "b", "c", "é"}[random() % 4];
    Characters pattern(1 + random() % 8, "%");
    for (std::size_t i = 1; i < pattern.size(); ++i) {
      pattern[i] = Characters{"a", "a", "b", "é", "%", "%", "_"}[random() % 7];
    }
    const bool found = like(Pooled(text, round % 8).address(), 0, Pooled(pattern).address());
    ASSERT_EQ(found, matches(text, pattern)) << "round " << round;
    matched += found ? 1 : 0;
  }
  EXPECT_GT(matched, 1'000);
}

TEST(Text, OrderAndHashIgnoreAlignmentAndNeighbours) {
  std::mt19937 random(9);
  const auto some_bytes = [&] {
    std::string bytes(random() % 20, 'a');
    if (!bytes.empty())
      bytes[random() % bytes.size()] = std::array{'\0', 'a', '\xff'}[random() % 3];
    return bytes;
  };
  for (int round = 0; round < 20'000; ++round) {
    const std::string left = some_bytes();
    const std::string right = some_bytes();
    const Pooled ours({left}, random() % 8);
    const Pooled theirs({right}, random() % 8);
    ASSERT_EQ(compare_texts(ours.address(), theirs.address()) <=> 0, left <=> right);
    ASSERT_EQ(hash_text(ours.address()), hash_text(Pooled({left}).address()));
  }
}

TEST(Text, LongTextsCompareByAllTheirBytes) {
  const Pooled shorter({std::string(254, 'x')});
  const Pooled longer({std::string(255, 'x')});
  const Pooled accented({std::string(254, 'x'), "é"});
  EXPECT_EQ(text_at(longer.address()).length, 255);
  EXPECT_LT(compare_texts(shorter.address(), longer.address()), 0);
  EXPECT_GT(compare_texts(accented.address(), longer.address()), 0);
}

}  // namespace
}  // namespace pg_gpu::kernel

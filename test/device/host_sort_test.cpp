#include "device/host_sort.h"

#include <gtest/gtest.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

namespace pg_gpu::device {
namespace {

using kernel::u32;
using kernel::u64;
using Words = std::vector<std::vector<u64>>;

std::vector<u32> sorted(const Words& words, u32 wanted, const std::function<void()>& poll = [] {}) {
  const u32 rows = words[0].size();
  std::vector<SortWord> key;
  for (const std::vector<u64>& word : words) key.push_back({word.data(), 64});
  std::vector<std::byte> scratch(bytes_to_sort(rows));
  std::vector<u32> order(wanted);
  tbb::task_arena(2).execute([&] { sort_on_host(key, rows, order, scratch.data(), poll); });
  return order;
}

u64 draw(std::mt19937_64& random, u64 shape, u32 row) {
  switch (shape) {
    case 0: return 7;
    case 1: return random() % 3;
    case 2: return random() >> random() % 64;
    case 3: return row / 5;
    case 4: return ~u64{row / 5};
    default: return random();
  }
}

TEST(HostSort, GivesTheOrderOfAStableSort) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    const u32 rows = 1 + random() % (round % 20 == 0 ? 200'000 : 1 << round % 13);
    Words words(1 + random() % 3);
    for (std::vector<u64>& word : words) {
      const u64 shape = random() % 6;
      for (u32 row = 0; row < rows; ++row) word.push_back(draw(random, shape, row));
    }
    std::vector<u32> expected(rows);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, [&](u32 left, u32 right) {
      const auto word = std::ranges::find_if(words, [&](auto& w) { return w[left] != w[right]; });
      return word != words.end() && (*word)[left] < (*word)[right];
    });
    if (round % 3 == 0) expected.resize(1 + (random() % rows >> round % 4 * 3));
    ASSERT_EQ(sorted(words, expected.size()), expected) << round;
  }
}

TEST(HostSort, CanBeCancelled) {
  Words words{std::vector<u64>(1000)};
  std::iota(words[0].rbegin(), words[0].rend(), 0);
  EXPECT_THROW(sorted(words, 1000, [] { throw std::runtime_error(""); }), std::runtime_error);
}

}  // namespace
}  // namespace pg_gpu::device

#include "solver/order.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

namespace pg_gpu::solver {
namespace {

using Vertices = std::vector<std::uint32_t>;

// Counts everything anew each time.
struct PlainGraph {
  void connect(const Vertices& clique) {
    for (const auto one : clique) {
      for (const auto other : clique) edges.emplace(one, other);
    }
  }
  Vertices neighbours(std::uint32_t vertex) const {
    Vertices found;
    for (const auto other : left) {
      if (other != vertex && edges.contains({vertex, other})) found.push_back(other);
    }
    return found;
  }
  std::size_t fill(std::uint32_t vertex) const {
    const Vertices around = neighbours(vertex);
    std::size_t missing = 0;
    for (const auto one : around) {
      for (const auto other : around) missing += one < other && !edges.contains({one, other});
    }
    return missing;
  }

  Vertices left;
  std::set<std::pair<std::uint32_t, std::uint32_t>> edges = {};
};

Vertices first_vertices(std::size_t count) {
  Vertices all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

TEST(MinFillOrder, EachStepHasTheLeastFillAndTheWidthAndEntriesAreTrue) {
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Vertices all = first_vertices(3 + random() % 14);
    PlainGraph plain{all};
    Graph graph;
    for (std::size_t i = 0; i < all.size(); ++i) {
      // Large domains have it break ties in several ways.
      graph.domains.push_back(1 + random() % (seed % 2 == 0 ? 4 : 1'000));
      graph.kept.push_back(random() % 6 == 0);
      std::ranges::shuffle(all, random);
      plain.connect(graph.scopes.emplace_back(all.begin(), all.begin() + 2 + random() % 2));
    }

    const Order order = min_fill_order(graph, [] {});
    ASSERT_TRUE(std::ranges::is_permutation(order.variables, all));
    const auto is_eliminated = [&](std::uint32_t vertex) { return !graph.kept[vertex]; };
    ASSERT_TRUE(std::ranges::is_partitioned(order.variables, is_eliminated));
    std::size_t width = 0;
    double entries = 0;
    for (const auto next : order.variables) {
      if (graph.kept[next]) break;
      for (const auto other : plain.left) {
        ASSERT_TRUE(graph.kept[other] || plain.fill(next) <= plain.fill(other));
      }
      const Vertices around = plain.neighbours(next);
      double table = 1;
      for (const auto other : around) table *= graph.domains[other];
      entries += table;
      width = std::max(width, around.size());
      plain.connect(around);
      std::erase(plain.left, next);
    }
    EXPECT_EQ(order.width, width);
    EXPECT_NEAR(order.entries, entries, entries * 1e-12);
  }
}

TEST(MinFillOrder, AHopelessWidthStillOrdersEveryVariable) {
  const Vertices all = first_vertices(greatest_known_width + 2);
  const Order order =
      min_fill_order({Vertices(all.size(), 2), std::vector<bool>(all.size()), {all}}, [] {});
  EXPECT_TRUE(std::ranges::is_permutation(order.variables, all));
  EXPECT_GT(order.width, greatest_known_width);
  EXPECT_EQ(order.entries, INFINITY);
}

}  // namespace
}  // namespace pg_gpu::solver

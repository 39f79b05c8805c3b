#include "solver/order.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <tuple>
#include <unordered_set>

namespace pg_gpu::solver {
namespace {

using Vertex = std::uint32_t;

// Keeps each vertex's fill up to date, at the cost of the smaller degree for each new edge.
class FilledGraph {
 public:
  FilledGraph(const Graph& graph, const std::function<void()>& heed)
      : neighbours_(graph.domains.size()), fills_(graph.domains.size()) {
    for (const std::vector<Vertex>& scope : graph.scopes) {
      heed();
      connect_all(scope, [](Vertex /*changed*/) {});
    }
  }

  std::uint64_t fill(Vertex vertex) const { return fills_[vertex]; }
  std::size_t degree(Vertex vertex) const { return neighbours_[vertex].size(); }

  // Returns its neighbours.
  template <typename Note>
  std::vector<Vertex> eliminate(Vertex vertex, const Note& note_change) {
    std::vector<Vertex> around(neighbours_[vertex].begin(), neighbours_[vertex].end());
    connect_all(around, note_change);
    for (const Vertex other : around) {
      fills_[other] -= degree(other) - around.size();
      neighbours_[other].erase(vertex);
      note_change(other);
    }
    return around;
  }

 private:
  template <typename Note>
  void connect_all(const std::vector<Vertex>& vertices, const Note& note_change) {
    for (std::size_t i = 0; i < vertices.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) connect(vertices[i], vertices[j], note_change);
    }
  }

  template <typename Note>
  void connect(Vertex one, Vertex other, const Note& note_change) {
    if (degree(one) > degree(other)) std::swap(one, other);
    if (neighbours_[one].contains(other)) return;
    std::size_t common = 0;
    for (const Vertex third : neighbours_[one]) {
      if (!neighbours_[other].contains(third)) continue;
      ++common;
      --fills_[third];
      note_change(third);
    }
    fills_[one] += degree(one) - common;
    fills_[other] += degree(other) - common;
    neighbours_[one].insert(other);
    neighbours_[other].insert(one);
  }

  std::vector<std::unordered_set<Vertex>> neighbours_;
  std::vector<std::uint64_t> fills_;
};

// Ties go by the seed; with 0, by degree and then by number.
Order order_once(const Graph& graph, FilledGraph filled, std::uint32_t seed,
                 const std::function<void()>& heed) {
  using Rank = std::tuple<std::uint64_t, std::uint64_t, Vertex>;
  const auto count = static_cast<Vertex>(graph.domains.size());
  std::vector<std::uint32_t> luck(count);
  std::ranges::generate(luck, std::minstd_rand(seed));
  const auto rank_of = [&](Vertex vertex) {
    return Rank(filled.fill(vertex), seed == 0 ? filled.degree(vertex) : luck[vertex], vertex);
  };
  std::vector<Rank> ranks(count);
  std::set<Rank> waiting;
  for (Vertex vertex = 0; vertex < count; ++vertex) {
    if (!graph.kept[vertex]) waiting.insert(ranks[vertex] = rank_of(vertex));
  }

  Order order;
  while (!waiting.empty()) {
    heed();
    const Vertex next = std::get<2>(waiting.extract(waiting.begin()).value());
    order.variables.push_back(next);
    order.width = std::max<std::uint32_t>(order.width, filled.degree(next));
    if (order.width > greatest_known_width) continue;
    std::unordered_set<Vertex> changed;
    double entries = 1;
    for (const Vertex other : filled.eliminate(next, [&](Vertex each) { changed.insert(each); })) {
      entries *= graph.domains[other];
    }
    order.entries += entries;
    for (const Vertex vertex : changed) {
      if (graph.kept[vertex] || waiting.erase(ranks[vertex]) == 0) continue;
      waiting.insert(ranks[vertex] = rank_of(vertex));
    }
  }
  if (order.width > greatest_known_width) order.entries = INFINITY;
  for (Vertex vertex = 0; vertex < count; ++vertex) {
    if (graph.kept[vertex]) order.variables.push_back(vertex);
  }
  return order;
}

}  // namespace

Order min_fill_order(const Graph& graph, const std::function<void()>& heed) {
  // A try takes about as long for each scope as a GPU does for so many entries.
  constexpr double entries_for_a_scope = 2e6;
  constexpr std::size_t most_scopes_in_all_tries = 50'000;
  const FilledGraph filled(graph, heed);
  const std::size_t size = graph.scopes.size() + graph.domains.size();
  Order best = order_once(graph, filled, 0, heed);
  for (std::uint32_t seed = 1;
       seed * size < most_scopes_in_all_tries && seed < 64 && best.width <= greatest_known_width &&
       entries_for_a_scope * seed * static_cast<double>(size) < best.entries;
       ++seed) {
    Order other = order_once(graph, filled, seed, heed);
    if (other.entries < best.entries) best = std::move(other);
  }
  return best;
}

}  // namespace pg_gpu::solver

#pragma once

// The order of elimination, for the solver and for the planner.

#include <cstdint>
#include <functional>
#include <vector>

namespace pg_gpu::solver {

struct Graph {
  std::vector<std::uint32_t> domains;
  std::vector<bool> kept;  // Such variables are not eliminated.
  std::vector<std::vector<std::uint32_t>> scopes;
};

// Past this width nothing could be solved, and finding a good order takes long.
inline constexpr std::uint32_t greatest_known_width = 128;

struct Order {
  std::vector<std::uint32_t> variables;  // The kept ones last.
  std::uint32_t width = 0;  // The induced one; over greatest_known_width, only a lower bound.
  double entries = 0;       // Of the tables that eliminating yields.
};

// Next comes the variable whose neighbours lack the fewest edges among them. Where the tables are
// large enough to repay it, ties are broken in several ways, and the best is taken. `heed` is
// called now and then, and may throw.
Order min_fill_order(const Graph& graph, const std::function<void()>& heed);

}  // namespace pg_gpu::solver

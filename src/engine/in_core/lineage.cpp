#include "engine/in_core/lineage.h"

#include <algorithm>

namespace pg_gpu::engine {
namespace {

using plan::Expression;
using plan::OperatorId;
using Passages = std::vector<Passage>;

bool is_column(const Expression& expression) {
  return expression.function == plan::Function::column;
}

struct Lineage {
  const plan::Fragment& fragment;
  const std::vector<Need>& needs;
  std::uint32_t column;

  std::uint32_t width_of(OperatorId id) const { return needs[id].columns.size(); }

  static Passages through(const Expression& value, OperatorId child, bool breaks_pipeline) {
    if (!is_column(value)) return {};
    return {{0, child, value.index, breaks_pipeline}};
  }

  // Dropping rows does not keep their order, so a test must get beneath the sort that a window
  // needs.
  bool reaches_sort(OperatorId id, std::uint32_t its_column) const {
    const auto& step = fragment.operators[id].step;
    if (needs[id].readers > 1) return false;
    if (std::holds_alternative<plan::Sort>(step)) return true;
    const Passages next = passages_of(fragment, needs, id, its_column);
    if (next.empty() || std::holds_alternative<plan::Window>(step)) return !next.empty();
    return reaches_sort(next.front().child, next.front().column);
  }

  Passages operator()(const plan::Scan& /*scan*/) const { return {}; }
  Passages operator()(const plan::Limit& /*limit*/) const { return {}; }
  Passages operator()(const plan::Recursion& /*recursion*/) const { return {}; }
  Passages operator()(const plan::WorkTable& /*table*/) const { return {}; }
  Passages operator()(const plan::Sort& sort) const { return {{0, sort.child, column, true}}; }

  Passages operator()(const plan::Filter& filter) const {
    if (std::holds_alternative<plan::Scan>(fragment.operators[filter.child].step)) return {};
    return {{0, filter.child, column, false}};
  }

  Passages operator()(const plan::Project& project) const {
    return through(project.columns[column], project.child, false);
  }

  Passages operator()(const plan::Aggregate& groups) const {
    if (column >= groups.keys.size()) return {};
    return through(groups.keys[column], groups.child, true);
  }

  Passages past_backend(OperatorId child) const {
    if (column >= width_of(child)) return {};
    return {{0, child, column, true}};
  }
  Passages operator()(const plan::Evaluate& step) const {
    return step.neighbours ? Passages() : past_backend(step.child);
  }
  Passages operator()(const plan::Expand& step) const { return past_backend(step.child); }

  Passages operator()(const plan::Window& window) const {
    const auto is_own = [&](const Expression& key) {
      return is_column(key) && key.index == column;
    };
    if (std::ranges::none_of(window.partition, is_own) || !reaches_sort(window.child, column))
      return {};
    return {{0, window.child, column, true}};
  }

  Passages operator()(const plan::Append& append) const {
    Passages all;
    for (const OperatorId child : append.children) all.push_back({all.size(), child, column, true});
    return all;
  }

  // A row that loses its partner because of its own key is about to be dropped too.
  Passages operator()(const plan::Join& join) const {
    const bool is_left = column < width_of(join.left);
    const bool is_inner = join.kind == plan::JoinKind::inner;
    if (!is_left && !is_inner) return {};
    const bool builds_left = is_inner && fragment.operators[join.left].estimated_rows <
                                             fragment.operators[join.right].estimated_rows;
    const auto into = [&](bool left, std::uint32_t its_column) {
      return Passage{left ? 0U : 1U, left ? join.left : join.right, its_column,
                     left == builds_left};
    };
    Passages all{into(is_left, is_left ? column : column - width_of(join.left))};
    for (const plan::JoinKey& key : join.keys) {
      const Expression& own = is_left ? key.left : key.right;
      const Expression& other = is_left ? key.right : key.left;
      if (is_column(own) && own.index == all[0].column && is_column(other) &&
          own.type == other.type) {
        all.push_back(into(!is_left, other.index));
      }
    }
    return all;
  }
};

}  // namespace

Passages passages_of(const plan::Fragment& fragment, const std::vector<Need>& needs, OperatorId id,
                     std::uint32_t column) {
  return std::visit(Lineage{fragment, needs, column}, fragment.operators[id].step);
}

}  // namespace pg_gpu::engine

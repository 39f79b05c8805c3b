#include "postgres/planner/numbering.h"

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>

#include "postgres/planner/expressions.h"

namespace pg_gpu::postgres {
namespace {

// The columns that an operator yields.
using Layout = std::vector<ColumnId>;

// Visits the column references of one operator after another, each with the layout that it sees.
class ColumnWalk {
 public:
  using Visit = std::function<void(plan::Expression& column, const Layout& layout)>;

  ColumnWalk(const std::vector<PlannedColumn>& columns, Visit visit)
      : columns_(columns), visit_(std::move(visit)) {}

  void over(plan::Fragment& fragment) {
    for (plan::Operator& each : fragment.operators) {
      layouts_.push_back(std::visit([&](auto& step) { return walk(step); }, each.step));
    }
  }

 private:
  Layout walk(const plan::Scan& scan) const {
    Layout layout;
    for (const PlannedColumn& column : columns_) {
      if (column.input == scan.input) layout.push_back({current(), column.attribute});
    }
    return layout;
  }

  Layout walk(plan::Filter& filter) const {
    walk(filter.conditions, layouts_[filter.child]);
    return layouts_[filter.child];
  }

  Layout walk(plan::Project& project) const {
    walk(project.columns, layouts_[project.child]);
    return own_columns(project.columns.size());
  }

  Layout walk(plan::Join& join) const {
    for (plan::JoinKey& key : join.keys) {
      walk(key.left, layouts_[join.left]);
      walk(key.right, layouts_[join.right]);
    }
    Layout both = layouts_[join.left];
    both.insert(both.end(), layouts_[join.right].begin(), layouts_[join.right].end());
    walk(join.conditions, both);
    return both;
  }

  Layout walk(plan::Aggregate& aggregate) const {
    const Layout& input = layouts_[aggregate.child];
    walk(aggregate.keys, input);
    for (plan::AggregateCall& call : aggregate.calls) {
      if (call.argument) walk(*call.argument, input);
      if (call.filter) walk(*call.filter, input);
    }
    return own_columns(aggregate.keys.size() + aggregate.calls.size());
  }

  Layout walk(plan::Sort& sort) const {
    for (plan::SortKey& key : sort.keys) walk(key.value, layouts_[sort.child]);
    return layouts_[sort.child];
  }

  Layout walk(const plan::Limit& limit) const { return layouts_[limit.child]; }

  void walk(plan::Expression& expression, const Layout& layout) const {
    if (expression.function == plan::Function::column) visit_(expression, layout);
    walk(expression.arguments, layout);
  }

  void walk(std::vector<plan::Expression>& expressions, const Layout& layout) const {
    for (plan::Expression& expression : expressions) walk(expression, layout);
  }

  plan::OperatorId current() const { return static_cast<plan::OperatorId>(layouts_.size()); }

  Layout own_columns(std::size_t count) const {
    Layout layout;
    for (std::size_t i = 1; i <= count; ++i) {
      layout.push_back({current(), static_cast<AttrNumber>(i)});
    }
    return layout;
  }

  const std::vector<PlannedColumn>& columns_;
  Visit visit_;
  std::vector<Layout> layouts_;
};

std::vector<PlannedColumn> used_columns(plan::Fragment& fragment) {
  std::vector<PlannedColumn> columns;
  std::map<std::pair<std::uint32_t, AttrNumber>, plan::Type> used;
  ColumnWalk(columns, [&](const plan::Expression& column, const Layout& /*layout*/) {
    const ColumnId id = ColumnId::of(column);
    if (const auto* scan = std::get_if<plan::Scan>(&fragment.operators.at(id.source).step)) {
      used.emplace(std::pair(scan->input, id.attribute), column.type);
    }
  }).over(fragment);
  columns.reserve(used.size());
  for (const auto& [place, type] : used) columns.push_back({place.first, place.second, type});
  return columns;
}

}  // namespace

std::vector<PlannedColumn> number_columns(plan::Fragment& fragment) {
  std::vector<PlannedColumn> columns = used_columns(fragment);
  ColumnWalk(columns, [](plan::Expression& column, const Layout& layout) {
    const auto found = std::find(layout.begin(), layout.end(), ColumnId::of(column));
    if (found == layout.end()) throw std::logic_error("an operator uses a column that it lacks");
    column.index = static_cast<std::uint32_t>(found - layout.begin());
  }).over(fragment);
  return columns;
}

}  // namespace pg_gpu::postgres

#include "postgres/planner/fragment/numbering.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "plan/traversal.h"
#include "postgres/planner/expressions/expressions.h"
#include "postgres/planner/fragment/refusal.h"

namespace pg_gpu::postgres {
namespace {

// The columns that an operator yields.
using Layout = std::vector<ColumnId>;

// Visits the column references of one operator after another, each with the layout that it sees.
class ColumnWalk {
 public:
  using Visit = std::function<void(plan::Expression& column, const Layout& layout)>;

  ColumnWalk(const std::vector<Source>& sources, const std::vector<PlannedColumn>& columns,
             Visit visit)
      : sources_(sources), columns_(columns), visit_(std::move(visit)) {}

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

  Layout walk(plan::Join& join) const {
    for (plan::JoinKey& key : join.keys) {
      walk(key.left, layouts_[join.left]);
      walk(key.right, layouts_[join.right]);
    }
    const Layout both = followed_by(layouts_[join.left], layouts_[join.right]);
    plan::for_each_expression(join, [&](plan::Expression& each) { walk(each, both); });
    return both;
  }

  Layout walk(const plan::Append& append) const {
    return own_columns(layouts_[append.children.front()].size());
  }

  Layout walk(const plan::Recursion& recursion) const {
    return own_columns(layouts_[recursion.anchor].size() + 1);
  }

  Layout walk(const plan::WorkTable& table) const { return own_columns(table.columns + 1); }

  template <typename Step>
  Layout walk(Step& step) const
    requires requires { step.child; }
  {
    const Layout& input = layouts_[step.child];
    plan::for_each_expression(step, [&](plan::Expression& each) { walk(each, input); });
    return layout_after(step, input);
  }

  Layout layout_after(const plan::Project& project, const Layout& /*input*/) const {
    return own_columns(project.columns.size());
  }
  Layout layout_after(const plan::Aggregate& aggregate, const Layout& /*input*/) const {
    return own_columns(aggregate.keys.size() + aggregate.calls.size());
  }
  Layout layout_after(const plan::Evaluate& /*evaluate*/, const Layout& input) const {
    return followed_by(input, own_columns(2));
  }
  Layout layout_after(const plan::Expand& expand, const Layout& input) const {
    return followed_by(input, own_columns(expand.types.size()));
  }
  Layout layout_after(const plan::Window& window, const Layout& input) const {
    return followed_by(input, own_columns(window.calls.size()));
  }
  static Layout layout_after(const auto& /*keeps_columns*/, const Layout& input) { return input; }

  void walk(plan::Expression& expression, const Layout& layout) const {
    plan::for_each_column(expression, [&](plan::Expression& column) { visit_(column, layout); });
  }

  static Layout followed_by(Layout first, const Layout& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  Source current() const { return sources_[layouts_.size()]; }

  Layout own_columns(std::size_t count) const {
    Layout layout;
    for (std::size_t i = 0; i < count; ++i) layout.push_back(ColumnId::at(current(), i));
    return layout;
  }

  const std::vector<Source>& sources_;
  const std::vector<PlannedColumn>& columns_;
  Visit visit_;
  std::vector<Layout> layouts_;
};

// So that a table's column is not read for nothing.
void blank_unused_columns(plan::Fragment& fragment, const std::vector<Source>& sources) {
  std::set<std::uint32_t> used;
  const auto note = [&](const plan::Expression& expression) {
    plan::for_each_column(expression,
                          [&](const plan::Expression& column) { used.insert(column.index); });
  };
  std::set<std::size_t> results{sources.size() - 1};
  for (const plan::ComputedParameter& each : fragment.computed) results.insert(each.source);
  for (std::size_t id = sources.size(); id-- > 0;) {
    auto& step = fragment.operators[id].step;
    const auto is_used = [&](std::size_t position) {
      return results.contains(id) || used.contains(ColumnId::at(sources[id], position).index());
    };
    if (auto* project = std::get_if<plan::Project>(&step)) {
      for (std::size_t i = 0; i < project->columns.size(); ++i) {
        if (!is_used(i)) project->columns[i] = plan::null(project->columns[i].type);
      }
    } else if (const auto* append = std::get_if<plan::Append>(&step)) {
      for (const plan::OperatorId child : append->children) {
        for (std::size_t i = 0;
             i < std::get<plan::Project>(fragment.operators[child].step).columns.size(); ++i) {
          if (is_used(i)) used.insert(ColumnId::at(sources[child], i).index());
        }
      }
    } else if (const auto* recursion = std::get_if<plan::Recursion>(&step)) {
      results.insert({recursion->anchor, recursion->step});
    } else if (const auto* join = std::get_if<plan::Join>(&step)) {
      for (const plan::JoinKey& key : join->keys) {
        note(key.left);
        note(key.right);
      }
    }
    std::visit([&](const auto& each) { plan::for_each_expression(each, note); }, step);
  }
}

std::vector<PlannedColumn> used_columns(plan::Fragment& fragment,
                                        const std::vector<Source>& sources) {
  std::map<Source, std::uint32_t> scanned_inputs;
  for (std::size_t id = 0; id < sources.size(); ++id) {
    if (const auto* scan = std::get_if<plan::Scan>(&fragment.operators[id].step)) {
      scanned_inputs[sources[id]] = scan->input;
    }
  }
  std::vector<PlannedColumn> columns;
  std::map<std::pair<std::uint32_t, AttrNumber>, plan::Type> used;
  ColumnWalk(sources, columns, [&](const plan::Expression& column, const Layout& /*layout*/) {
    const ColumnId id = ColumnId::of(column);
    if (const auto scan = scanned_inputs.find(id.source); scan != scanned_inputs.end()) {
      used.emplace(std::pair(scan->second, id.attribute), column.type);
    }
  }).over(fragment);
  columns.reserve(used.size());
  for (const auto& [place, type] : used) columns.push_back({place.first, place.second, type});
  return columns;
}

}  // namespace

std::vector<PlannedColumn> number_columns(plan::Fragment& fragment,
                                          const std::vector<Source>& sources) {
  blank_unused_columns(fragment, sources);
  std::vector<PlannedColumn> columns = used_columns(fragment, sources);
  ColumnWalk(sources, columns, [](plan::Expression& column, const Layout& layout) {
    const auto found = std::find(layout.begin(), layout.end(), ColumnId::of(column));
    if (found == layout.end())
      throw Refusal{
          "an operator lacks a column that it uses, which is a bug in pg_gpu; please report the "
          "statement"};
    column.index = static_cast<std::uint32_t>(found - layout.begin());
  }).over(fragment);
  return columns;
}

}  // namespace pg_gpu::postgres

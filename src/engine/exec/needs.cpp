#include "engine/exec/needs.h"

#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using plan::OperatorId;

// Walks the fragment upwards to learn each operator's width, and then down again.
class NeedFinder {
 public:
  NeedFinder(const plan::Fragment& fragment, const std::vector<std::size_t>& input_widths)
      : input_widths_(input_widths) {
    for (const plan::Operator& each : fragment.operators) {
      const std::size_t columns =
          std::visit([&](const auto& step) { return width(step); }, each.step);
      needs_.push_back({Needed(columns)});
    }
    const auto need_all = [&](OperatorId id) { pass_to(id, Needed(width_of(id), true)); };
    need_all(needs_.size() - 1);
    for (const plan::ComputedParameter& each : fragment.computed) need_all(each.source);
    for (std::size_t id = needs_.size(); id-- > 0;) {
      if (needs_[id].readers == 0) continue;
      std::visit([&](const auto& step) { pass_down(step, needs_[id].columns); },
                 fragment.operators[id].step);
    }
  }

  std::vector<Need> needs() && { return std::move(needs_); }

 private:
  std::size_t width_of(OperatorId id) const { return needs_.at(id).columns.size(); }

  std::size_t width(const plan::Scan& scan) const { return input_widths_.at(scan.input); }
  std::size_t width(const plan::Join& join) const {
    return width_of(join.left) + width_of(join.right);
  }
  std::size_t width(const plan::Append& append) const { return width_of(append.children.at(0)); }
  std::size_t width(const plan::Evaluate& evaluate) const { return width_of(evaluate.child) + 2; }
  std::size_t width(const plan::Expand& expand) const {
    return width_of(expand.child) + expand.types.size();
  }
  std::size_t width(const plan::Window& window) const {
    return width_of(window.child) + window.calls.size();
  }
  std::size_t width(const plan::Recursion& step) const { return width_of(step.anchor) + 1; }
  static std::size_t width(const plan::WorkTable& table) { return table.columns + 1; }
  static std::size_t width(const plan::Project& project) { return project.columns.size(); }
  static std::size_t width(const plan::Aggregate& group) {
    return group.keys.size() + group.calls.size();
  }
  std::size_t width(const auto& same_as_child) const { return width_of(same_as_child.child); }

  void pass_to(OperatorId child, const Needed& needed) {
    Need& need = needs_.at(child);
    ++need.readers;
    for (std::size_t i = 0; i < need.columns.size(); ++i) {
      if (needed.at(i)) need.columns[i] = true;
    }
  }

  template <typename Step>
  static Needed with_own_needs(const Step& step, Needed needed) {
    plan::for_each_expression(step, [&](const plan::Expression& each) { add_needs(needed, each); });
    return needed;
  }

  void pass_down(const plan::Project& project, const Needed& wanted) {
    Needed needed(width_of(project.child));
    for (std::size_t i = 0; i < project.columns.size(); ++i) {
      if (wanted[i]) add_needs(needed, project.columns[i]);
    }
    pass_to(project.child, needed);
  }

  void pass_down(const plan::Join& join, const Needed& wanted) {
    const Needed both = with_own_needs(join, wanted);
    const auto middle = both.begin() + static_cast<std::ptrdiff_t>(width_of(join.left));
    Needed left(both.begin(), middle);
    Needed right(middle, both.end());
    for (const plan::JoinKey& key : join.keys) {
      add_needs(left, key.left);
      add_needs(right, key.right);
    }
    pass_to(join.left, left);
    pass_to(join.right, right);
  }

  void pass_down(const plan::Aggregate& aggregate, const Needed& /*wanted*/) {
    pass_to(aggregate.child, with_own_needs(aggregate, Needed(width_of(aggregate.child))));
  }

  void pass_down(const plan::Recursion& recursion, const Needed& /*wanted*/) {
    for (const OperatorId child : plan::children_of(recursion))
      pass_to(child, Needed(width_of(child), true));
  }

  // The children's columns are the first of its own.
  void pass_down(const auto& step, const Needed& wanted) {
    for (const OperatorId child : plan::children_of(step))
      pass_to(child, with_own_needs(step, wanted));
  }

  const std::vector<std::size_t>& input_widths_;
  std::vector<Need> needs_;
};

}  // namespace

std::vector<Need> needs_of(const plan::Fragment& fragment,
                           const std::vector<std::size_t>& input_widths) {
  return NeedFinder(fragment, input_widths).needs();
}

}  // namespace pg_gpu::engine

#include "engine/executor.h"

#include <algorithm>

#include "device/failure.h"
#include "engine/materialize.h"
#include "engine/operators.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;
using plan::OperatorId;

// What an operator's parent wants of it.
struct Demand {
  Needed columns;
  std::uint64_t rows = UINT64_MAX;  // It will look at no more than these.
  double estimated_rows = 0;
};

// Walks the fragment from the top, to learn which columns matter, and builds flows on the way back.
class Executor {
 public:
  Executor(Context& context, const plan::Fragment& fragment,
           const std::vector<std::shared_ptr<const Relation>>& inputs)
      : context_(context), fragment_(fragment), inputs_(inputs) {
    for (const plan::Operator& each : fragment.operators) {
      widths_.push_back(std::visit([&](const auto& step) { return width(step); }, each.step));
    }
  }

  Table run() {
    const auto top = static_cast<OperatorId>(fragment_.operators.size() - 1);
    return materialize(context_, open(top, Needed(widths_.at(top), true)));
  }

 private:
  std::size_t width(const plan::Scan& scan) const { return inputs_.at(scan.input)->layouts.size(); }
  std::size_t width(const plan::Join& join) const {
    return widths_.at(join.left) + widths_.at(join.right);
  }
  static std::size_t width(const plan::Project& project) { return project.columns.size(); }
  static std::size_t width(const plan::Aggregate& group) {
    return group.keys.size() + group.calls.size();
  }
  std::size_t width(const auto& same_as_child) const { return widths_.at(same_as_child.child); }

  Flow open(OperatorId id, const Needed& needed, std::uint64_t rows = UINT64_MAX) {
    const plan::Operator& node = fragment_.operators[id];
    const Demand demand{needed, rows, node.estimated_rows};
    Flow flow = std::visit([&](const auto& step) { return flow_of(step, demand); }, node.step);
    flow.keep_only(needed);
    const bool rows_are_known = flow.pipeline.steps().empty();
    flow.estimated_rows =
        rows_are_known ? flow.row_bound : std::min(node.estimated_rows, flow.row_bound);
    if (!context_.counts_rows()) return flow;
    if (rows_are_known) {
      context_.operator_rows[id] = flow.source->visible_rows();
    } else {
      flow.pipeline.add_step(codegen::Count{static_cast<std::uint32_t>(flow.counted.size())});
      flow.counted.push_back(id);
    }
    return flow;
  }

  Flow flow_of(const plan::Scan& scan, const Demand& /*demand*/) {
    return Flow::over(inputs_[scan.input]);
  }

  Flow flow_of(const plan::Filter& filter, const Demand& demand) {
    Needed needed = demand.columns;
    for (const Expression& condition : filter.conditions) add_needs(needed, condition);
    Flow flow = open(filter.child, needed);
    for (const Expression& condition : filter.conditions) flow.add_condition(condition);
    return flow;
  }

  Flow flow_of(const plan::Project& project, const Demand& demand) {
    Needed needed(widths_[project.child]);
    for (std::size_t i = 0; i < project.columns.size(); ++i) {
      if (demand.columns[i]) add_needs(needed, project.columns[i]);
    }
    Flow flow = open(project.child, needed, demand.rows);
    std::vector<std::optional<Expression>> columns(project.columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (demand.columns[i]) columns[i] = flow.pipeline.add_computed(flow.bind(project.columns[i]));
    }
    flow.columns = std::move(columns);
    return flow;
  }

  Flow flow_of(const plan::Join& step, const Demand& demand) {
    Needed both = demand.columns;
    for (const Expression& condition : step.conditions) add_needs(both, condition);
    const auto middle = both.begin() + static_cast<std::ptrdiff_t>(widths_[step.left]);
    Needed left(both.begin(), middle);
    Needed right(middle, both.end());
    for (const plan::JoinKey& key : step.keys) {
      add_needs(left, key.left);
      add_needs(right, key.right);
    }
    Flow left_flow = open(step.left, left);
    return join(context_, step, std::move(left_flow), open(step.right, right), demand.columns);
  }

  Flow flow_of(const plan::Aggregate& step, const Demand& demand) {
    Needed needed(widths_[step.child]);
    for (const Expression& key : step.keys) add_needs(needed, key);
    for (const plan::AggregateCall& call : step.calls) {
      if (call.argument) add_needs(needed, *call.argument);
      if (call.filter) add_needs(needed, *call.filter);
    }
    return aggregate(context_, step, open(step.child, needed), demand.estimated_rows);
  }

  Flow flow_of(const plan::Sort& step, const Demand& demand) {
    Needed needed = demand.columns;
    for (const plan::SortKey& key : step.keys) add_needs(needed, key.value);
    return sort(context_, step, open(step.child, needed), demand.columns, demand.rows);
  }

  Flow flow_of(const plan::Limit& limit, const Demand& demand) {
    const std::uint64_t offset = row_count(limit.offset).value_or(0);
    const std::optional<std::uint64_t> count = row_count(limit.count);
    const std::uint64_t end = count ? offset + *count : UINT64_MAX;
    const Table table = materialize(context_, open(limit.child, demand.columns, end), end);
    if (offset == 0) return Flow::over(table);
    const auto first = static_cast<std::uint32_t>(std::min<std::uint64_t>(offset, table.rows));
    return Flow::over(gather(context_, table, nullptr, first, table.rows - first));
  }

  std::optional<std::uint64_t> row_count(std::optional<std::uint32_t> parameter) const {
    const auto* count =
        parameter ? std::get_if<std::int64_t>(&context_.parameter(*parameter)) : nullptr;
    if (count == nullptr) return std::nullopt;
    if (*count < 0)
      throw device::RunFailure(protocol::FailureKind::data_error, "a negative LIMIT or OFFSET");
    return *count;
  }

  Context& context_;
  const plan::Fragment& fragment_;
  const std::vector<std::shared_ptr<const Relation>>& inputs_;
  std::vector<std::size_t> widths_;
};

}  // namespace

Table execute(Context& context, const plan::Fragment& fragment,
              const std::vector<std::shared_ptr<const Relation>>& inputs) {
  return Executor(context, fragment, inputs).run();
}

}  // namespace pg_gpu::engine

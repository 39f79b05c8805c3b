#include "engine/operators/executor.h"

#include <algorithm>
#include <map>

#include "device/failure.h"
#include "engine/exec/download.h"
#include "engine/exec/launch.h"
#include "engine/exec/materialize.h"
#include "engine/exec/needs.h"
#include "engine/operators/compaction.h"
#include "engine/operators/operators.h"
#include "engine/operators/sampling.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;
using plan::OperatorId;

// What an operator's parents want of it.
struct Demand {
  const Needed& columns;
  std::uint64_t rows;  // They will look at no more than these.
  double estimated_rows;
};

bool yields_only_some(const plan::Operator& node) {
  const auto* join = std::get_if<plan::Join>(&node.step);
  return join != nullptr && (join->nearest || !join->leaders.empty());
}

// Builds the operators' flows, children first.
class Executor {
 public:
  Executor(Context& context, const plan::Fragment& fragment,
           const std::vector<std::shared_ptr<const Relation>>& inputs)
      : context_(context), fragment_(fragment), inputs_(inputs) {
    std::vector<std::size_t> widths;
    widths.reserve(inputs.size());
    for (const auto& input : inputs) widths.push_back(input->layouts.size());
    needs_ = needs_of(fragment, widths);
  }

  Table run() {
    for (const plan::ComputedParameter& each : fragment_.computed) {
      context_.set_parameter(each.parameter, only_value(each.source));
    }
    return materialize(context_, open(fragment_.operators.size() - 1));
  }

 private:
  plan::Value only_value(OperatorId id) {
    const Table table = materialize(context_, open(id, 2), 2);
    if (table.rows > 1) throw several_rows();
    return table.rows == 0 ? plan::Null{} : download(context_, table).columns.at(0).value(0);
  }

  // Several parents each get a copy of the flow. They share all that it has built or written, and
  // repeat only its last pipeline, which has no choice of rows.
  Flow open(OperatorId id, std::uint64_t rows = UINT64_MAX) {
    std::size_t& readers = needs_.at(id).readers;
    auto found = shared_.find(id);
    if (found == shared_.end()) {
      if (readers == 1) return build(id, rows);
      found = shared_.emplace(id, build(id, UINT64_MAX)).first;
      if (found->second.is_dear) compact(context_, found->second);
    }
    return --readers == 0 ? std::move(shared_.extract(found).mapped()) : found->second;
  }

  Flow build(OperatorId id, std::uint64_t rows) {
    const plan::Operator& node = fragment_.operators[id];
    const Demand demand{needs_[id].columns, rows, node.estimated_rows};
    Flow flow = std::visit([&](const auto& step) { return flow_of(step, demand); }, node.step);
    flow.keep_only(demand.columns);
    double expected = node.estimated_rows * flow.correction;
    if (std::holds_alternative<plan::Join>(node.step))
      expected = std::max(expected, std::exchange(flow.rows_by_ranges, 0));
    const bool rows_are_known = flow.pipeline.keeps_every_row();
    flow.estimated_rows = rows_are_known ? flow.row_bound : std::min(expected, flow.row_bound);
    flow.correction = std::max(flow.estimated_rows / std::max(node.estimated_rows, 1.0), 1.0);
    if (!context_.request().count_rows) {
      note_origin(flow, id, rows == UINT64_MAX && !yields_only_some(node));
      return flow;
    }
    if (rows_are_known) {
      context_.operator_rows[id] = flow.source->visible_rows();
    } else {
      flow.pipeline.add_step(codegen::Count{static_cast<std::uint32_t>(flow.counted.size())});
      flow.counted.push_back(id);
    }
    return flow;
  }

  // For the planner, which wants the true rows of scans and joins.
  void note_origin(Flow& flow, OperatorId id, bool has_all_rows) {
    const auto& step = fragment_.operators[id].step;
    if (std::holds_alternative<plan::Project>(step) && has_all_rows) return;
    flow.origin.reset();
    if (has_all_rows) flow.origin = {id, flow.pipeline.steps().size()};
    const auto* filter = std::get_if<plan::Filter>(&step);
    if (context_.request().samples_filters && filter != nullptr && filter->conditions.size() > 1 &&
        std::holds_alternative<plan::Scan>(fragment_.operators[filter->child].step)) {
      context_.operator_rows[id] = estimate_rows(context_, flow);
    }
  }

  Flow flow_of(const plan::Scan& scan, const Demand& /*demand*/) {
    return Flow::over(inputs_[scan.input]);
  }

  Flow flow_of(const plan::Filter& filter, const Demand& /*demand*/) {
    Flow flow = open(filter.child);
    for (const Expression& condition : filter.conditions) flow.add_condition(condition);
    return flow;
  }

  Flow flow_of(const plan::Project& project, const Demand& demand) {
    Flow flow = open(project.child, demand.rows);
    flow.project(project.columns, demand.columns);
    return flow;
  }

  Flow flow_of(const plan::Join& step, const Demand& demand) {
    Flow left = open(step.left, step.kind == plan::JoinKind::any ? demand.rows : UINT64_MAX);
    return ranked_join(context_, step, std::move(left), open(step.right), demand.columns);
  }

  Flow flow_of(const plan::Aggregate& step, const Demand& demand) {
    Flow input = open(step.child);
    // The planner expects no more groups than rows.
    const bool is_capped =
        2 * demand.estimated_rows > fragment_.operators[step.child].estimated_rows;
    const double correction = is_capped && !step.keys.empty() ? input.correction : 1;
    Flow groups = aggregate(context_, step, std::move(input), demand.estimated_rows * correction);
    groups.correction = correction;
    return groups;
  }

  Flow flow_of(const plan::Sort& step, const Demand& demand) {
    return sort(context_, step, open(step.child), demand.columns, demand.rows);
  }

  Flow flow_of(const plan::Append& step, const Demand& demand) {
    std::vector<Flow> children;
    for (const OperatorId child : step.children) {
      children.push_back(open(child, demand.rows));
      children.back().keep_only(demand.columns);
    }
    return append(context_, std::move(children), demand.rows);
  }

  Flow flow_of(const plan::Evaluate& step, const Demand& demand) {
    Flow flow = open(step.child, demand.rows);
    if (!demand.columns.end()[-2]) return flow;
    return evaluate(context_, step, std::move(flow));
  }

  Flow flow_of(const plan::Window& step, const Demand& /*demand*/) {
    return window(context_, step, open(step.child));
  }

  Flow flow_of(const plan::Limit& limit, const Demand& demand) {
    const RowRange range = range_of(context_, limit);
    Flow flow = open(limit.child, range.end);
    flow.keep_only(demand.columns);
    return Flow::over(without_first(context_, materialize(context_, flow, range.end), range.first));
  }

  Context& context_;
  const plan::Fragment& fragment_;
  const std::vector<std::shared_ptr<const Relation>>& inputs_;
  std::vector<Need> needs_;
  std::map<OperatorId, Flow> shared_;
};

std::optional<std::uint64_t> row_count(const Context& context,
                                       std::optional<std::uint32_t> parameter) {
  const auto* count =
      parameter ? std::get_if<std::int64_t>(&context.parameter(*parameter)) : nullptr;
  if (count == nullptr) return std::nullopt;
  if (*count < 0)
    throw device::RunFailure(protocol::FailureKind::data_error, "a negative LIMIT or OFFSET");
  return *count;
}

}  // namespace

RowRange range_of(const Context& context, const plan::Limit& limit) {
  const std::uint64_t offset = row_count(context, limit.offset).value_or(0);
  const std::optional<std::uint64_t> count = row_count(context, limit.count);
  return {offset, count ? offset + *count : UINT64_MAX};
}

device::RunFailure several_rows() {
  return {protocol::FailureKind::data_error, "a subquery has several rows"};
}

Table execute(Context& context, const plan::Fragment& fragment,
              const std::vector<std::shared_ptr<const Relation>>& inputs) {
  context.can_start_over = true;
  try {
    return Executor(context, fragment, inputs).run();
  } catch (const Doubted&) {
    context.can_start_over = false;
    return Executor(context, fragment, inputs).run();
  }
}

}  // namespace pg_gpu::engine

#include "engine/out_of_core/long_partition.h"

#include <algorithm>
#include <utility>

#include "codegen/pipeline/kernel_writer.h"
#include "engine/exec/download.h"
#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"
#include "plan/traversal.h"

namespace pg_gpu::engine::out_of_core {

using plan::AggregateFunction;
using plan::Expression;
using plan::FrameEdge;
using plan::Function;
using plan::WindowFunction;

LongPartition::LongPartition(Workspace& workspace, const plan::Window& window)
    : workspace_(workspace),
      window_(window),
      first_parameter_(workspace.context.spare_parameters(window.calls.size() + 2)) {}

std::optional<LongPartition> LongPartition::of(Workspace& workspace, const plan::Window& window,
                                               const Flow& rows) {
  LongPartition made(workspace, window);
  const auto can_go_on = [&](const plan::WindowCall& call) { return made.can_go_on(call, rows); };
  return std::ranges::all_of(window.calls, can_go_on) ? std::optional(made) : std::nullopt;
}

bool LongPartition::reaches(const std::optional<Expression>& distance, const Flow& rows) {
  if (!distance) return true;
  const column::Range range =
      codegen::describe(rows.pipeline, workspace_.context, rows.bind(*distance)).values.range;
  bool varies = false;
  plan::for_each_column(*distance, [&](const Expression& /*column*/) { varies = true; });
  const Int128 furthest = std::max(range.max, -range.min);
  if (varies || furthest > workspace_.piece_weight() / weight_of_a_row) return false;
  reach_ = std::max(reach_, static_cast<std::uint32_t>(furthest));
  return true;
}

bool LongPartition::is_running(const plan::WindowCall& call) const {
  return call.function <= WindowFunction::dense_rank ||
         (call.function == WindowFunction::aggregate &&
          window_.frame.start.edge == FrameEdge::partition);
}

bool LongPartition::can_go_on(const plan::WindowCall& call, const Flow& rows) {
  const auto& [start, end, ordering, exclusion] = window_.frame;
  switch (call.function) {
    case WindowFunction::row_number:
    case WindowFunction::rank:
    case WindowFunction::dense_rank: return true;
    case WindowFunction::lag:
    case WindowFunction::lead:
      reach_ = std::max(reach_, 1U);
      return call.arguments.size() < 2 || reaches(call.arguments[1], rows);
    case WindowFunction::first_value:
    case WindowFunction::last_value:
    case WindowFunction::nth_value:
    case WindowFunction::aggregate: break;
    default: return false;
  }
  const bool excludes_peers = exclusion > plan::Exclusion::own_row;
  if (excludes_peers || (exclusion != plan::Exclusion::nothing && is_running(call))) return false;
  if (!is_running(call)) {
    return start.edge == FrameEdge::rows && end.edge == FrameEdge::rows &&
           reaches(start.offset, rows) && reaches(end.offset, rows);
  }
  if (end.edge == FrameEdge::peers) needs_whole_peers_ = true;
  const AggregateFunction function = call.aggregate.function;
  return (end.edge == FrameEdge::peers || (end.edge == FrameEdge::rows && !end.offset)) &&
         function != AggregateFunction::average && function != AggregateFunction::any_value &&
         call.type.kind != plan::Kind::text;
}

Expression LongPartition::earlier(std::size_t call) const {
  return plan::parameter(first_parameter_ + call, window_.calls[call].type);
}

Expression LongPartition::taken_up(std::size_t call, const Expression& own) const {
  const Expression before = earlier(call);
  if (window_.calls[call].function == WindowFunction::rank) {
    const Expression is_first =
        plan::predicate(Function::equal, {own, plan::parameter(one(), own.type)});
    const Expression later =
        plan::call(Function::add, own.type, {plan::parameter(behind(), own.type), own});
    return plan::call(Function::choose, own.type, {is_first, before, later});
  }
  const AggregateFunction function = window_.calls[call].aggregate.function;
  Expression both = plan::call(Function::add, own.type, {before, own});
  if (function == AggregateFunction::min || function == AggregateFunction::max) {
    const Function beats = function == AggregateFunction::min ? Function::less : Function::greater;
    both = plan::call(Function::choose, own.type,
                      {plan::predicate(beats, {own, before}), own, before});
  }
  return plan::call(Function::coalesce, own.type, {both, own, before});
}

Flow LongPartition::window_over(Table rows) {
  const std::size_t width = rows.columns.size();
  if (rows_behind_ == 0) return window(workspace_.context, window_, Flow::over(std::move(rows)));

  constexpr plan::Type int64{plan::Kind::int64};
  plan::Window numbering = window_;
  numbering.calls.push_back({WindowFunction::row_number, int64, {}, {}});
  Flow flow = window(workspace_.context, numbering, Flow::over(std::move(rows)));
  // Only in the first partition does a row's number pass its place.
  const Expression number = plan::column(flow.columns.size() - 1, int64);
  const Expression goes_on = plan::predicate(Function::greater, {number, flow.add_row_numbers()});
  for (std::size_t i = 0; i < window_.calls.size(); ++i) {
    if (!is_running(window_.calls[i])) continue;
    const Expression own = plan::column(width + i, window_.calls[i].type);
    flow.columns[width + i] = flow.pipeline.add_computed(
        flow.bind(plan::call(Function::choose, own.type, {goes_on, taken_up(i, own), own})));
  }
  flow.columns.resize(width + window_.calls.size());
  return flow;
}

void LongPartition::leave_behind(const Table& results, std::uint32_t rows) {
  Context& context = workspace_.context;
  context.set_parameter(behind(), rows_behind_ += rows);
  context.set_parameter(one(), 1);
  const std::size_t width = results.columns.size() - window_.calls.size();
  for (std::size_t i = 0; i < window_.calls.size(); ++i) {
    if (!is_running(window_.calls[i])) continue;
    // The next row may be a peer of the last, so its own rank is what counts.
    const WindowFunction function = window_.calls[i].function;
    const bool ranks = function == WindowFunction::rank || function == WindowFunction::dense_rank;
    const Table column{results.rows, {results.columns[width + i]}};
    plan::Value value =
        download(context, gather(context, column, nullptr, ranks ? rows : rows - 1, 1))
            .columns[0]
            .value(0);
    if (function == WindowFunction::dense_rank) --std::get<std::int64_t>(value);
    context.set_parameter(first_parameter_ + i, std::move(value));
  }
}

}  // namespace pg_gpu::engine::out_of_core

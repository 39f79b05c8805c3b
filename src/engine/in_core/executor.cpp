#include "engine/in_core/executor.h"

#include <algorithm>
#include <map>

#include "device/failure.h"
#include "engine/exec/decompression.h"
#include "engine/exec/download.h"
#include "engine/exec/launch.h"
#include "engine/exec/materialize.h"
#include "engine/exec/needs.h"
#include "engine/exec/row_range.h"
#include "engine/in_core/group_join.h"
#include "engine/in_core/late_decompression.h"
#include "engine/in_core/pushdown.h"
#include "engine/in_core/recursion.h"
#include "engine/in_core/sampling.h"
#include "engine/in_core/transfer.h"
#include "engine/operators/compaction.h"
#include "engine/operators/operators.h"
#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using plan::Expression;
using plan::OperatorId;

// What an operator's parents want of it.
struct Demand {
  const Needed& columns;
  std::uint64_t rows;  // They will look at no more than these.
  double estimated_rows;
  const Transfers& transfers;           // All that have come to the operator,
  std::vector<Transfers> beneath = {};  // and those that go on to each child, if any do.

  Transfers for_child(std::size_t place) const {
    return beneath.empty() ? Transfers() : beneath[place];
  }
};

bool yields_only_some(const plan::Operator& node) {
  const auto* join = std::get_if<plan::Join>(&node.step);
  return join != nullptr && (join->nearest || !join->leaders.empty());
}

// What the steps of one recursion share.
struct Iteration {
  Flow level;
  std::map<OperatorId, Flow> fixed = {};  // Of the children that are the same in each step.
  std::map<const plan::Join*, IteratedJoin> joins = {};
  std::map<OperatorId, std::uint64_t> rows = {};  // Of the iterated operators, in all steps so far.
};

// Builds the operators' flows, children first.
class Executor {
 public:
  Executor(Context& context, const plan::Fragment& fragment,
           const std::vector<std::shared_ptr<const Relation>>& inputs)
      : context_(context),
        fragment_(fragment),
        inputs_(inputs),
        is_iterated_(plan::find_iterated(fragment)),
        decompressor_(context, inputs) {
    std::vector<std::size_t> widths;
    widths.reserve(inputs.size());
    for (const auto& input : inputs) widths.push_back(input->layouts.size());
    needs_ = needs_of(fragment, widths);
    for (const Need& need : needs_) readers_left_.push_back(need.readers);
    pushed_ = may_drop_early() ? push_down_readers_conditions(fragment, needs_)
                               : std::vector<PushedDown>(needs_.size());
    std::vector<Needed> compressed;
    compressed.reserve(inputs.size());
    for (const auto& input : inputs) compressed.push_back(compressed_columns(*input));
    decompression_ = plan_decompression(fragment, needs_, pushed_, compressed);
  }

  Table run() {
    for (const plan::ComputedParameter& each : fragment_.computed) {
      context_.set_parameter(each.parameter, only_value(each.source));
    }
    return materialize(context_, open(fragment_.operators.size() - 1));
  }

 private:
  // EXPLAIN ANALYZE shows the rows that each operator has by the plan.
  bool may_drop_early() const { return !context_.request().count_rows; }

  plan::Value only_value(OperatorId id) {
    const Table table = materialize(context_, open(id, {}, 2), 2);
    if (table.rows > 1) throw several_rows();
    return table.rows == 0 ? plan::Null{} : download(context_, table).columns.at(0).value(0);
  }

  // Several parents each get a copy of the flow. They share all that it has built or written, and
  // repeat only its last pipeline, which has no choice of rows.
  Flow open(OperatorId id, const Transfers& transfers = {}, std::uint64_t rows = UINT64_MAX) {
    if (iteration_ != nullptr && !is_iterated_[id]) return open_fixed(id);
    if (needs_.at(id).readers == 1) return build(id, transfers, rows);
    auto found = shared_.find(id);
    if (found == shared_.end()) {
      found = shared_.emplace(id, build(id, {}, UINT64_MAX)).first;
      if (found->second.is_dear) compact(context_, found->second);
    }
    Flow flow =
        --readers_left_[id] == 0 ? std::move(shared_.extract(found).mapped()) : found->second;
    if (readers_left_[id] == 0) readers_left_[id] = needs_[id].readers;  // For the next step.
    for (const Transfer& each : transfers) test_keys(context_, flow, each);
    return flow;
  }

  // It takes no transfers, which would hold for one step only.
  Flow open_fixed(OperatorId id) {
    if (!iteration_->fixed.contains(id)) {
      Iteration* const iteration = std::exchange(iteration_, nullptr);
      Flow flow = open(id);
      if (flow.is_dear) compact(context_, flow);
      iteration_ = iteration;
      iteration_->fixed.emplace(id, std::move(flow));
    }
    return iteration_->fixed.at(id);
  }

  // Returns those that cannot go further down.
  Transfers pass_down(OperatorId id, Demand& demand) const {
    constexpr std::size_t most_of_a_child = 8;
    Transfers ending;
    if (demand.transfers.empty()) return ending;
    demand.beneath.resize(plan::children_of(fragment_.operators[id]).size());
    for (const Transfer& each : demand.transfers) {
      const std::vector<Passage> passages = passages_of(fragment_, needs_, id, each.column);
      if (passages.empty()) ending.push_back(each);
      for (const Passage& passage : passages) {
        if (Transfers& all = demand.beneath[passage.place]; all.size() < most_of_a_child)
          all.push_back(
              {each.keys, passage.column, each.is_past_breaker || passage.breaks_pipeline});
      }
    }
    return ending;
  }

  Flow build(OperatorId id, const Transfers& transfers, std::uint64_t rows) {
    const plan::Operator& node = fragment_.operators[id];
    Demand demand{needs_[id].columns, rows, node.estimated_rows, transfers};
    const Transfers ending = pass_down(id, demand);
    Flow flow = std::visit([&](const auto& step) { return flow_of(step, demand); }, node.step);
    for (const Transfer& each : ending) test_keys(context_, flow, each);
    if (const Needed& read = decompression_[id].ending; std::ranges::count(read, true) != 0) {
      flow.keep_only(demand.columns);
      flow = decompressor_.decompressed(flow, read,
                                        pushed_[id].conditions.empty() ? rows : UINT64_MAX);
    }
    for (const Expression& condition : pushed_[id].conditions) flow.add_condition(condition);
    flow.keep_only(demand.columns);
    const double share = passing_share(transfers);
    const bool is_tested =
        std::ranges::any_of(transfers, [](const Transfer& each) { return each.keys->passing < 1; });
    double expected = node.estimated_rows * flow.correction * share;
    if (std::holds_alternative<plan::Join>(node.step))
      expected = std::max(expected, std::exchange(flow.rows_by_ranges, 0));
    if (std::holds_alternative<plan::Aggregate>(node.step))
      expected = std::min(expected, flow.estimated_rows);
    const bool rows_are_known = flow.pipeline.keeps_every_row();
    flow.estimated_rows = rows_are_known ? flow.row_bound : std::min(expected, flow.row_bound);
    flow.correction = std::max(flow.estimated_rows / std::max(node.estimated_rows, 1.0), 1.0);
    if (!context_.request().count_rows) {
      note_origin(flow, id, rows == UINT64_MAX && !yields_only_some(node),
                  is_tested || pushed_[id].loses_rows);
      return flow;
    }
    if (is_iterated_[id]) iteration_->rows[id] += std::exchange(context_.operator_rows[id], 0);
    if (rows_are_known) {
      context_.operator_rows[id] = flow.source->visible_rows();
    } else {
      flow.pipeline.add_step(codegen::Count{static_cast<std::uint32_t>(flow.counted.size())});
      flow.counted.push_back(id);
    }
    return flow;
  }

  // For the planner, which wants the true rows of scans and joins.
  void note_origin(Flow& flow, OperatorId id, bool is_read_in_full, bool is_thinned) {
    const bool has_all_rows = is_read_in_full && !is_thinned;
    const auto& step = fragment_.operators[id].step;
    if (std::holds_alternative<plan::Project>(step) && has_all_rows) return;
    flow.origin.reset();
    if (has_all_rows) flow.origin = {id, flow.pipeline.steps().size()};
    const auto* filter = std::get_if<plan::Filter>(&step);
    if (context_.request().samples_filters && !is_thinned && filter != nullptr &&
        filter->conditions.size() > 1 &&
        std::holds_alternative<plan::Scan>(fragment_.operators[filter->child].step)) {
      context_.operator_rows[id] = estimate_rows(context_, flow);
    }
  }

  Flow flow_of(const plan::Scan& scan, const Demand& /*demand*/) {
    return Flow::over(inputs_[scan.input]);
  }

  Flow flow_of(const plan::Filter& filter, const Demand& demand) {
    Flow flow = open(filter.child, demand.for_child(0));
    const Needed& compressed = decompression_[filter.child].carried;
    Needed read(compressed.size());
    std::vector<Expression> later;
    for (const Expression& condition : filter.conditions) {
      bool waits = !later.empty() && (fragment_.hides_rows || !may_come_first(condition));
      plan::for_each_column(condition, [&](const Expression& column) {
        if (!compressed.empty() && compressed[column.index]) waits = read[column.index] = true;
      });
      waits ? later.push_back(condition) : flow.add_condition(condition);
    }
    if (later.empty()) return flow;
    return append(context_, decompressor_.filtered(flow, later, read, demand.columns, demand.rows),
                  demand.rows);
  }

  Flow flow_of(const plan::Project& project, const Demand& demand) {
    Flow flow = open(project.child, demand.for_child(0), demand.rows);
    flow.project(project.columns, demand.columns);
    return flow;
  }

  std::pair<Flow, Flow> open_sides(const plan::Join& step, const Demand& demand) {
    const auto open_side = [&](bool is_left, Transfers transfers) {
      std::ranges::copy(demand.for_child(is_left ? 0 : 1), std::back_inserter(transfers));
      const bool is_limited = is_left && step.kind == plan::JoinKind::any;
      return open(is_left ? step.left : step.right, transfers,
                  is_limited ? demand.rows : UINT64_MAX);
    };
    const bool may_transfer = may_drop_early() && iteration_ == nullptr;
    const TransferPlan order =
        may_transfer ? plan_transfer(context_, fragment_, needs_, step) : TransferPlan();
    Flow first = open_side(order.starts_left, {});
    Flow second =
        open_side(!order.starts_left,
                  may_transfer ? transfers_from(context_, first, step, order) : Transfers());
    if (!order.starts_left) std::swap(first, second);
    return {std::move(first), std::move(second)};
  }

  Flow flow_of(const plan::Join& step, const Demand& demand) {
    auto [left, right] = open_sides(step, demand);
    if (is_iterated_[step.left] == is_iterated_[step.right])
      return ranked_join(context_, step, std::move(left), std::move(right), demand.columns);
    IteratedJoin& iterated =
        iteration_->joins.try_emplace(&step, is_iterated_[step.right]).first->second;
    return iterated.join(context_, step, std::move(left), std::move(right), demand.columns);
  }

  Flow flow_of(const plan::Recursion& recursion, const Demand& /*demand*/) {
    Iteration iteration;
    Flow all = recurse(context_, recursion, open(recursion.anchor), [&](Flow level) {
      iteration.level = std::move(level);
      iteration_ = &iteration;
      Flow next = open(recursion.step);
      iteration_ = nullptr;
      return next;
    });
    for (const auto& [id, rows] : iteration.rows) context_.operator_rows[id] += rows;
    return all;
  }

  Flow flow_of(const plan::WorkTable& /*table*/, const Demand& /*demand*/) {
    if (iteration_ == nullptr) throw std::invalid_argument("a work table outside a recursion");
    return iteration_->level;
  }

  Flow flow_of(const plan::Aggregate& step, const Demand& demand) {
    if (may_drop_early() && demand.transfers.empty() && is_group_join(fragment_, needs_, step)) {
      const auto& join = std::get<plan::Join>(fragment_.operators[step.child].step);
      auto [left, right] = open_sides(join, {needs_[step.child].columns, UINT64_MAX, 0, {}});
      return group_join(context_, step, join, std::move(left), std::move(right),
                        demand.estimated_rows);
    }
    Flow input = open(step.child, demand.for_child(0));
    // The planner expects no more groups than rows.
    const bool is_capped =
        2 * demand.estimated_rows > fragment_.operators[step.child].estimated_rows;
    const double correction = is_capped && !step.keys.empty() ? input.correction : 1;
    const double expected = demand.estimated_rows * correction * passing_share(demand.transfers);
    Flow groups = aggregate(context_, step, std::move(input), expected);
    groups.correction = correction;
    return groups;
  }

  Flow flow_of(const plan::Sort& step, const Demand& demand) {
    return sort(context_, step, open(step.child, demand.for_child(0)), demand.columns, demand.rows);
  }

  Flow flow_of(const plan::Append& step, const Demand& demand) {
    std::vector<Flow> children;
    for (const OperatorId child : step.children) {
      children.push_back(open(child, demand.for_child(children.size()), demand.rows));
      children.back().keep_only(demand.columns);
    }
    return append(context_, std::move(children), demand.rows);
  }

  Flow flow_of(const plan::Evaluate& step, const Demand& demand) {
    Flow flow = open(step.child, demand.for_child(0), demand.rows);
    if (!demand.columns.end()[-2]) return flow;
    return evaluate(context_, step, std::move(flow));
  }

  Flow flow_of(const plan::Expand& step, const Demand& demand) {
    return expand(context_, step, open(step.child, demand.for_child(0)), demand.columns);
  }

  Flow flow_of(const plan::Window& step, const Demand& demand) {
    return window(context_, step, open(step.child, demand.for_child(0)));
  }

  Flow flow_of(const plan::Limit& limit, const Demand& demand) {
    const RowRange range = range_of(context_, limit);
    Flow flow = open(limit.child, {}, range.end);
    flow.keep_only(demand.columns);
    return Flow::over(without_first(context_, materialize(context_, flow, range.end), range.first));
  }

  Context& context_;
  const plan::Fragment& fragment_;
  const std::vector<std::shared_ptr<const Relation>>& inputs_;
  std::vector<bool> is_iterated_;
  Iteration* iteration_ = nullptr;  // While iterated operators are being opened.
  Decompressor decompressor_;
  std::vector<Need> needs_;
  std::vector<Decompression> decompression_;
  std::vector<std::size_t> readers_left_;
  std::vector<PushedDown> pushed_;
  std::map<OperatorId, Flow> shared_;
};

}  // namespace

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

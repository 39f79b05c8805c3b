#include "engine/pieces/executor.h"

#include <algorithm>
#include <map>

#include "engine/executor.h"
#include "engine/materialize.h"
#include "engine/needs.h"
#include "engine/operators.h"
#include "engine/pieces/operators.h"

namespace pg_gpu::engine::pieces {
namespace {

using plan::OperatorId;

// Has each operator push its pieces to its parent.
class Executor {
 public:
  Executor(Workspace& workspace, const plan::Fragment& fragment, std::deque<Input>& inputs)
      : workspace_(workspace), context_(workspace.context), fragment_(fragment), inputs_(inputs) {
    std::vector<std::size_t> widths;
    widths.reserve(inputs.size());
    for (Input& input : inputs) widths.push_back(input.relation()->layouts.size());
    needs_ = needs_of(fragment, widths);
    for (const plan::Operator& each : fragment.operators) {
      ordered_.push_back(std::visit([&](const auto& step) { return is_ordered(step); }, each.step));
    }
  }

  void run(const std::function<void(column::Batch)>& deliver) {
    for (const plan::ComputedParameter& each : fragment_.computed) {
      context_.set_parameter(each.parameter, only_value(each.source));
    }
    Pace pace;
    open(fragment_.operators.size() - 1)([&](const Flow& piece) {
      return workspace_.download_in_parts(piece, pace, [&](Rows rows) {
        deliver(std::move(rows.batch));
        return true;
      });
    });
  }

 private:
  struct Demand {
    OperatorId id;
    const Needed& columns;
    std::uint64_t rows;  // The parents will look at no more than these.
    const Visit& visit;
  };

  static bool is_ordered(const plan::Sort& /*sort*/) { return true; }
  static bool is_ordered(const plan::Scan& /*scan*/) { return false; }
  static bool is_ordered(const plan::Append& /*append*/) { return false; }
  static bool is_ordered(const plan::Aggregate& /*aggregate*/) { return false; }
  static bool is_ordered(const plan::Filter& /*filter*/) { return false; }
  bool is_ordered(const plan::Join& join) const {
    return join.kind == plan::JoinKind::any && ordered_[join.left];
  }
  bool is_ordered(const auto& step) const { return ordered_[step.child]; }

  double estimate(OperatorId id) const {
    return std::max(fragment_.operators[id].estimated_rows, 1.0);
  }

  plan::Value only_value(OperatorId id) {
    plan::Value value = plan::Null{};
    std::uint64_t count = 0;
    open(id, 2)([&](const Flow& piece) {
      const column::Batch batch = workspace_.download(piece, 2).batch;
      count += batch.rows;
      if (count > 1) throw several_rows();
      if (batch.rows == 1) value = batch.columns.at(0).value(0);
      return true;
    });
    return value;
  }

  // What several parents read is computed once, and stowed.
  Pieces open(OperatorId id, std::uint64_t rows = UINT64_MAX) {
    return [this, id, rows](const Visit& visit) {
      std::size_t& readers = needs_.at(id).readers;
      auto found = shared_.find(id);
      if (found == shared_.end()) {
        if (readers == 1 || std::holds_alternative<plan::Scan>(fragment_.operators[id].step)) {
          return produce(id, rows, visit);
        }
        const Pieces all = [&](const Visit& stow) { return produce(id, UINT64_MAX, stow); };
        found = shared_.emplace(id, workspace_.collect(all)).first;
      }
      const Pieces again = workspace_.pieces_of(found->second);
      if (--readers == 0) shared_.erase(found);
      return again(visit);
    };
  }

  bool produce(OperatorId id, std::uint64_t rows, const Visit& visit) {
    const plan::Operator& node = fragment_.operators[id];
    std::uint64_t count = 0;
    const Visit hand_on = [&](Flow piece) {
      piece.keep_only(needs_[id].columns);
      piece.ordered = ordered_[id];
      piece.estimated_rows = piece.pipeline.keeps_every_row()
                                 ? piece.row_bound
                                 : std::min(piece.estimated_rows, piece.row_bound);
      if (context_.counts_rows()) context_.operator_rows[id] = count += rows_of(piece);
      return visit(std::move(piece));
    };
    const Demand demand{id, needs_[id].columns, rows, hand_on};
    return std::visit([&](const auto& step) { return pieces_of(step, demand); }, node.step);
  }

  std::uint64_t rows_of(const Flow& piece) {
    if (piece.pipeline.keeps_every_row()) return piece.source->visible_rows();
    const Context::Scope scope(context_);
    const plan::Aggregate count{
        0, {}, {{plan::AggregateFunction::count, {plan::Kind::int64}, {}, {}}}};
    return workspace_.download(engine::aggregate(context_, count, piece, 1))
        .batch.columns[0]
        .integer(0)
        .value();
  }

  bool pieces_of(const plan::Scan& scan, const Demand& demand) {
    Input& input = inputs_.at(scan.input);
    const bool all_stowed = input.relation()->chunks.empty() && !input.stowed().blocks.empty();
    if (!all_stowed && !demand.visit(Flow::over(input.relation()))) return false;
    return input.stowed().blocks.empty() ||
           workspace_.pieces_of(input.stowed(), &demand.columns)(demand.visit);
  }

  bool pieces_of(const plan::Filter& filter, const Demand& demand) {
    return open(filter.child)([&](Flow piece) {
      for (const plan::Expression& condition : filter.conditions) piece.add_condition(condition);
      piece.estimated_rows *= estimate(demand.id) / estimate(filter.child);
      return demand.visit(std::move(piece));
    });
  }

  bool pieces_of(const plan::Project& step, const Demand& demand) {
    return open(step.child, demand.rows)([&](Flow piece) {
      piece.project(step.columns, demand.columns);
      return demand.visit(std::move(piece));
    });
  }

  bool pieces_of(const plan::Join& step, const Demand& demand) {
    const double growth = estimate(demand.id) / std::max(estimate(step.left), estimate(step.right));
    return join(workspace_, step, {open(step.left), estimate(step.left)},
                {open(step.right), estimate(step.right)}, demand.columns, ordered_[demand.id],
                [&](Flow piece) {
                  piece.estimated_rows *= growth;
                  return demand.visit(std::move(piece));
                });
  }

  bool pieces_of(const plan::Aggregate& step, const Demand& demand) {
    // Rows that lie far apart make more groups in each piece than their share.
    const double groups_per_row = std::min(4 * estimate(demand.id) / estimate(step.child), 1.0);
    return aggregate(workspace_, step, open(step.child), groups_per_row, demand.visit);
  }

  bool pieces_of(const plan::Sort& step, const Demand& demand) {
    return sort(workspace_, step, open(step.child), demand.columns, demand.rows, demand.visit);
  }

  bool pieces_of(const plan::Append& step, const Demand& demand) {
    return std::ranges::all_of(
        step.children, [&](OperatorId child) { return open(child, demand.rows)(demand.visit); });
  }

  bool pieces_of(const plan::Evaluate& step, const Demand& demand) {
    if (!demand.columns.end()[-2]) return open(step.child, demand.rows)(demand.visit);
    if (step.ranks) return rank(workspace_, step, open(step.child), demand.visit);
    Pace pace;
    const auto make = [&](Flow part) { return evaluate(context_, step, std::move(part)); };
    return open(step.child, demand.rows)(
        [&](const Flow& piece) { return workspace_.in_parts(piece, pace, make, demand.visit); });
  }

  bool pieces_of(const plan::Window& step, const Demand& demand) {
    return window(workspace_, step, open(step.child), demand.visit);
  }

  bool pieces_of(const plan::Limit& limit, const Demand& demand) {
    const RowRange range = range_of(context_, limit);
    std::uint64_t seen = 0;
    bool goes_on = true;
    const auto make = [&](Flow part) {
      part.keep_only(demand.columns);
      const Table table = materialize(context_, part, range.end - seen);
      return std::pair(table.rows,
                       without_first(context_, table, range.first - std::min(range.first, seen)));
    };
    const auto use = [&](std::pair<std::uint32_t, Table> made) {
      seen += made.first;
      goes_on = demand.visit(Flow::over(std::move(made.second)));
      return goes_on && seen < range.end;
    };
    Pace pace;
    open(limit.child,
         range.end)([&](const Flow& piece) { return workspace_.in_parts(piece, pace, make, use); });
    return goes_on;
  }

  Workspace& workspace_;
  Context& context_;
  const plan::Fragment& fragment_;
  std::deque<Input>& inputs_;
  std::vector<Need> needs_;
  std::vector<bool> ordered_;
  std::map<OperatorId, Stow> shared_;
};

}  // namespace

void execute(Workspace& workspace, const plan::Fragment& fragment, std::deque<Input>& inputs,
             const std::function<void(column::Batch)>& deliver) {
  Executor(workspace, fragment, inputs).run(deliver);
}

}  // namespace pg_gpu::engine::pieces

#include "engine/out_of_core/executor.h"

#include <algorithm>
#include <map>

#include "engine/exec/decompression.h"
#include "engine/exec/materialize.h"
#include "engine/exec/needs.h"
#include "engine/exec/row_range.h"
#include "engine/in_core/executor.h"
#include "engine/operators/operators.h"
#include "engine/out_of_core/loader.h"
#include "engine/out_of_core/operators.h"
#include "plan/traversal.h"

namespace pg_gpu::engine::out_of_core {
namespace {

using plan::OperatorId;

// It may have filled the memory because it is endless, and would then fill the disk too.
[[noreturn]] void refuse_recursion() {
  throw device::RunFailure(protocol::FailureKind::long_recursion,
                           "a statement with a recursion does not fit the memory");
}

// Has each operator push its pieces to its parent.
class Executor {
 public:
  Executor(Workspace& workspace, const plan::Fragment& fragment, std::deque<Input>& inputs)
      : workspace_(workspace), context_(workspace.context), fragment_(fragment), inputs_(inputs) {
    std::vector<std::size_t> widths;
    widths.reserve(inputs.size());
    for (Input& input : inputs) widths.push_back(input.relation()->layouts.size());
    needs_ = needs_of(fragment, widths);
    readings_.resize(inputs.size());
    for (const plan::Operator& each : fragment.operators) {
      if (const auto* scan = std::get_if<plan::Scan>(&each.step)) {
        readings_.at(scan->input) += needs_[ordered_.size()].readers;
      }
      ordered_.push_back(std::visit([&](const auto& step) { return is_ordered(step); }, each.step));
    }
  }

  std::vector<plan::SortKey> run(Delivery& delivery) {
    for (const plan::ComputedParameter& each : fragment_.computed) {
      context_.set_parameter(each.parameter, only_value(each.source));
    }
    Pace pace;
    const Visit deliver = [&](const Flow& piece) {
      return workspace_.download_in_parts(piece, pace, [&](Rows rows) {
        delivery.add(std::move(rows.batch));
        return true;
      });
    };
    const OperatorId root = fragment_.operators.size() - 1;
    if (const auto* output = std::get_if<plan::Project>(&fragment_.operators[root].step)) {
      const auto* order = std::get_if<plan::Sort>(&fragment_.operators[output->child].step);
      if (order != nullptr && needs_[output->child].readers == 1) {
        return deliver_sorted_runs(*output, *order, delivery, deliver);
      }
    }
    open(root)(deliver);
    return {};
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
  static bool is_ordered(const plan::Expand& /*expand*/) { return false; }
  static bool is_ordered(const plan::Filter& /*filter*/) { return false; }
  static bool is_ordered(const plan::Recursion& /*recursion*/) { refuse_recursion(); }
  static bool is_ordered(const plan::WorkTable& /*table*/) { refuse_recursion(); }
  bool is_ordered(const plan::Join& join) const {
    return join.kind == plan::JoinKind::any && ordered_[join.left];
  }
  bool is_ordered(const plan::Evaluate& step) const {
    return !step.neighbours && ordered_[step.child];
  }
  bool is_ordered(const auto& step) const { return ordered_[step.child]; }

  bool is_row_by_row(OperatorId id) const {
    const auto& step = fragment_.operators[id].step;
    if (const auto* filter = std::get_if<plan::Filter>(&step)) return is_row_by_row(filter->child);
    if (const auto* project = std::get_if<plan::Project>(&step))
      return is_row_by_row(project->child);
    return std::holds_alternative<plan::Scan>(step);
  }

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

  // The backend merges the runs of a last sort as it returns the rows, which saves them one trip to
  // the disk and one through the device. So the outputs are computed first, and the keys go along.
  std::vector<plan::SortKey> deliver_sorted_runs(const plan::Project& output, plan::Sort order,
                                                 Delivery& delivery, const Visit& deliver) {
    std::vector<plan::Expression> columns = output.columns;
    for (plan::SortKey& key : order.keys) {
      const std::size_t place = std::ranges::find(columns, key.value) - columns.begin();
      if (place == columns.size()) columns.push_back(key.value);
      key.value = plan::column(place, key.value.type);
    }
    // A sort by itself needs little room to work in, and longer runs are fewer to merge.
    if (is_row_by_row(order.child)) pulled_weight_ *= 3;
    const Needed all(columns.size(), true);
    const Pieces input = [&](const Visit& visit) {
      return open(order.child)([&](Flow piece) {
        piece.project(columns, all);
        return visit(std::move(piece));
      });
    };
    const auto offer = [&](column::Batch& run) {
      return delivery.offer_run(run, static_cast<double>(run.rows) / estimate(order.child));
    };
    sort(workspace_, order, input, all, UINT64_MAX, deliver, offer);
    std::vector<std::uint64_t>& rows = context_.operator_rows;
    rows.back() = rows[output.child] = rows[order.child];
    return std::move(order.keys);
  }

  // What several parents read is computed once, and spilled.
  Pieces open(OperatorId id, std::uint64_t rows = UINT64_MAX) {
    return [this, id, rows](const Visit& visit) {
      std::size_t& readers = needs_.at(id).readers;
      auto found = shared_.find(id);
      if (found == shared_.end()) {
        if (readers == 1 || std::holds_alternative<plan::Scan>(fragment_.operators[id].step)) {
          return produce(id, rows, visit);
        }
        const Pieces all = [&](const Visit& spilled) { return produce(id, UINT64_MAX, spilled); };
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
      if (context_.request().count_rows) context_.operator_rows[id] = count += rows_of(piece);
      return visit(std::move(piece));
    };
    const Demand demand{id, needs_[id].columns, rows, hand_on};
    return std::visit([&](const auto& step) { return pieces_of(step, demand); }, node.step);
  }

  std::uint64_t rows_of(const Flow& piece) {
    if (piece.pipeline.keeps_every_row()) return piece.source->visible_rows();
    const RunMemory::Scope scope(context_.memory());
    const plan::Aggregate count{
        0, {}, {{plan::AggregateFunction::count, {plan::Kind::int64}, {}, {}}}};
    return workspace_.download(engine::aggregate(context_, count, piece, 1))
        .batch.columns[0]
        .integer(0)
        .value();
  }

  // Tests those conditions of the scan's filter that need no compressed column. The filter tests
  // them once more.
  void filter_ahead(Flow& flow, OperatorId scan, const Needed& compressed) const {
    if (plan::count_parents(fragment_)[scan] != 1 || context_.request().count_rows) return;
    for (const plan::Operator& each : fragment_.operators) {
      const auto* filter = std::get_if<plan::Filter>(&each.step);
      if (filter == nullptr || filter->child != scan) continue;
      for (const plan::Expression& condition : filter->conditions) {
        bool is_early = may_come_first(condition);
        plan::for_each_column(condition, [&](const plan::Expression& column) {
          is_early = is_early && !compressed[column.index];
        });
        if (is_early) flow.add_condition(condition);
      }
    }
  }

  // Compressed texts are decompressed a piece at a time.
  bool visit_cached(const std::shared_ptr<const Relation>& relation, const Demand& demand) {
    Flow flow = Flow::over(relation);
    Needed compressed = compressed_columns(*relation);
    for (std::size_t i = 0; i < compressed.size(); ++i)
      compressed[i] = compressed[i] && demand.columns[i];
    if (std::ranges::count(compressed, true) == 0) return demand.visit(std::move(flow));
    filter_ahead(flow, demand.id, compressed);
    flow.keep_only(demand.columns);
    std::uint64_t weight = weight_of_a_row * relation->all_rows();
    for (const Chunk& chunk : relation->chunks) weight += decompressed_bytes(chunk);
    Pace pace(workspace_.piece_weight() / (weight / relation->all_rows()) + 1);
    Decompressor decompressor(context_, {&relation, 1});
    const auto make = [&](const Flow& part) { return decompressor.decompressed(part, compressed); };
    return workspace_.in_parts(flow, pace, make, demand.visit);
  }

  bool pieces_of(const plan::Scan& scan, const Demand& demand) {
    Input& input = inputs_.at(scan.input);
    if (readings_[scan.input] > 1) input.spill_the_rest();
    const SpilledRows& spilled = input.spilled();
    const bool is_elsewhere = input.relation()->chunks.empty() && !spilled.blocks.empty();
    if (!is_elsewhere && !visit_cached(input.relation(), demand)) return false;
    if (!spilled.blocks.empty() && !workspace_.pieces_of(spilled, &demand.columns)(demand.visit)) {
      return false;
    }
    while (input.has_more()) {
      const RunMemory::Scope scope(context_.memory());
      Loader loader(context_, spilled, &demand.columns);
      while (input.has_more() && loader.weight() <= pulled_weight_ / 2) {
        loader.add(input.pull(pulled_weight_));
      }
      if (loader.weight() != 0 && !demand.visit(loader.finish(workspace_.forms_seen))) return false;
    }
    return true;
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

  bool pieces_of(const plan::Expand& step, const Demand& demand) {
    Pace pace;
    const auto make = [&](Flow part) {
      part.ordered = false;
      return expand(context_, step, std::move(part), demand.columns);
    };
    return open(step.child)(
        [&](const Flow& piece) { return workspace_.in_parts(piece, pace, make, demand.visit); });
  }

  bool pieces_of(const plan::Window& step, const Demand& demand) {
    return window(workspace_, step, open(step.child), demand.visit);
  }

  static bool pieces_of(const plan::Recursion& /*step*/, const Demand& /*demand*/) {
    refuse_recursion();
  }
  static bool pieces_of(const plan::WorkTable& /*step*/, const Demand& /*demand*/) {
    refuse_recursion();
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
  std::uint64_t pulled_weight_ = workspace_.piece_weight();  // Of a piece that the backend reads.
  std::vector<Need> needs_;
  std::vector<bool> ordered_;
  std::vector<std::size_t> readings_;  // How often each input is scanned.
  std::map<OperatorId, SpilledRows> shared_;
};

}  // namespace

std::vector<plan::SortKey> execute(Workspace& workspace, const plan::Fragment& fragment,
                                   std::deque<Input>& inputs, Delivery& delivery) {
  return Executor(workspace, fragment, inputs).run(delivery);
}

}  // namespace pg_gpu::engine::out_of_core

#include <algorithm>
#include <utility>

#include "engine/exec/materialize.h"
#include "engine/operators/operators.h"
#include "engine/out_of_core/long_partition.h"
#include "engine/out_of_core/operators.h"

namespace pg_gpu::engine::out_of_core {
namespace {

using plan::AggregateFunction;

constexpr plan::Type int64{plan::Kind::int64};

// Each piece ends with a whole partition, or, if it has only one, where that can be cut.
class PieceWindow {
 public:
  PieceWindow(Workspace& workspace, const plan::Window& window, const Visit& visit)
      : workspace_(workspace), context_(workspace.context), window_(window), visit_(visit) {}

  bool run(SpilledRows all) {
    pending_ = all.without_rows();
    for (std::size_t next = 0;;) {
      const std::uint64_t enough = std::max(workspace_.piece_weight() / 2, pending_.weight / 2 * 3);
      while (next < all.blocks.size() && pending_.weight <= enough) {
        pending_.add(std::exchange(all.blocks[next++], nullptr));
      }
      const RunMemory::Scope scope(context_.memory());
      const Table table = materialize(context_, workspace_.load(pending_));
      if (next == all.blocks.size()) return hand_on_whole(table, table.rows);
      const std::uint32_t whole = start_of_last(window_.partition, table, table.rows);
      if (!(whole != 0 ? hand_on_whole(table, whole) : hand_on_part(table))) return false;
    }
  }

 private:
  // Of the stretches of equal keys among the table's first `rows`.
  std::uint32_t start_of_last(const std::vector<plan::Expression>& keys, Table table,
                              std::uint32_t rows) {
    if (keys.empty()) return 0;
    table.rows = rows;
    Flow flow = Flow::over(std::move(table));
    const plan::Aggregate starts{
        0, keys, {{AggregateFunction::min, int64, flow.add_row_numbers(), {}}}};
    const plan::Aggregate last{
        0, {}, {{AggregateFunction::max, int64, plan::column(keys.size(), int64), {}}}};
    flow = engine::aggregate(context_, last, engine::aggregate(context_, starts, flow, rows), 1);
    return workspace_.download(flow).batch.columns[0].integer(0).value_or(0);
  }

  void keep_pending(const Table& table, std::uint32_t first) {
    workspace_.spill(pending_ = {},
                     workspace_.download(Flow::over(without_first(context_, table, first))));
  }

  bool hand_on_whole(Table table, std::uint32_t rows) {
    if (rows < table.rows) keep_pending(table, rows);
    table.rows = rows;
    if (!long_partition_)
      return visit_(engine::window(context_, window_, Flow::over(std::move(table))));
    const Table results = materialize(context_, long_partition_->window_over(std::move(table)));
    long_partition_->end();
    return visit_(Flow::over(without_first(context_, results, std::exchange(handed_on_, 0))));
  }

  // If it cannot, the piece grows until the partition ends, or the memory.
  bool hand_on_part(const Table& table) {
    if (!long_partition_) {
      if (const auto made = LongPartition::of(workspace_, window_, Flow::over(table)))
        long_partition_.emplace(*made);
      if (!long_partition_) return true;
    }
    LongPartition& partition = *long_partition_;
    const auto cut_at_most = [&](std::uint32_t place) {
      return partition.needs_whole_peers() ? start_of_last(window_.peers, table, place + 1) : place;
    };
    // The rows after the cut are there to be looked back at, and those after them to be looked
    // ahead to.
    const std::uint32_t reach = partition.reach();
    std::uint32_t cut = cut_at_most(table.rows - 1);
    if (reach != 0) cut = cut > 2 * reach ? cut_at_most(cut - 2 * reach) : 0;
    if (cut == 0) return true;

    keep_pending(table, cut);
    Table results = materialize(context_, partition.window_over(table), cut + reach + 1);
    partition.leave_behind(results, cut);
    results.rows = cut + reach;
    return visit_(Flow::over(without_first(context_, results, std::exchange(handed_on_, reach))));
  }

  Workspace& workspace_;
  Context& context_;
  const plan::Window& window_;
  const Visit& visit_;
  SpilledRows pending_;
  std::uint32_t handed_on_ = 0;  // Of the pending rows.
  std::optional<LongPartition> long_partition_;
};

}  // namespace

bool window(Workspace& workspace, const plan::Window& window, const Pieces& input,
            const Visit& visit) {
  // Spilled first, so that the sort beneath has let go of its memory.
  return PieceWindow(workspace, window, visit).run(workspace.collect(input));
}

}  // namespace pg_gpu::engine::out_of_core

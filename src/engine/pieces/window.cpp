#include <utility>

#include "engine/materialize.h"
#include "engine/operators.h"
#include "engine/pieces/operators.h"

namespace pg_gpu::engine::pieces {
namespace {

using plan::AggregateFunction;

constexpr plan::Type int64{plan::Kind::int64};

std::uint32_t start_of_last_partition(Workspace& workspace, const plan::Window& window,
                                      const Table& table) {
  if (window.partition.empty()) return 0;
  Flow flow = Flow::over(table);
  const plan::Aggregate starts{
      0, window.partition, {{AggregateFunction::min, int64, flow.add_row_numbers(), {}}}};
  const plan::Expression start = plan::column(window.partition.size(), int64);
  const plan::Aggregate last{0, {}, {{AggregateFunction::max, int64, start, {}}}};
  Context& context = workspace.context;
  flow = engine::aggregate(context, last, engine::aggregate(context, starts, flow, table.rows), 1);
  return workspace.download(flow).batch.columns[0].integer(0).value_or(0);
}

}  // namespace

// A piece's last partition may go on in the next, and waits for that.
bool window(Workspace& workspace, const plan::Window& window, const Pieces& input,
            const Visit& visit) {
  Context& context = workspace.context;
  // Set aside first, so that the sort beneath has let go of its memory.
  Stow all = workspace.collect(input);
  Stow pending = all.without_rows();
  std::uint64_t enough = workspace.piece_weight() / 2;
  for (std::size_t next = 0;;) {
    while (next < all.blocks.size() && pending.weight <= enough) {
      pending.add(std::exchange(all.blocks[next++], nullptr));
    }
    const Context::Scope scope(context);
    Table table = materialize(context, workspace.load(pending));
    const bool is_last = next == all.blocks.size();
    if (!is_last) {
      const std::uint32_t whole = start_of_last_partition(workspace, window, table);
      if (whole != 0) {
        const Table rest = without_first(context, table, whole);
        workspace.stow(pending = {}, workspace.download(Flow::over(rest)));
      }
      enough = std::max(workspace.piece_weight() / 2, pending.weight + pending.weight / 2);
      if (whole == 0) continue;
      table.rows = whole;
    }
    if (!visit(engine::window(context, window, Flow::over(std::move(table))))) return false;
    if (is_last) return true;
  }
}

}  // namespace pg_gpu::engine::pieces

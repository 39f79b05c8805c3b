#include "engine/out_of_core/workspace.h"

#include <algorithm>
#include <cmath>

#include "engine/exec/download.h"
#include "engine/exec/materialize.h"

namespace pg_gpu::engine::out_of_core {
namespace {

// The chunk, with all rows masked that are not from `first` to `end`.
Chunk masked(Context& context, Chunk chunk, std::uint32_t first, std::uint32_t end) {
  std::vector<std::uint8_t> before(whole_tiles(chunk.rows) / 8, 0xff);
  if (chunk.masked_rows != 0) {
    context.queue().download(before.data(), chunk.visible.data(), before.size());
    context.queue().wait();
  }
  std::vector<std::uint8_t> visible(before.size());
  chunk.rows = end;
  chunk.masked_rows = end;
  for (std::uint32_t row = first; row < end; ++row) {
    if ((before[row / 8] >> row % 8 & 1) == 0) continue;
    visible[row / 8] |= 1U << row % 8;
    --chunk.masked_rows;
  }
  chunk.visible = context.memory().allocate(visible.size());
  context.queue().upload(chunk.visible.data(), visible.data(), visible.size());
  return chunk;
}

}  // namespace

void Pace::failed_at(std::uint64_t rows) {
  rows_ = (rows + 1) / 2;
  successes_ = 0;
}

// What made it slow down may have been a few rows with many matches.
void Pace::succeeded() {
  if (++successes_ % 8 == 0) rows_ = 2 * rows();
}

Workspace::Workspace(Context& run, SpillSpace& space, std::uint64_t piece_weight,
                     std::uint64_t forced_weight)
    : context(run),
      room_for_joins(forced_weight != 0 ? std::min(forced_weight, piece_weight) : piece_weight),
      space_(space),
      piece_weight_(room_for_joins),
      most_rows_(forced_weight != 0 ? piece_weight_ / weight_of_a_row + 1 : UINT64_MAX) {}

Flow Workspace::load(const SpilledRows& spilled, const Needed* only) {
  Loader loader(context, spilled, only);
  for (const SpilledRows::Block& block : spilled.blocks) loader.add(*block->read());
  return loader.finish(forms_seen);
}

Pieces Workspace::pieces_of(const SpilledRows& spilled, const Needed* only) {
  return [this, only, all = spilled.pieces(piece_weight_)](const Visit& visit) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i + 1 < all.size()) {
        for (const SpilledRows::Block& block : all[i + 1].blocks) block->read_ahead();
      }
      const RunMemory::Scope scope(context.memory());
      if (!visit(load(all[i], only))) return false;
    }
    return true;
  };
}

Rows Workspace::download(const Flow& flow, std::uint64_t limit) {
  Table table = materialize(context, flow, limit);
  std::erase(table.columns, nullptr);
  return {flow.present(), engine::download(context, table)};
}

bool Workspace::download_in_parts(const Flow& flow, Pace& pace,
                                  const std::function<bool(Rows)>& use) {
  return in_parts(flow, pace, [&](const Flow& part) { return download(part); }, use);
}

SpilledRows Workspace::collect(const Pieces& pieces) {
  SpilledRows all;
  Pace pace;
  pieces([&](const Flow& piece) {
    all.ordered = piece.ordered;
    return download_in_parts(piece, pace, [&](Rows rows) {
      spill(all, std::move(rows));
      return true;
    });
  });
  return all;
}

// Slots may read tables at the row's own place, so a chunk cannot be cut, only masked. But masks
// cost the rows their order.
Flow Workspace::part_of(const Flow& flow, std::uint64_t first, std::uint64_t count) {
  if (flow.ordered && flow.drops_no_rows()) {
    const Table leading = materialize(context, flow, first + count);
    Flow part = Flow::over(gather(context, leading, nullptr, first, count));
    part.ordered = true;
    return part;
  }
  auto source = std::make_shared<Relation>();
  source->layouts = flow.source->layouts;
  std::uint64_t start = 0;
  for (const Chunk& chunk : flow.source->chunks) {
    const std::uint64_t from = std::clamp(first, start, start + chunk.rows) - start;
    const std::uint64_t to = std::clamp(first + count, start, start + chunk.rows) - start;
    start += chunk.rows;
    if (from == to) continue;
    source->chunks.push_back(to - from == chunk.rows ? chunk : masked(context, chunk, from, to));
  }
  return flow.part(std::move(source));
}

}  // namespace pg_gpu::engine::out_of_core

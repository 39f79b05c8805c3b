#include "engine/stow.h"

#include <algorithm>

#include "column/selection.h"

namespace pg_gpu::engine {

void Stow::add(SpillSpace& space, Rows rows, std::uint64_t block_weight) {
  column::Batch& batch = rows.batch;
  present = std::move(rows.present);
  types.clear();
  for (const column::Column& column : batch.columns) types.push_back(column.type);
  if (batch.rows == 0) return;

  constexpr std::uint64_t fewest_rows = 8;
  std::uint64_t step = std::max(batch.rows * block_weight / weight_of(batch), fewest_rows);
  if (step >= batch.rows) {
    add(std::make_shared<const SpillSpace::Block>(space, std::move(batch)));
    return;
  }
  if (step > kernel::tile_rows) step -= step % kernel::tile_rows;
  for (std::uint64_t first = 0; first < batch.rows; first += step) {
    add(std::make_shared<const SpillSpace::Block>(
        space, column::slice_rows(batch, first, std::min(step, batch.rows - first))));
  }
}

void Stow::add(Block block) {
  weight += block->weight();
  blocks.push_back(std::move(block));
}

void Stow::add(const Stow& other) {
  if (present.empty()) {
    present = other.present;
    types = other.types;
  }
  for (const Block& block : other.blocks) add(block);
}

std::uint64_t Stow::rows() const {
  std::uint64_t all = 0;
  for (const Block& block : blocks) all += block->rows();
  return all;
}

std::vector<Stow> Stow::pieces(std::uint64_t piece_weight) const {
  std::vector<Stow> all{without_rows()};
  for (const Block& block : blocks) {
    const Stow& last = all.back();
    if (last.blocks.size() >= 2 && last.weight + block->weight() > piece_weight) {
      all.push_back(without_rows());
    }
    all.back().add(block);
  }
  return all;
}

}  // namespace pg_gpu::engine

#include "engine/storage/spilled_rows.h"

#include <algorithm>
#include <utility>

#include "column/selection.h"
#include "engine/storage/storage.h"

namespace pg_gpu::engine {
namespace {

column::Batch without_idle_dictionaries(column::Batch batch) {
  for (column::Column& column : batch.columns) {
    if (!column.coded || column::is_worth_coding(column, batch.rows)) continue;
    const std::vector<std::uint64_t> offsets = std::exchange(column.dictionary, {});
    column.values = repack(column.values, batch.rows, [&](Int128 code) { return offsets[code]; });
    column.coded = false;
  }
  return batch;
}

}  // namespace

void SpilledRows::add(SpillSpace& space, Rows rows, std::uint64_t block_weight) {
  column::Batch batch = without_idle_dictionaries(std::move(rows.batch));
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
    column::Batch slice = column::slice_rows(batch, first, std::min(step, batch.rows - first));
    add(std::make_shared<const SpillSpace::Block>(space,
                                                  without_idle_dictionaries(std::move(slice))));
  }
}

void SpilledRows::add(Block block) {
  weight += block->weight();
  blocks.push_back(std::move(block));
}

void SpilledRows::add(const SpilledRows& other) {
  if (present.empty()) {
    present = other.present;
    types = other.types;
  }
  for (const Block& block : other.blocks) add(block);
}

std::uint64_t SpilledRows::rows() const {
  std::uint64_t all = 0;
  for (const Block& block : blocks) all += block->rows();
  return all;
}

std::vector<SpilledRows> SpilledRows::pieces(std::uint64_t piece_weight) const {
  std::vector<SpilledRows> all{without_rows()};
  for (const Block& block : blocks) {
    const SpilledRows& last = all.back();
    if (last.blocks.size() >= 2 && last.weight + block->weight() > piece_weight) {
      all.push_back(without_rows());
    }
    all.back().add(block);
  }
  return all;
}

}  // namespace pg_gpu::engine

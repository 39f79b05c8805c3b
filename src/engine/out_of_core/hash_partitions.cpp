#include "engine/out_of_core/hash_partitions.h"

#include <oneapi/tbb/parallel_for.h>

#include <array>
#include <cassert>
#include <utility>

#include "codegen/pipeline/hash_partition.h"
#include "column/selection.h"

namespace pg_gpu::engine::out_of_core {

void HashPartitions::add(const Flow& flow) {
  const bool is_large =
      flow.estimated_rows * weight_of_a_row > static_cast<double>(2 * workspace_.piece_weight());
  if (has_keys() && (is_large || !unspread_.fits(workspace_.piece_weight()))) {
    spread(flow);
    return;
  }
  workspace_.download_in_parts(flow, pace_, [&](Rows rows) {
    workspace_.spill(unspread_, std::move(rows));
    return true;
  });
}

void HashPartitions::add(const Pieces& pieces) {
  pieces([&](const Flow& piece) {
    add(piece);
    return true;
  });
}

void HashPartitions::spread(Flow flow) {
  assert(has_keys());
  std::vector<plan::Expression> keys;
  keys.reserve(keys_.size());
  for (const plan::Expression& key : keys_) keys.push_back(flow.bind(key));
  const auto read = [keys, level = level_](codegen::Scope& scope) {
    return codegen::hash_partition_of(scope, keys, level, count);
  };
  flow.add_column({plan::Kind::int32}, {read, false});

  workspace_.download_in_parts(flow, pace_, [&](Rows rows) {
    const column::Packed numbers = std::move(rows.batch.columns.back().values);
    rows.batch.columns.pop_back();
    rows.present.pop_back();
    std::array<std::vector<std::uint32_t>, count> members;
    for (std::uint32_t row = 0; row < rows.batch.rows; ++row) {
      members.at(static_cast<std::size_t>(numbers[row].value())).push_back(row);
    }
    std::array<column::Batch, count> batches;
    tbb::parallel_for(0, count, [&](int i) { batches[i] = select_rows(rows.batch, members[i]); });
    for (int i = 0; i < count; ++i)
      workspace_.spill(partitions_[i], {rows.present, std::move(batches[i])});
    return true;
  });
}

SpilledRows HashPartitions::all() const {
  SpilledRows all = unspread_;
  for (const SpilledRows& partition : partitions_) all.add(partition);
  return all;
}

std::vector<SpilledRows> HashPartitions::take_partitions() {
  if (!unspread_.present.empty()) {
    workspace_.pieces_of(std::exchange(unspread_, {}))([&](Flow piece) {
      spread(std::move(piece));
      return true;
    });
  }
  return std::exchange(partitions_, std::vector<SpilledRows>(count));
}

std::size_t end_of_piece(const std::vector<SpilledRows>& partitions, std::size_t first,
                         std::uint64_t weight) {
  std::uint64_t taken = partitions.at(first).weight;
  std::size_t end = first + 1;
  for (; end < partitions.size() && taken + partitions[end].weight <= weight; ++end) {
    taken += partitions[end].weight;
  }
  return end;
}

SpilledRows take_together(std::vector<SpilledRows>& partitions, std::size_t first,
                          std::size_t end) {
  SpilledRows all;
  for (std::size_t i = first; i < end; ++i) all.add(std::exchange(partitions[i], {}));
  return all;
}

}  // namespace pg_gpu::engine::out_of_core

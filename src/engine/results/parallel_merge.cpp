#include "engine/results/parallel_merge.h"

#include <algorithm>
#include <utility>

#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

constexpr std::size_t batches_ahead = 4;
constexpr std::uint64_t leaf_batch_bytes = 256 << 10;
constexpr std::uint64_t root_batch_bytes = 1 << 20;
// The root could take no more.
constexpr std::size_t most_leaves = 8;
// A disk that seeks for each small block would give a fraction of its rate.
constexpr std::uint64_t bytes_read_ahead = 512 << 10;

// A run's blocks lie end to end in stretches. On entering one, this gives the next.
std::optional<protocol::Extent> stretch_after(const protocol::Blocks& blocks, std::size_t number) {
  const auto begins_stretch = [&](std::size_t block) {
    return block % (bytes_read_ahead / blocks[0].size + 1) == 0 ||
           blocks[block].offset != blocks[block - 1].end();
  };
  const auto end_of = [&](std::size_t first) {
    std::size_t end = first + 1;
    while (end < blocks.size() && !begins_stretch(end)) ++end;
    return end;
  };
  if (!begins_stretch(number)) return std::nullopt;
  const std::size_t first = end_of(number);
  if (first == blocks.size()) return std::nullopt;
  return {{blocks[first].offset, blocks[end_of(first) - 1].end() - blocks[first].offset}};
}

}  // namespace

ParallelMerge::Leaf::Leaf(column::Merge merge) : merge_(std::move(merge)) {
  while (ordered_.size() < batches_ahead) order_batch();
}

void ParallelMerge::Leaf::order_batch() {
  ordered_.push_back(thread_.submit([this]() -> std::optional<column::Batch> {
    if (std::exchange(has_failed_, true)) return std::nullopt;
    column::Batch batch = column::gather_rows(merge_.select(leaf_batch_bytes).rows);
    if (!std::ranges::all_of(batch.columns, &column::Column::representable))
      throw device::unrepresentable("a numeric has too many digits");
    has_failed_ = false;
    return batch.rows != 0 ? std::optional(std::move(batch)) : std::nullopt;
  }));
}

std::optional<column::Batch> ParallelMerge::Leaf::next() {
  std::optional<column::Batch> batch = take_first(ordered_);
  order_batch();
  return batch;
}

ParallelMerge::ParallelMerge(const protocol::Print& request, device::MemoryBudget& host,
                             std::uint32_t threads)
    : runs_(request.stored.runs),
      lease_(host),
      file_(TemporaryFile::open(request.path)),
      blocks_read_(runs_.size()) {
  std::size_t leaves = std::min({most_leaves, std::size_t{threads} / 2, runs_.size() / 4});
  if (leaves == 1) leaves = 0;

  std::uint64_t bytes = (batches_ahead + 2) * leaves * leaf_batch_bytes;
  for (const protocol::Blocks& run : runs_)
    bytes += std::ranges::max(run, {}, &protocol::Extent::size).size;
  if (!lease_.try_to_reach(bytes))
    throw device::out_of_memory("needs more memory than pg_gpu.host_memory_limit allows");

  std::vector<column::Merge::Key> keys;
  keys.reserve(request.stored.merge_keys.size());
  for (const plan::SortKey& key : request.stored.merge_keys)
    keys.push_back(column::Merge::Key::of(key));
  const auto merge_of = [&](std::size_t first, std::size_t end) {
    return column::Merge(end - first, keys,
                         [this, first](std::size_t run) { return next_block(first + run); });
  };
  for (std::size_t leaf = 0; leaf < leaves; ++leaf)
    leaves_.emplace_back(
        merge_of(runs_.size() * leaf / leaves, runs_.size() * (leaf + 1) / leaves));
  if (leaves != 0) {
    root_.emplace(leaves, keys, [this](std::size_t leaf) { return leaves_[leaf].next(); });
  } else if (runs_.size() > 1) {
    root_ = merge_of(0, runs_.size());
  }
}

column::Selection ParallelMerge::next() {
  return root_ ? root_->select(root_batch_bytes)
               : column::Selection::all_of(next_block(0).value_or(column::Batch{}));
}

std::optional<column::Batch> ParallelMerge::next_block(std::size_t run) {
  const protocol::Blocks& blocks = runs_.at(run);
  if (blocks_read_[run] == blocks.size()) return std::nullopt;
  const std::size_t number = blocks_read_[run]++;
  if (const auto stretch = stretch_after(blocks, number)) file_.read_ahead(*stretch);
  return file_.read_batch(blocks[number]);
}

}  // namespace pg_gpu::engine

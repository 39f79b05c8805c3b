#include "engine/results/parallel_merge.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

constexpr std::size_t batches_ahead = 2;
// They should stay in a core's cache on their way to the root.
constexpr std::uint64_t leaf_batch_bytes = 256 << 10;
constexpr std::uint64_t root_batch_bytes = 1 << 20;
// The root could take no more.
constexpr std::size_t most_leaves = 6;
// A disk that seeks for each small block would give a fraction of its rate.
constexpr std::uint64_t bytes_read_ahead = 512 << 10;

}  // namespace

ParallelMerge::Stage::Stage(Make make) : make_(std::move(make)) {
  while (ordered_.size() < batches_ahead) order_one();
}

// After a failure, what it makes them of may be in no state to go on.
void ParallelMerge::Stage::order_one() {
  ordered_.push_back(thread_.submit([this] {
    Make make = std::exchange(make_, nullptr);
    std::optional<column::Batch> batch = make();
    make_ = std::move(make);
    return batch;
  }));
}

std::optional<column::Batch> ParallelMerge::Stage::next() {
  std::optional<column::Batch> batch = ordered_.front().get();
  ordered_.pop_front();
  order_one();
  return batch;
}

ParallelMerge::ParallelMerge(const protocol::Print& request, device::MemoryBudget& host,
                             std::uint32_t threads)
    : request_(request),
      lease_(host),
      file_(TemporaryFile::open(request.path)),
      blocks_read_(request.stored.runs.size()) {
  const std::size_t runs = blocks_read_.size();
  std::size_t leaves = std::min({most_leaves, std::size_t{threads} / 2, runs / 4});
  if (leaves == 1) leaves = 0;

  std::uint64_t bytes = (batches_ahead + 2) * (leaves * leaf_batch_bytes + root_batch_bytes);
  for (const protocol::Blocks& run : request.stored.runs)
    bytes += run.empty() ? 0 : std::ranges::max(run, {}, &protocol::Extent::size).size;
  if (!lease_.try_to_reach(bytes))
    throw device::out_of_memory("needs more memory than pg_gpu.host_memory_limit allows");

  for (std::size_t leaf = 0; leaf < leaves; ++leaf) {
    const std::size_t first = runs * leaf / leaves;
    const auto of_own_run = [this, first](std::size_t run) { return next_block(first + run); };
    leaves_.emplace_back(merging(runs * (leaf + 1) / leaves - first, of_own_run, leaf_batch_bytes));
  }
  const auto of_leaf = [this](std::size_t leaf) { return leaves_[leaf].next(); };
  const auto of_run = [this](std::size_t run) { return next_block(run); };
  if (runs == 1) {
    root_.emplace([of_run] { return of_run(0); });
  } else {
    root_.emplace(leaves != 0 ? merging(leaves, of_leaf, root_batch_bytes)
                              : merging(runs, of_run, root_batch_bytes));
  }
}

ParallelMerge::Stage::Make ParallelMerge::merging(std::size_t runs,
                                                  column::Merge::NextBlock next_block,
                                                  std::uint64_t batch_bytes) const {
  std::vector<column::Merge::Key> keys;
  for (const plan::SortKey& key : request_.stored.merge_keys)
    keys.push_back({key.value.index, key.descending, key.nulls_first});
  const auto merge = std::make_shared<column::Merge>(runs, std::move(keys), std::move(next_block));
  return [merge, batch_bytes]() -> std::optional<column::Batch> {
    column::Batch batch = merge->next_batch(batch_bytes);
    if (batch.rows == 0) return std::nullopt;
    if (!std::ranges::all_of(batch.columns, &column::Column::representable))
      throw device::unrepresentable("a numeric has too many digits");
    return batch;
  };
}

std::optional<column::Batch> ParallelMerge::next_block(std::size_t run) {
  const protocol::Blocks& blocks = request_.stored.runs[run];
  if (blocks_read_[run] == blocks.size()) return std::nullopt;
  const std::size_t number = blocks_read_[run]++;
  const protocol::Extent block = blocks[number];
  // Blocks lie end to end in stretches. On entering one, it asks for the next.
  const auto follows = [&](std::size_t later) {
    return later % (bytes_read_ahead / blocks[0].size + 1) != 0 &&
           blocks[later].offset == blocks[later - 1].end();
  };
  const auto stretch_end = [&](std::size_t first) {
    while (++first < blocks.size() && follows(first)) {
    }
    return first;
  };
  if (!follows(number)) {
    if (const std::size_t first = stretch_end(number); first < blocks.size()) {
      const std::uint64_t start = blocks[first].offset;
      file_.read_ahead({start, blocks[stretch_end(first) - 1].end() - start});
    }
  }
  return file_.read_batch(block);
}

}  // namespace pg_gpu::engine

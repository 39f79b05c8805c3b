#include "engine/results/delivery.h"

#include <algorithm>
#include <utility>

#include "column/selection.h"
#include "protocol/encoding.h"

namespace pg_gpu::engine {
namespace {

// A block costs its reader one call.
constexpr double least_block_bytes = 4 << 10;
constexpr double most_block_bytes = 256 << 10;
// Leaves room for more runs than were estimated.
constexpr double planned_use = 0.8;
constexpr double bytes_of_a_task = 8 << 20;
constexpr std::size_t bytes_written_at_once = 512 << 10;
// A file system lets one write at a time, and encoding takes about twice as long.
constexpr std::uint32_t most_writers = 4;

std::uint64_t dictionary_bytes(const column::Batch& rows) {
  std::uint64_t bytes = 0;
  for (const column::Column& column : rows.columns)
    bytes += column.coded ? column.texts.bytes.size() : 0;
  return bytes;
}

double bytes_of_a_row(const column::Batch& rows) {
  return static_cast<double>(column::memory_of(rows)) / static_cast<double>(rows.rows);
}

// A block has its own copy of each coded text that it uses. So it grows until that is in proportion
// to its share of the rows, or the blocks together would be many times the whole.
template <typename Visit>
void for_each_block(const column::Batch& rows, std::uint64_t first, std::uint64_t end,
                    double block_bytes, const Visit& visit) {
  constexpr double slack = 4;
  const double row_bytes = bytes_of_a_row(rows);
  auto step = static_cast<std::uint64_t>(block_bytes / row_bytes) + 1;
  const auto exceeds_share = [&](std::uint64_t bytes) {
    return static_cast<double>(bytes) > slack * row_bytes * static_cast<double>(step);
  };
  while (first < end) {
    const auto slice = [&](std::uint64_t count) {
      return column::slice_rows(rows, first, std::min(count, end - first));
    };
    column::Batch block = slice(step);
    while (exceeds_share(dictionary_bytes(block))) block = slice(step *= 2);
    // Long plain texts may lie together.
    while (block.rows > 1 && exceeds_share(column::memory_of(block) - dictionary_bytes(block))) {
      block = slice(block.rows / 2);
    }
    first += block.rows;
    visit(block);
  }
}

}  // namespace

Delivery::Delivery(const Backend& backend, SpillSpace& space, device::MemoryBudget& host,
                   std::uint64_t result_bytes, std::uint32_t threads)
    : backend_(backend),
      space_(space),
      result_bytes_(result_bytes),
      threads_(std::min(threads, most_writers)),
      lease_(host),
      spared_(host.limit() / 2) {}

bool Delivery::offer_run(column::Batch& rows, double share) {
  const double block_bytes = std::clamp(planned_use * share * static_cast<double>(result_bytes_),
                                        least_block_bytes, most_block_bytes);
  const auto expected =
      std::min(column::memory_of(rows),
               static_cast<std::uint64_t>(std::max(block_bytes, bytes_of_a_row(rows))));
  takes_runs_ = takes_runs_ && bytes_to_merge_ + expected <= result_bytes_;
  if (!takes_runs_) return false;
  stored_.runs.emplace_back();
  bytes_to_merge_ += largest_blocks_.emplace_back(expected);
  append(std::move(rows), block_bytes);
  return true;
}

void Delivery::add(column::Batch rows) {
  if (rows.rows == 0) return;
  if (!std::exchange(has_added_, true)) {
    stored_.runs.emplace_back();
    largest_blocks_.emplace_back();
  }
  // The backend has a block's bytes and its rows, beside those that it keeps.
  append(std::move(rows),
         std::clamp(static_cast<double>(result_bytes_) / 8, least_block_bytes, most_block_bytes));
}

protocol::StoredRows Delivery::finish() {
  while (!tasks_.empty()) collect_oldest();
  return std::move(stored_);
}

void Delivery::append(column::Batch rows, double block_bytes) {
  const std::size_t run = stored_.runs.size() - 1;
  const std::uint64_t bytes = column::memory_of(rows);
  stored_.rows += rows.rows;
  open_file_for(bytes);
  if (!file_) return note(run, write(rows, 0, rows.rows, block_bytes));

  // Each task's first block begins a dictionary anew.
  const double task_bytes = std::max(bytes_of_a_task, static_cast<double>(dictionary_bytes(rows)));
  const auto step = static_cast<std::uint64_t>(task_bytes / bytes_of_a_row(rows)) + 1;
  const auto shared = std::make_shared<const column::Batch>(std::move(rows));
  for (std::uint64_t first = 0; first < shared->rows; first += step) {
    const std::uint64_t end = std::min(first + step, shared->rows);
    if (tasks_.size() == threads_) collect_oldest();
    tasks_.push_back({run, end == shared->rows ? bytes : 0,
                      std::async(std::launch::async,
                                 [=, this] { return write(*shared, first, end, block_bytes); })});
  }
  held_bytes_ += bytes;
  while (!lease_.try_to_reach(held_bytes_, spared_)) collect_oldest();
}

void Delivery::collect_oldest() {
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  note(task.run, task.written.get());
  held_bytes_ -= task.held_bytes;
}

void Delivery::note(std::size_t run, const Written& written) {
  protocol::Blocks& blocks = stored_.runs[run];
  blocks.insert(blocks.end(), written.blocks.begin(), written.blocks.end());
  std::uint64_t& largest = largest_blocks_[run];
  if (written.largest_block > largest)
    bytes_to_merge_ += written.largest_block - std::exchange(largest, written.largest_block);
}

Delivery::Written Delivery::write(const column::Batch& rows, std::uint64_t first, std::uint64_t end,
                                  double block_bytes) {
  Written written;
  std::string bytes;
  std::size_t blocks_stored = 0;
  const auto flush = [&] {
    const std::uint64_t offset = store(bytes);
    for (; blocks_stored < written.blocks.size(); ++blocks_stored)
      written.blocks[blocks_stored].offset += offset;
    bytes.clear();
  };
  for_each_block(rows, first, end, block_bytes, [&](const column::Batch& block) {
    written.largest_block = std::max(written.largest_block, column::memory_of(block));
    const std::uint64_t start = bytes.size();
    protocol::append_encoded(bytes, block);
    written.blocks.push_back({start, bytes.size() - start});
    if (bytes.size() >= std::min<std::uint64_t>(bytes_written_at_once, result_bytes_ / 8)) flush();
  });
  if (!bytes.empty()) flush();
  return written;
}

void Delivery::open_file_for(std::uint64_t more_bytes) {
  if (file_ || end_ + more_bytes <= result_bytes_) return;
  space_.occupy(end_);
  file_ = TemporaryFile::open(backend_.result_file());
}

// There are no other threads until the file is open.
std::uint64_t Delivery::store(std::string_view bytes) {
  open_file_for(bytes.size());
  const std::uint64_t offset = end_.fetch_add(bytes.size());
  if (file_) {
    space_.occupy(bytes.size());
    file_->write(bytes, offset);
  } else {
    backend_.deliver({std::string(bytes)});
  }
  return offset;
}

}  // namespace pg_gpu::engine

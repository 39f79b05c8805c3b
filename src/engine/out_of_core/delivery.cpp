#include "engine/out_of_core/delivery.h"

#include <algorithm>
#include <utility>

#include "column/selection.h"
#include "protocol/encoding.h"

namespace pg_gpu::engine::out_of_core {
namespace {

// A block costs the backend one read.
constexpr double least_block_bytes = 4 << 10;
constexpr double most_block_bytes = 256 << 10;
// Leaves room for more runs than were estimated.
constexpr double planned_use = 0.8;

void append_block(protocol::ResultRows& message, const column::Batch& block) {
  protocol::append_encoded(message.blocks, block);
  message.block_ends.push_back(message.blocks.size());
}

}  // namespace

bool Delivery::offer_run(const column::Batch& rows, double share) {
  if (bytes_left_ == 0) return false;
  const double block_bytes = std::clamp(planned_use * share * static_cast<double>(merge_bytes_),
                                        least_block_bytes, most_block_bytes);
  const std::uint64_t all_bytes = column::memory_of(rows);
  const std::uint64_t step = rows.rows * static_cast<std::uint64_t>(block_bytes) / all_bytes + 1;

  protocol::ResultRows message{.begins_run = true, .bytes_on_disk = space_.on_disk()};
  message.blocks.reserve(all_bytes + all_bytes / 8);
  std::uint64_t largest = 0;
  for (std::uint64_t first = 0; first < rows.rows; first += step) {
    const column::Batch block = column::slice_rows(rows, first, std::min(step, rows.rows - first));
    largest = std::max(largest, column::memory_of(block));
    append_block(message, block);
  }
  if (largest > bytes_left_) {
    bytes_left_ = 0;
    return false;
  }
  bytes_left_ -= largest;
  backend_.deliver(std::move(message));
  return true;
}

void Delivery::add(const column::Batch& rows) {
  if (rows.rows == 0) return;
  protocol::ResultRows message{.begins_run = !std::exchange(has_added_, true),
                               .bytes_on_disk = space_.on_disk()};
  append_block(message, rows);
  backend_.deliver(std::move(message));
}

}  // namespace pg_gpu::engine::out_of_core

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

std::uint64_t dictionary_bytes(const column::Batch& rows) {
  std::uint64_t bytes = 0;
  for (const column::Column& column : rows.columns)
    bytes += column.coded ? column.texts.bytes.size() : 0;
  return bytes;
}

// A block has its own copy of each coded text that it uses. So it grows until that is in proportion
// to its share of the rows, or the blocks together would be many times the whole.
template <typename Visit>
void for_each_block(const column::Batch& rows, double block_bytes, const Visit& visit) {
  constexpr double slack = 4;
  if (rows.rows == 0) return;
  const double row_bytes =
      static_cast<double>(column::memory_of(rows)) / static_cast<double>(rows.rows);
  auto step = static_cast<std::uint64_t>(block_bytes / row_bytes) + 1;
  const auto exceeds_share = [&](std::uint64_t bytes) {
    return static_cast<double>(bytes) > slack * row_bytes * static_cast<double>(step);
  };
  for (std::uint64_t first = 0; first < rows.rows;) {
    const auto slice = [&](std::uint64_t count) {
      return column::slice_rows(rows, first, std::min(count, rows.rows - first));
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

void append_block(protocol::ResultRows& message, const column::Batch& block) {
  protocol::append_encoded(message.blocks, block);
  message.block_ends.push_back(message.blocks.size());
}

}  // namespace

bool Delivery::offer_run(const column::Batch& rows, double share) {
  if (bytes_left_ == 0) return false;
  const double block_bytes = std::clamp(planned_use * share * static_cast<double>(result_bytes_),
                                        least_block_bytes, most_block_bytes);
  const std::uint64_t all_bytes = column::memory_of(rows);

  protocol::ResultRows message{.begins_run = true, .bytes_on_disk = space_.on_disk()};
  message.blocks.reserve(all_bytes + all_bytes / 8);
  std::uint64_t largest = 0;
  for_each_block(rows, block_bytes, [&](const column::Batch& block) {
    largest = std::max(largest, column::memory_of(block));
    append_block(message, block);
  });
  if (largest > bytes_left_) {
    bytes_left_ = 0;
    return false;
  }
  bytes_left_ -= largest;
  backend_.deliver(std::move(message));
  return true;
}

void Delivery::add(const column::Batch& rows) {
  // The backend has a block's message, and then its bytes and its rows, beside those that it keeps.
  const double block_bytes =
      std::clamp(static_cast<double>(result_bytes_) / 8, least_block_bytes, most_block_bytes);
  for_each_block(rows, block_bytes, [&](const column::Batch& block) {
    protocol::ResultRows message{.begins_run = !std::exchange(has_added_, true),
                                 .bytes_on_disk = space_.on_disk()};
    append_block(message, block);
    backend_.deliver(std::move(message));
  });
}

}  // namespace pg_gpu::engine::out_of_core

#include "postgres/heap/unsent_rows.h"

#include <algorithm>
#include <utility>

#include "column/selection.h"
#include "postgres/admin/statistics.h"

namespace pg_gpu::postgres {

std::uint64_t UnsentRows::add(std::uint32_t input, std::unique_ptr<RowStream> stream) {
  while (room_ != 0 && !stream->is_at_end()) {
    column::Batch batch = stream->next(largest_batch(connection_.device()));
    room_ -= std::min(room_, column::memory_of(batch));
    connection_.send(protocol::AddRows{input, std::move(batch)});
  }
  const std::uint64_t pages = stream->pages_read();
  if (!stream->is_at_end()) waiting_[input] = std::move(stream);
  return pages;
}

std::vector<std::uint32_t> UnsentRows::inputs() const {
  std::vector<std::uint32_t> numbers;
  numbers.reserve(waiting_.size());
  for (const auto& [input, stream] : waiting_) numbers.push_back(input);
  return numbers;
}

std::uint64_t UnsentRows::answer(const protocol::WantRows& question) {
  RowStream& stream = *waiting_.at(question.input);
  const protocol::BatchSize most = largest_batch(connection_.device());
  const std::uint64_t pages_before = stream.pages_read();
  column::Batch batch = stream.next(
      {std::min(question.size.rows, most.rows), std::min(question.size.bytes, most.bytes)});
  const std::uint64_t pages = stream.pages_read() - pages_before;
  count(Counter::pages_from_heap, pages);
  stream.learn_from(batch);
  if (batch.rows == 0) waiting_.erase(question.input);
  connection_.send(protocol::AddRows{question.input, std::move(batch)});
  return pages;
}

}  // namespace pg_gpu::postgres

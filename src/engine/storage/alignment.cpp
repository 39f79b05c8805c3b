#include "engine/storage/alignment.h"

#include <stdexcept>
#include <vector>

#include "column/selection.h"

namespace pg_gpu::engine {

std::optional<column::Batch> aligned(const column::Batch& batch,
                                     std::span<const std::uint16_t> batch_page_rows,
                                     std::span<const std::uint16_t> segment_page_rows,
                                     const protocol::PageMask& unfilled) {
  std::vector<std::uint32_t> rows;
  rows.reserve(batch.rows);
  std::uint32_t first = 0;
  for (std::size_t page = 0; page < segment_page_rows.size(); ++page) {
    const std::uint32_t given = page < batch_page_rows.size() ? batch_page_rows[page] : 0;
    if (protocol::has_page(unfilled, page)) {
      rows.insert(rows.end(), segment_page_rows[page], 0);
    } else if (given == segment_page_rows[page]) {
      for (std::uint32_t row = first; row < first + given; ++row) rows.push_back(row);
    } else {
      throw std::invalid_argument("two loads of one version of a segment differ");
    }
    first += given;
  }
  if (batch.rows == 0 && !rows.empty()) return std::nullopt;
  return column::select_codes(batch, rows);
}

}  // namespace pg_gpu::engine

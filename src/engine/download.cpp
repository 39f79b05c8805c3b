#include "engine/download.h"

#include <unordered_map>

#include "engine/storage.h"

namespace pg_gpu::engine {
namespace {

void attach_dictionary(column::Column& column, std::uint32_t rows,
                       const codegen::Dictionary& dictionary) {
  std::unordered_map<std::uint32_t, std::uint32_t> own_codes;
  column.coded = true;
  column.values = repack(column.values, rows, [&](Int128 code) {
    const auto [found, added] = own_codes.try_emplace(code, own_codes.size());
    if (added) column.dictionary.push_back(column.texts.append(dictionary.text(code)));
    return found->second;
  });
}

// Returns how many bytes they take.
std::uint64_t attach_texts(Context& context, column::Column& column, const StoredColumn& stored,
                           std::uint32_t rows, std::uint64_t bytes_so_far) {
  device::Queue& queue = context.queue();
  const auto* codes = stored.values.data<kernel::u64>();
  std::vector<kernel::u32> sizes(rows);
  const device::Buffer device_sizes = context.allocate(rows * sizeof(kernel::u32));
  queue.for_each_row(kernel::MeasureTexts{codes, device_sizes.data<kernel::u32>()}, rows);
  queue.download(sizes.data(), device_sizes.data(), device_sizes.size());
  queue.wait();

  std::vector<std::int64_t> offsets(rows);
  std::vector<std::uint8_t> nulls(rows);
  std::int64_t total = 0;
  for (std::uint32_t row = 0; row < rows; ++row) {
    offsets[row] = std::exchange(total, total + sizes[row]);
    nulls[row] = sizes[row] == 0 ? 1 : 0;
  }
  context.check_host_bytes(bytes_so_far + total);
  const device::Buffer device_offsets = context.allocate(rows * sizeof(kernel::i64));
  const device::Buffer pool = context.allocate(total);
  column.texts.bytes.resize(total);
  queue.upload(device_offsets.data(), offsets.data(), device_offsets.size());
  queue.for_each_row(
      kernel::CopyTexts{codes, device_offsets.data<kernel::i64>(), pool.data<kernel::u8>()}, rows);
  queue.download(column.texts.bytes.data(), pool.data(), total);
  queue.wait();
  column.values = column::pack(std::span<const std::int64_t>(offsets), nulls);
  return total;
}

}  // namespace

column::Batch download(Context& context, const Table& table) {
  column::Batch batch{table.rows, std::vector<column::Column>(table.columns.size())};
  std::uint64_t bytes = 0;
  for (const ColumnPointer& stored : table.columns) {
    bytes +=
        std::uint64_t{table.rows} * (stored->layout.values.width + stored->layout.spellings.width);
  }
  context.check_host_bytes(bytes);

  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const StoredColumn& stored = *table.columns[i];
    column::Column& column = batch.columns[i];
    column.type = stored.layout.type;
    column.scale = stored.layout.scale;
    if (stored.layout.is_plain_text()) continue;
    download_part(context.queue(), stored.layout.values, stored.values, table.rows, column.values);
    download_part(context.queue(), stored.layout.spellings, stored.spellings, table.rows,
                  column.spellings);
  }
  context.queue().wait();

  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const StoredColumn& stored = *table.columns[i];
    if (stored.layout.dictionary) {
      attach_dictionary(batch.columns[i], table.rows, *stored.layout.dictionary);
    } else if (stored.layout.is_plain_text()) {
      bytes += attach_texts(context, batch.columns[i], stored, table.rows, bytes);
    }
  }
  return batch;
}

}  // namespace pg_gpu::engine

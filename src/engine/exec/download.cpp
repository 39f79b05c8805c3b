#include "engine/exec/download.h"

#include <list>
#include <numeric>

#include "engine/storage/storage.h"

namespace pg_gpu::engine {
namespace {

// Brings plain texts to the host, in two steps, after each of which the queue must wait.
class TextDownload {
 public:
  TextDownload(Context& context, const StoredColumn& stored, std::uint32_t rows,
               column::Column& column)
      : context_(context),
        column_(column),
        codes_(stored.values.data<kernel::u64>()),
        sizes_(rows),
        sent_(context.memory().allocate(rows * sizeof(kernel::u32))) {
    context.queue().for_each_row(kernel::MeasureTexts{codes_, sent_.data<kernel::u32>()}, rows);
    context.queue().download(sizes_.data(), sent_.data(), sent_.size());
  }

  std::uint64_t bytes() const {
    return std::reduce(sizes_.begin(), sizes_.end(), std::uint64_t{0});
  }

  void copy() {
    std::vector<std::int64_t> offsets(sizes_.size());
    std::vector<std::uint8_t> nulls(sizes_.size());
    std::int64_t total = 0;
    for (std::size_t row = 0; row < sizes_.size(); ++row) {
      offsets[row] = std::exchange(total, total + sizes_[row]);
      nulls[row] = sizes_[row] == 0 ? 1 : 0;
    }
    device::Queue& queue = context_.queue();
    const device::Buffer places = context_.memory().allocate(offsets.size() * sizeof(kernel::i64));
    sent_ = context_.memory().allocate(total);
    queue.upload(places.data(), offsets.data(), places.size());
    queue.for_each_row(
        kernel::CopyTexts{codes_, places.data<kernel::i64>(), sent_.data<kernel::u8>()},
        sizes_.size());
    queue.download_into(column_.texts.bytes, sent_);
    column_.values = column::pack(std::span<const std::int64_t>(offsets), nulls);
  }

 private:
  Context& context_;
  column::Column& column_;
  const kernel::u64* codes_;
  std::vector<kernel::u32> sizes_;
  device::Buffer sent_;
};

}  // namespace

column::Batch download(Context& context, const Table& table) {
  column::Batch batch{table.rows, std::vector<column::Column>(table.columns.size())};
  std::uint64_t bytes = 0;
  for (const ColumnPointer& stored : table.columns) {
    bytes += std::uint64_t{table.rows} *
             (stored->layout.values.width + stored->layout.representations.width);
  }
  context.memory().check_host_bytes(bytes);

  std::list<TextDownload> texts;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const StoredColumn& stored = *table.columns[i];
    column::Column& column = batch.columns[i];
    column.type = stored.layout.type;
    column.scale = stored.layout.scale;
    if (stored.layout.is_plain_text()) {
      texts.emplace_back(context, stored, table.rows, column);
      continue;
    }
    download_part(context.queue(), stored.layout.values, stored.values, table.rows, column.values);
    download_part(context.queue(), stored.layout.representations, stored.representations,
                  table.rows, column.representations);
  }
  context.queue().wait();

  for (TextDownload& each : texts) {
    context.memory().check_host_bytes(bytes += each.bytes());
    each.copy();
  }
  if (!texts.empty()) context.queue().wait();
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (const auto& dictionary = table.columns[i]->layout.dictionary) {
      attach_dictionary(batch.columns[i], table.rows, *dictionary);
    }
  }
  return batch;
}

}  // namespace pg_gpu::engine

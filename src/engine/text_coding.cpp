#include "engine/text_coding.h"

#include "engine/download.h"
#include "engine/materialize.h"
#include "engine/storage.h"

namespace pg_gpu::engine {
namespace {

ColumnPointer coded(Context& context, const ColumnPointer& plain, std::uint32_t rows) {
  column::Column column = std::move(download(context, {rows, {plain}}).columns[0]);
  // The index, the version and the question to the backend each have the texts.
  constexpr std::uint64_t bytes_beside_a_text = 160;
  context.check_host_bytes(4 * column.texts.bytes.size() + rows * bytes_beside_a_text);

  GrowingDictionary dictionary(device::Lifetime::work, false);
  std::uint16_t added = 0;
  column.values = repack(column.values, rows, [&](Int128 offset) {
    if (++added == 0) context.queue().wait();  // Which throws once the run is cancelled.
    const std::string_view text = column.texts.at(offset);
    return dictionary.add({&text, 1}).value()[0];
  });
  column.type = {plan::Kind::int32};
  StoredColumn stored =
      *Storage(context.queue(), device::Lifetime::work, rows).store(column, nullptr);
  stored.layout.type = plain->layout.type;
  stored.layout.longest_text = plain->layout.longest_text;
  stored.layout.dictionary = dictionary.current(context.queue());
  context.keep(stored.layout.dictionary);
  return std::make_shared<const StoredColumn>(std::move(stored));
}

}  // namespace

Flow with_coded_texts(Context& context, const Flow& flow,
                      const std::vector<std::uint32_t>& columns) {
  Table table = materialize(context, flow);
  for (const std::uint32_t index : columns) {
    table.columns.at(index) = coded(context, table.columns[index], table.rows);
  }
  return Flow::over(std::move(table));
}

}  // namespace pg_gpu::engine

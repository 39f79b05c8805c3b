#include "engine/exec/backend_calls.h"

#include "device/failure.h"
#include "engine/exec/download.h"
#include "engine/storage/storage.h"

namespace pg_gpu::engine {
namespace {

ColumnPointer upload(Context& context, const column::Column& column, std::uint32_t rows) {
  if (!column.representable) {
    throw device::unrepresentable("a computed value has no form on the device");
  }
  // Making a dictionary of texts that mostly differ would take longer than computing them did.
  constexpr std::size_t few_texts = 1024;
  const bool is_worth_coding =
      column.dictionary.size() <= std::max<std::size_t>(few_texts, rows / 4);
  const auto dictionary = std::make_shared<GrowingDictionary>(device::Lifetime::work, false,
                                                              is_worth_coding ? UINT64_MAX : 0);
  StoredColumn stored =
      *Storage(context.queue(), device::Lifetime::work, rows).store(column, dictionary);
  if (stored.coded_by) {
    const auto version = dictionary->current(context.queue());
    stored.layout.dictionary = version;
    stored.layout.longest_text = version->longest_text();
  }
  auto uploaded = std::make_shared<const StoredColumn>(std::move(stored));
  context.memory().keep(uploaded);
  return uploaded;
}

}  // namespace

Answer ask_backend(Context& context, const BackendCall& request) {
  const std::uint32_t rows = request.rows;
  const column::Batch results = context.backend().compute({request.call, request.arguments()});
  if (results.rows != rows)
    throw std::invalid_argument("an answer with other rows than were asked");
  const column::Column& failed = results.columns.at(1);
  return {upload(context, results.columns.at(0), rows),
          failed.values.range.max == 0 ? nullptr : upload(context, failed, rows)};
}

Answer ask_backend(Context& context, std::uint32_t call, plan::Type type, const Table& arguments) {
  return ask_backend(context,
                     {call, type, arguments.rows, [&] { return download(context, arguments); }});
}

Table ask_for_sets(Context& context, std::uint32_t call, const Table& arguments) {
  const column::Batch members = context.backend().compute({call, download(context, arguments)});
  Table table{static_cast<std::uint32_t>(members.rows), {}};
  for (const column::Column& each : members.columns)
    table.columns.push_back(upload(context, each, table.rows));
  return table;
}

}  // namespace pg_gpu::engine

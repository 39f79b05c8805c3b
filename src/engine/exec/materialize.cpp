#include "engine/exec/materialize.h"

#include <algorithm>
#include <cassert>
#include <numeric>

#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "codegen/ir/integers.h"
#include "codegen/pipeline/kernel_writer.h"
#include "codegen/pipeline/row_output.h"
#include "device/failure.h"
#include "engine/exec/launch.h"

namespace pg_gpu::engine {
namespace {

using device::Buffer;

std::uint64_t row_bytes(const std::vector<std::uint8_t>& widths) {
  return std::accumulate(widths.begin(), widths.end(), std::uint64_t{0});
}

// All in one allocation.
std::vector<Buffer> allocate_arrays(Context& context, const std::vector<std::uint8_t>& widths,
                                    std::uint64_t rows) {
  const Buffer all = context.memory().allocate(whole_tiles(rows) * row_bytes(widths));
  std::vector<Buffer> arrays;
  std::size_t offset = 0;
  for (const std::uint8_t width : widths) {
    arrays.push_back(all.slice(offset, whole_tiles(rows) * width));
    offset += arrays.back().size();
  }
  return arrays;
}

// `step` has no arrays yet.
std::vector<Buffer> gather_arrays(Context& context, const std::vector<Buffer>& sources,
                                  const std::vector<std::uint8_t>& widths, kernel::GatherRows step,
                                  std::uint32_t rows) {
  std::vector<Buffer> targets = allocate_arrays(context, widths, step.room);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (widths[i] != 0)
      step.arrays[step.array_count++] = {sources[i].data(), targets[i].data(), widths[i]};
    const bool is_last = i + 1 == sources.size();
    if (step.array_count == kernel::GatherRows::most_arrays || (is_last && step.array_count != 0)) {
      context.queue().for_each_row(step, rows);
      step.array_count = 0;
    }
  }
  return targets;
}

// Each column takes two arrays, as in codegen::RowOutput.
Table table_of(const Layouts& layouts, const std::vector<Buffer>& arrays, std::uint32_t rows) {
  Table table{rows, {}};
  std::size_t next = 0;
  for (const auto& layout : layouts) {
    ColumnPointer& column = table.columns.emplace_back();
    if (!layout) continue;
    column = std::make_shared<const StoredColumn>(
        StoredColumn{*layout, arrays[next], arrays[next + 1], {}, {}, true});
    next += 2;
  }
  return table;
}

// If the flow only picks columns of a table, there is nothing to run.
std::optional<Table> without_running(const Flow& flow, std::uint64_t limit) {
  if (!flow.table || !flow.pipeline.steps().empty()) return std::nullopt;
  Table table{static_cast<std::uint32_t>(std::min<std::uint64_t>(flow.table->rows, limit)), {}};
  for (const auto& column : flow.columns) {
    if (column && column->index >= flow.table->columns.size()) return std::nullopt;
    table.columns.push_back(column ? flow.table->columns[column->index] : nullptr);
  }
  return table;
}

codegen::Value conformed(codegen::Scope& scope, codegen::Value value,
                         const codegen::ColumnLayout& layout) {
  if (value.null == codegen::always) {
    value.representation = codegen::constant(scope.block, layout.representations.range.min);
    return value;
  }
  if (layout.dictionary) return recoded(scope, value, layout.dictionary);
  if (layout.is_plain_text()) value.term = text_address(scope.block, value);
  if (layout.scale != value.scale) value.term = digits_at(scope.block, value, layout.scale);
  return value;
}

std::vector<codegen::Term> no_key(codegen::Scope& /*scope*/) { return {}; }

// With no `known_rows`, it has room for all rows that there can be, or for as many as are cheap to
// provide for. Nothing if there were more; `known_rows` is then their number.
std::optional<KeyedTable> try_to_write(Context& context, const Flow& flow, const Layouts& wanted,
                                       const KeyWriter& write_key, std::uint64_t limit,
                                       std::optional<std::uint64_t>& known_rows) {
  codegen::KernelWriter writer(flow.pipeline, context);
  codegen::Scope& scope = writer.scope();
  codegen::RowOutput output(scope.block);
  Layouts layouts = wanted;
  layouts.resize(flow.columns.size());
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const auto& column = flow.columns[i];
    if (!column) continue;
    const codegen::Value value = lower(scope, *column);
    if (const auto& layout = layouts[i]) {
      output.add_column(conformed(scope, value, *layout), *layout);
    } else {
      layouts[i] = output.add_column(value);
    }
  }
  KeyedTable keyed;
  for (const codegen::Term& word : write_key(scope)) {
    output.add_word(word);
    keyed.word_bits.push_back(std::max(codegen::bit_length(word.bounds.max), 1));
  }

  const bool in_place = flow.drops_no_rows();
  const auto bound = static_cast<std::uint64_t>(std::min(flow.row_bound, 0x1p62));
  if (in_place) known_rows = std::min(bound, limit);
  const std::uint64_t bytes = std::max<std::uint64_t>(row_bytes(output.widths()), 1);
  const std::uint64_t harmless_bytes = context.memory().spare_bytes() / 4;
  const bool expects_few =
      8 * flow.estimated_rows * static_cast<double>(bytes) < static_cast<double>(harmless_bytes);
  const std::uint64_t cheap_rows =
      (expects_few ? harmless_bytes : context.memory().spare_bytes()) / bytes;
  const std::uint64_t capacity =
      known_rows.value_or(std::min({bound, limit, most_chunk_rows, cheap_rows}));
  if (capacity > most_chunk_rows) throw device::out_of_memory("a result has too many rows");
  std::vector<Buffer> arrays = allocate_arrays(context, output.widths(), capacity);
  std::vector<std::uint64_t> addresses(arrays.size());
  std::transform(arrays.begin(), arrays.end(), addresses.begin(), std::mem_fn(&Buffer::address));

  const kernel::Status status = launch(
      context, flow, writer.finish(output.write(addresses, in_place)),
      {nullptr, capacity, std::min(limit, most_chunk_rows)}, in_place ? capacity : UINT64_MAX);
  const std::uint64_t rows = in_place ? capacity : std::min<std::uint64_t>(status.produced, limit);
  if (rows > capacity) {
    known_rows = rows;
    return std::nullopt;
  }
  // Room that was not needed must not be held while other operators take theirs.
  if (rows < capacity / 2 && capacity * bytes > harmless_bytes) {
    arrays = gather_arrays(context, arrays, output.widths(),
                           {{}, 0, nullptr, 0, nullptr, static_cast<kernel::u32>(rows)}, rows);
  }
  if (flow.origin && flow.origin->steps == flow.pipeline.steps().size() && rows < limit) {
    context.operator_rows[flow.origin->id] = rows;
  }
  assert(static_cast<double>(rows) <= flow.row_bound);
  keyed.table = table_of(layouts, arrays, rows);
  keyed.words.assign(arrays.end() - std::ssize(keyed.word_bits), arrays.end());
  return keyed;
}

KeyedTable write_rows(Context& context, const Flow& flow, const Layouts& wanted,
                      const KeyWriter& write_key, std::uint64_t limit) {
  for (std::optional<std::uint64_t> known_rows;;) {
    if (auto keyed = try_to_write(context, flow, wanted, write_key, limit, known_rows))
      return *std::move(keyed);
  }
}

Table moved(Context& context, const Table& table, const kernel::GatherRows& step,
            std::uint32_t rows) {
  Layouts layouts;
  std::vector<Buffer> arrays;
  std::vector<std::uint8_t> widths;
  for (const ColumnPointer& column : table.columns) {
    layouts.push_back(column ? std::optional(column->layout) : std::nullopt);
    if (!column) continue;
    arrays.insert(arrays.end(), {column->values, column->representations});
    widths.insert(widths.end(),
                  {column->layout.values.width, column->layout.representations.width});
  }
  return table_of(layouts, gather_arrays(context, arrays, widths, step, rows), step.room);
}

}  // namespace

Table materialize(Context& context, const Flow& flow, std::uint64_t limit) {
  if (auto table = without_running(flow, limit)) return *std::move(table);
  return write_rows(context, flow, {}, no_key, limit).table;
}

Table store(Context& context, Flow flow, std::uint64_t limit) {
  std::vector<ColumnPointer> kept(flow.columns.size());
  for (std::size_t i = 0; flow.table && flow.pipeline.steps().empty() && i < kept.size(); ++i) {
    auto& column = flow.columns[i];
    if (column && column->index < flow.table->columns.size())
      kept[i] = flow.table->columns[std::exchange(column, std::nullopt)->index];
  }
  Table table = materialize(context, flow, limit);
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (kept[i]) table.columns[i] = kept[i];
  }
  return table;
}

Table materialize_as(Context& context, const Flow& flow, const Layouts& layouts,
                     std::uint64_t limit) {
  return write_rows(context, flow, layouts, no_key, limit).table;
}

KeyedTable materialize_with_key(Context& context, const Flow& flow, const KeyWriter& write_key) {
  return write_rows(context, flow, {}, write_key, UINT64_MAX);
}

std::uint64_t place_words(Context& context, const KeyedTable& keyed) {
  std::vector<std::uint64_t> addresses(keyed.words.size());
  std::ranges::transform(keyed.words, addresses.begin(), &Buffer::address);
  const std::uint64_t placed = context.place_array(addresses);
  context.memory().upload_placed();
  return placed;
}

Table gather(Context& context, const Table& table, const kernel::u32* order, std::uint32_t first,
             std::uint32_t rows) {
  return moved(context, table, {{}, 0, order, first, nullptr, rows}, rows);
}

Table without_first(Context& context, const Table& table, std::uint64_t rows) {
  if (rows == 0) return table;
  const auto first = static_cast<std::uint32_t>(std::min<std::uint64_t>(rows, table.rows));
  return gather(context, table, nullptr, first, table.rows - first);
}

Table scatter(Context& context, const Table& table, const kernel::u64* places, std::uint32_t room) {
  return moved(context, table, {{}, 0, nullptr, 0, places, room}, table.rows);
}

ReservedRoom reserve_room(Context& context, const Buffer& sizes, std::uint32_t rows) {
  using kernel::ReserveRoom;
  device::Queue& queue = context.queue();
  const Buffer offsets = context.memory().allocate(whole_tiles(rows) * sizeof(kernel::i64));
  queue.for_each_row(
      ReserveRoom{sizes.data<kernel::u32>(), rows, offsets.data<kernel::i64>(), queue.status()},
      (rows + ReserveRoom::rows_of_a_call - 1) / ReserveRoom::rows_of_a_call);
  return {offsets, queue.take_status().produced};
}

}  // namespace pg_gpu::engine

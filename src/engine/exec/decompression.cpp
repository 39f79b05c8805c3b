#include "engine/exec/decompression.h"

#include <algorithm>
#include <map>

#include "engine/exec/materialize.h"
#include "engine/storage/symbol_table.h"
#include "plan/traversal.h"

namespace pg_gpu::engine {
namespace {

using device::Buffer;
using kernel::u32;
using kernel::u64;
using Pool = kernel::CompressedPools::Pool;

// The flow over as many of the chunks from `next` on as fit the spare memory. One whose steps count
// rows is not cut, since each launch would count anew.
Flow next_part(Context& context, const Flow& flow, std::size_t& next) {
  const std::vector<Chunk>& chunks = flow.source->chunks;
  auto source = std::make_shared<Relation>();
  source->layouts = flow.source->layouts;
  for (u64 bytes = 0;
       next < chunks.size() && (bytes < context.memory().spare_bytes() || !flow.counted.empty());) {
    bytes += decompressed_bytes(source->chunks.emplace_back(chunks[next++]));
  }
  return source->chunks.size() == chunks.size() ? flow : flow.part(std::move(source));
}

}  // namespace

Decompressor::Decompressor(Context& context,
                           std::span<const std::shared_ptr<const Relation>> inputs)
    : context_(context) {
  std::map<u64, const StoredColumn*> by_address;
  for (const auto& input : inputs) {
    const Needed compressed = compressed_columns(*input);
    for (std::size_t i = 0; i < compressed.size(); ++i) {
      if (!compressed[i]) continue;
      for (const Chunk& chunk : input->chunks) {
        const StoredColumn& column = *chunk.columns[i];
        if (column.symbols) by_address[column.texts.address()] = &column;
      }
    }
  }
  if (by_address.empty()) return;
  symbols_ = context.memory().allocate(by_address.size() * sizeof(SymbolTable::Symbols));
  pools_ = context.memory().allocate(by_address.size() * sizeof(Pool));
  std::vector<SymbolTable::Symbols> symbols;
  std::vector<Pool> pools;
  for (const auto& [address, column] : by_address) {
    const Buffer own =
        symbols_.slice(std::span(symbols).size_bytes(), sizeof(SymbolTable::Symbols));
    pools.push_back({address, column->texts.size(), own.data<u64>()});
    symbols.push_back(column->symbols->symbols());
  }
  context.queue().upload(symbols_.data(), symbols.data(), symbols_.size());
  context.queue().upload(pools_.data(), pools.data(), pools_.size());
}

ColumnPointer Decompressor::decompressed(const StoredColumn& column, u32 rows) {
  const kernel::CompressedPools pools{pools_.data<Pool>(),
                                      static_cast<u32>(pools_.size() / sizeof(Pool))};
  const u64* codes = column.values.data<u64>();
  const Buffer lengths = context_.memory().allocate(rows * sizeof(u32));
  const Buffer sizes = context_.memory().allocate(rows * sizeof(u32));
  context_.queue().for_each_row(
      kernel::MeasureCompressed{codes, pools, lengths.data<u32>(), sizes.data<u32>()}, rows);
  const ReservedRoom room = reserve_room(context_, sizes, rows);
  StoredColumn plain = column;
  plain.values = room.offsets;
  plain.texts = context_.memory().allocate(room.bytes);
  context_.queue().for_each_row(
      kernel::DecompressTexts{codes, pools, lengths.data<u32>(), plain.values.data<kernel::i64>(),
                              plain.texts.address()},
      rows);
  return std::make_shared<const StoredColumn>(std::move(plain));
}

Flow Decompressor::decompressed(const Flow& flow, const Needed& columns, std::uint64_t limit) {
  Table table = store(context_, flow, limit);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i]) continue;
    table.columns[i] = decompressed(*table.columns[i], table.rows);
    context_.memory().keep(std::make_shared<const Buffer>(table.columns[i]->texts));
  }
  return Flow::over(std::move(table), flow);
}

std::vector<Flow> Decompressor::filtered(const Flow& flow,
                                         const std::vector<plan::Expression>& conditions,
                                         const Needed& columns, const Needed& needed,
                                         std::uint64_t wanted) {
  std::vector<Flow> parts;
  std::size_t next = 0;
  do {
    Table table = store(context_, next_part(context_, flow, next));
    std::vector<std::size_t> readable(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      readable[i] = columns[i] ? table.columns.size() : i;
      if (columns[i]) table.columns.push_back(decompressed(*table.columns[i], table.rows));
    }
    Flow part = Flow::over(std::move(table));
    for (plan::Expression condition : conditions) {
      plan::for_each_column(condition,
                            [&](plan::Expression& each) { each.index = readable[each.index]; });
      part.add_condition(condition);
    }
    part.keep_only(needed);
    parts.push_back(Flow::over(materialize(context_, part, wanted)));
    wanted -= wanted == UINT64_MAX ? 0 : parts.back().source->visible_rows();
  } while (next < flow.source->chunks.size() && wanted != 0);
  return parts;
}

bool may_come_first(const plan::Expression& condition) {
  using enum plan::Function;
  const auto is_plain = [](const plan::Expression& each) {
    return each.function == column || each.function == parameter;
  };
  return (condition.function == equal || plan::is_ordering(condition.function)) &&
         std::ranges::all_of(condition.arguments, is_plain);
}

Needed compressed_columns(const Relation& relation) {
  Needed compressed(relation.layouts.size());
  for (std::size_t i = 0; i < compressed.size(); ++i) {
    compressed[i] = relation.layouts[i].is_plain_text() &&
                    std::ranges::any_of(relation.zone_map(i), &Relation::Zone::is_compressed);
  }
  return compressed;
}

std::uint64_t decompressed_bytes(const Chunk& chunk) {
  constexpr u64 usual_ratio = 3;
  constexpr u64 bytes_beside_a_text = 32;
  u64 bytes = 0;
  for (const ColumnPointer& column : chunk.columns) {
    if (column && column->symbols)
      bytes += usual_ratio * column->texts.size() + bytes_beside_a_text * chunk.rows;
  }
  return bytes;
}

}  // namespace pg_gpu::engine

#pragma once

#include <functional>
#include <optional>

#include "engine/exec/context.h"
#include "engine/exec/flow.h"

namespace pg_gpu::engine {

// Runs a flow, and keeps its needed columns of at most `limit` rows. They keep their order if the
// flow drops none.
Table materialize(Context& context, const Flow& flow, std::uint64_t limit = UINT64_MAX);

// Likewise, but columns that lie in a table already are not written again.
Table store(Context& context, Flow flow, std::uint64_t limit = UINT64_MAX);

// For each column, the layout that it must have; nothing where it is not needed.
using Layouts = std::vector<std::optional<codegen::ColumnLayout>>;

Table materialize_as(Context& context, const Flow& flow, const Layouts& layouts,
                     std::uint64_t limit);

// A table with a key for each row, as one array for each of its words.
struct KeyedTable {
  Table table;
  std::vector<device::Buffer> words;
  std::vector<int> word_bits;
};

using KeyWriter = std::function<std::vector<codegen::Term>(codegen::Scope&)>;
KeyedTable materialize_with_key(Context& context, const Flow& flow, const KeyWriter& write_key);
// The address of each word's address, which a row step can read at once.
std::uint64_t place_words(Context& context, const KeyedTable& keyed);

// `rows` rows of a table, from place `first` in `order`, or in the table itself if that is null.
Table gather(Context& context, const Table& table, const kernel::u32* order, std::uint32_t first,
             std::uint32_t rows);

Table without_first(Context& context, const Table& table, std::uint64_t rows);

// A table of `room` rows, with each row at its place if that is one. The others hold anything.
Table scatter(Context& context, const Table& table, const kernel::u64* places, std::uint32_t room);

// Of a buffer that is to hold some bytes for each row.
struct ReservedRoom {
  device::Buffer offsets;  // An i64 for each row.
  std::uint64_t bytes;
};
// `sizes` has a u32 for each row.
ReservedRoom reserve_room(Context& context, const device::Buffer& sizes, std::uint32_t rows);

}  // namespace pg_gpu::engine

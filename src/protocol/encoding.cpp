#include "protocol/encoding.h"

#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include "column/consistency.h"
#include "protocol/archives.h"

namespace pg_gpu::protocol {

// The binding stops compiling when a struct gains a field that is not listed here.
#define FIELDS(Struct, ...)                          \
  template <typename Archive>                        \
  void serialize(Archive& archive, Struct& object) { \
    auto& [__VA_ARGS__] = object;                    \
    archive(__VA_ARGS__);                            \
  }

FIELDS(plan::Type, kind, padded_length, content, fixed_length)
FIELDS(plan::Collation, id, less_than, locale)
FIELDS(plan::Decimal, digits, scale)
FIELDS(plan::Interval, months, days, microseconds)
FIELDS(plan::Scan, input)
FIELDS(plan::Filter, child, conditions)
FIELDS(plan::Project, child, columns)
FIELDS(plan::JoinKey, left, right, nulls_match)
FIELDS(plan::SortKey, value, descending, nulls_first, collation)
FIELDS(plan::Sort, child, keys, wanted_of_group, group_keys)
FIELDS(plan::Nearest, sorts_left, greatest, rows)
FIELDS(plan::Join, left, right, keys, conditions, kind, is_selective, nearest, leaders)
FIELDS(plan::AggregateCall, function, type, argument, filter, collation, distinct, distinct_with)
FIELDS(plan::Aggregate, child, keys, calls)
FIELDS(plan::Limit, child, offset, count)
FIELDS(plan::Append, children)
FIELDS(plan::Neighbours, metric, greatest_first, nulls_first, argument, target, offset, count,
       estimated_dimensions)
FIELDS(plan::Evaluate, child, call, arguments, type, formula, ranks, is_speculative, neighbours)
FIELDS(plan::WindowCall, function, type, arguments, aggregate, call)
FIELDS(plan::FrameBound, edge, offset)
FIELDS(plan::Frame, start, end, ordering, exclusion)
FIELDS(plan::Expand, child, call, arguments, types)
FIELDS(plan::Recursion, anchor, step, distinct, is_ordered, wanted)
FIELDS(plan::WorkTable, columns, recursion)
FIELDS(plan::Window, child, partition, peers, frame, calls)
FIELDS(plan::ComputedParameter, parameter, source)
FIELDS(plan::Operator, step, estimated_rows)
FIELDS(plan::Fragment, operators, computed, hides_rows)

FIELDS(column::Range, min, max, has_nulls)
FIELDS(column::Packed, range, width, codes)
FIELDS(column::TextPool, bytes)
FIELDS(column::Column, type, values, scale, representations, coded, texts, dictionary,
       representable)

FIELDS(solver::Table, scope, costs)
FIELDS(solver::Problem, type, domains, eliminated, functions, most_entries)
FIELDS(solver::Solution, least, values)

FIELDS(Failure, kind, reason)
FIELDS(EngineSettings, token, device, host_threads, memory_limit, host_memory_limit, kernel_cache,
       host_compiler, host_optimize, host_mimic_gpu, shared_buffers)
FIELDS(DeviceStatus, token, name, kind, threads, memory_used, memory_allowed, cache_allowed,
       host_memory_allowed, added_rows_allowed, has_coprocessor, why_no_gpu, why_no_compiler)
FIELDS(TableKey, tablespace, database, file)
FIELDS(ColumnKey, attribute, type, modifier, derivation, marks_errors)
FIELDS(Moment, xmax, finished)
FIELDS(SegmentUse, segment, segment_version, masked_pages)
FIELDS(Input, types, table, columns, segments, counts_as_use, displaces, pinned, table_segments,
       role, moment)
FIELDS(TemporarySpace, folder, limit)
FIELDS(OpenInputs, inputs, space)
FIELDS(MissingSegment, input, segment, held_columns, is_version_held)
FIELDS(NewerPages, input, segment, pages, unfilled)
FIELDS(InputsOpened, missing, newer)
FIELDS(StoreSegment, input, use, page_rows, columns, batch, adds_columns)
FIELDS(SegmentStored, outcome, masked_pages)
FIELDS(PatchSegment, table, segment, base_version, segment_version, moment, page_count, pages,
       page_rows, columns, batch, shed_columns, most_bytes)
FIELDS(SegmentPatched, outcome, changes_form)
FIELDS(PatchSegments, patches)
FIELDS(SegmentsPatched, outcomes)
FIELDS(AddRows, input, batch)
FIELDS(ShrinkTexts, table)
FIELDS(DropTables, tables)
FIELDS(ListCache, table)
FIELDS(CachedColumn, table, column, bytes, encoding, device_bytes, uses, segments)
FIELDS(CacheListing, columns, order_bytes)
FIELDS(Run, fragment, parameters, count_rows, compile, compile_ms, trace, piece_bytes,
       samples_filters, unsent_inputs, result_bytes, on_host, recursion_ms)
FIELDS(Progress, phase)
FIELDS(BatchSize, rows, bytes)
FIELDS(WantRows, input, size)
FIELDS(RankTexts, collation, texts, in_pairs)
FIELDS(TextRanks, ranks)
FIELDS(WeighCharacters, collation)
FIELDS(CharacterWeights, map)
FIELDS(Compute, call, arguments)
FIELDS(Computed, results)
FIELDS(ResultBlocks, bytes)
FIELDS(ResultFile, path)
FIELDS(Extent, offset, size)
FIELDS(StoredRows, rows, runs, merge_keys)
FIELDS(Launches, interpreted, compiled, compilations, compiling_ms, forgone_ms)
FIELDS(Result, rows, input_rows, operator_rows, trace, pieces, temporary_bytes, launches, stored,
       on_host, copying_ms)
FIELDS(column::RowFormat::Field, column, output, forces_quotes)
FIELDS(column::RowFormat, layout, fields, delimiter, quote, escape, null, zone)
FIELDS(Print, format, path, stored, skipped_rows)
FIELDS(PrintedRows, bytes, sizes)
FIELDS(Solve, problem)

#undef FIELDS

template <typename Archive>
void serialize(Archive& archive, plan::Expression& expression) {
  auto& [function, type, index, collation, arguments] = expression;
  if constexpr (Archive::is_loading::value) archive.descend();
  archive(function, type, index, collation, arguments);
  if constexpr (Archive::is_loading::value) archive.ascend();
}

template <typename Archive>
void serialize(Archive& archive, column::Batch& batch) {
  auto& [rows, columns] = batch;
  archive(rows, columns);
  if constexpr (Archive::is_loading::value) Decoder::require(column::is_consistent(batch));
}

namespace {

template <typename Content>
Slices encode_versioned(const Content& content, std::string before = {}) {
  Slices slices(1);
  slices.front().copied = std::move(before);
  Encoder{slices}(version, content);
  return slices;
}

std::string joined(Slices slices) {
  std::string bytes = std::exchange(slices.front().copied, {});
  for (const Slice& slice : slices) bytes.append(slice.copied).append(slice.borrowed);
  return bytes;
}

template <typename Content>
Content decode_versioned(std::string_view bytes) {
  Decoder decoder(bytes);
  std::uint32_t found_version = 0;
  decoder(found_version);
  if (found_version != version) {
    throw ChannelError(
        "the extension and the engine are of different versions: restart the server");
  }
  Content content;
  try {
    decoder(content);
  } catch (const cereal::Exception&) {
    throw ChannelError("a message is of an unknown kind");
  }
  Decoder::require(decoder.at_end());
  return content;
}

}  // namespace

Slices encode_in_slices(const Message& message) { return encode_versioned(message); }
std::string encode(const Message& message) { return joined(encode_versioned(message)); }
Message decode_message(std::string_view bytes) { return decode_versioned<Message>(bytes); }

void append_encoded(std::string& bytes, const column::Batch& batch) {
  bytes = joined(encode_versioned(batch, std::move(bytes)));
}

column::Batch decode_batch(std::string_view bytes) {
  return decode_versioned<column::Batch>(bytes);
}

std::string encode(const std::vector<ColumnKey>& columns) {
  return joined(encode_versioned(columns));
}

std::vector<ColumnKey> decode_columns(std::string_view bytes) {
  return decode_versioned<std::vector<ColumnKey>>(bytes);
}

std::string encode(const plan::Fragment& fragment) { return joined(encode_versioned(fragment)); }

plan::Fragment decode_fragment(std::string_view bytes) {
  return decode_versioned<plan::Fragment>(bytes);
}

}  // namespace pg_gpu::protocol

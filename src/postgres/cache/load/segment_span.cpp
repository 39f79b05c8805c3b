#include "postgres/cache/load/segment_span.h"

#include <algorithm>
#include <bit>

#include "postgres/cache/directory/shared_directory.h"
#include "postgres/cache/scan/segment_reader.h"
#include "postgres/cache/scan/table.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/types/pgvector.h"

extern "C" {
#include "access/table.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
}

namespace pg_gpu::postgres {
namespace {

std::uint64_t toasted_bytes(Relation table) {
  if (!OidIsValid(table->rd_rel->reltoastrelid)) return 0;
  Relation toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);
  const std::uint64_t pages = RelationGetNumberOfBlocks(toast);
  table_close(toast, AccessShareLock);
  return pages * BLCKSZ;
}

// Leaves half of a segment's room to other columns, and to pages that hold more.
std::uint32_t span_for(std::uint64_t page_bytes) {
  if (page_bytes == 0) return segment_pages;
  const std::uint64_t pages = segment_byte_limit() / 2 / page_bytes;
  return std::bit_floor(std::clamp<std::uint64_t>(pages, 1, segment_pages));
}

}  // namespace

SpanChoice::SpanChoice(Relation table, const Columns& columns) : table_(table_key(table)) {
  constexpr std::uint64_t most_rows_of_a_page = BLCKSZ / 52;  // Each with one pointer.
  for (const protocol::ColumnKey& column : columns) {
    if (column.type < FirstNormalObjectId || !column.derivation.empty()) continue;
    const std::uint32_t dimensions =
        call_postgres([&] { return estimated_dimensions(column.type, column.modifier); });
    if (!is_toasted_vector(dimensions)) continue;
    vectors_.set(column.attribute);
    densest_page_bytes_ += most_rows_of_a_page * dimensions * sizeof(float);
  }
  if (vectors_.none()) return;
  pages_ = page_count(table);
  if (pages_ != 0) usual_page_bytes_ = call_postgres([&] { return toasted_bytes(table); }) / pages_;
}

std::uint32_t SpanChoice::in(const Directory& directory) const {
  std::uint32_t span = directory.span_of(table_);
  if (span == 0) return span_for(usual_page_bytes_);
  if (vectors_.none()) return span;
  if (std::min(span, pages_) * usual_page_bytes_ > segment_byte_limit())
    span = span_for(usual_page_bytes_);
  // The sizes do not tell of vectors that are compressed, or that crowd into a part of the table.
  const auto has_overflowed = [&](const Directory::Entry& entry) {
    const Contents& contents = entry.segment->contents;
    return contents.cut_short && (contents.attributes & vectors_).any();
  };
  if (std::ranges::any_of(directory.entries_of(table_), has_overflowed))
    span = std::min(span, span_for(densest_page_bytes_));
  return span;
}

bool SpanChoice::shorten(const Connection& connection, protocol::Role role) const {
  if (vectors_.none()) return false;
  const LockedDirectory directory;
  directory->follow_engine(connection.device().token);
  const std::uint32_t span = in(*directory);
  if (span >= directory->span_of(table_)) return false;
  directory->drop_table(table_);
  // An entry with no version holds the span, or a load of other columns might restore the old one.
  directory->insert(table_, 0, role)->span = span;
  return true;
}

std::uint32_t segment_span(Relation table, const Columns& columns) {
  const SpanChoice choice(table, columns);
  return choice.in(*LockedDirectory());
}

}  // namespace pg_gpu::postgres

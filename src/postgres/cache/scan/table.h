#pragma once

// What the cache asks about an open table and its columns.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "postgres/cache/directory/directory.h"
#include "postgres/cache/scan/derivation.h"
#include "postgres/cache/scan/run_input.h"

namespace pg_gpu::postgres {

// Whether PageReader may stand in for the table's own scan.
bool has_plain_heap_pages(Relation table);

// Whether the WAL tells of every change to its rows, and it is neither excluded nor native.
bool is_cacheable(Relation table);

BlockNumber page_count(Relation table);

AttributeSet attribute_set(const Columns& columns);

// These take `ctid` as they do a user's column.
const FormData_pg_attribute* attribute_of(Relation table, AttrNumber number);
// Nothing unless the attribute is a stored column with a device_type.
std::optional<plan::Type> stored_type(Relation table, AttrNumber number);

protocol::ColumnKey column_key(Relation table, AttrNumber number);
// Of the value or the marks of a derived column.
protocol::ColumnKey derived_key(Relation table, const std::string& derivation, bool marks_errors);
plan::Type type_of_column(const protocol::ColumnKey& column);

// Those of `candidates` that have a stored_type, as the table is now.
Columns stored_columns(Relation table, const AttributeSet& candidates);
RunInput table_input(Relation table, Columns columns);

// Columns for another process to load, in a form that can lie in shared memory.
struct ColumnChoice {
  AttributeSet attributes;
  std::array<char, max_derivation_bytes>
      derivations{};  // Each ends in a zero, and so does the list.

  static ColumnChoice of(const Columns& columns);
  // Those that the table still has.
  Columns in(Relation table) const;

  // All of them, if it does not have that one.
  void drop_derivation(std::string_view text);

  bool has_derivations() const { return derivations[0] != 0; }
  bool operator==(const ColumnChoice&) const = default;
};

}  // namespace pg_gpu::postgres

#pragma once

// What the cache asks about an open table and its columns.

#include <optional>
#include <span>
#include <vector>

#include "postgres/heap/directory.h"
#include "postgres/heap/supply.h"

namespace pg_gpu::postgres {

// Whether PageReader may stand in for the table's own scan.
bool has_plain_heap_pages(Relation table);

// Whether the WAL tells of every change to its rows.
bool is_cacheable(Relation table);

BlockNumber page_count(Relation table);

AttributeSet attribute_set(std::span<const AttrNumber> attributes);

// Nothing unless the attribute is a stored column with a device_type.
std::optional<plan::Type> stored_type(Relation table, AttrNumber number);

// Those of `candidates` that have a stored_type, as the table is now.
std::vector<AttrNumber> storable_attributes(Relation table, const AttributeSet& candidates);

std::vector<protocol::ColumnKey> column_keys(Relation table,
                                             std::span<const AttrNumber> attributes);

// An input of the storable attributes among `candidates`.
RunInput table_input(Relation table, const AttributeSet& candidates);

}  // namespace pg_gpu::postgres

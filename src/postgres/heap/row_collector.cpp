#include "postgres/heap/row_collector.h"

#include <algorithm>
#include <utility>

#include "postgres/common/datum.h"
#include "postgres/common/guard.h"
#include "postgres/heap/table.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/rel.h"
}

namespace pg_gpu::postgres {

namespace {

std::uint8_t alignment_in_bytes(char code) {
  switch (code) {
    case TYPALIGN_DOUBLE: return ALIGNOF_DOUBLE;
    case TYPALIGN_INT: return ALIGNOF_INT;
    case TYPALIGN_SHORT: return ALIGNOF_SHORT;
    default: return 1;
  }
}

}  // namespace

RowCollector::RowCollector(Relation table, const Columns& columns) {
  TupleDesc description = RelationGetDescr(table);
  int needed = 0;
  for (const protocol::ColumnKey& column : columns)
    needed = std::max<int>(needed, column.attribute);
  for (int i = 0; i < needed; ++i) {
    const FormData_pg_attribute* stored = TupleDescAttr(description, i);
    layout_.push_back({.length = stored->attlen,
                       .alignment = alignment_in_bytes(stored->attalign),
                       .by_value = stored->attbyval,
                       .default_is_null = true,
                       .default_value = 0});
  }
  for (const protocol::ColumnKey& column : columns) {
    const AttrNumber number = column.attribute;
    outputs_.push_back({field_of(column), column::ColumnBuilder(type_of_column(column))});
    Attribute& attribute = layout_[number - 1];
    call_postgres([&] {
      const Datum value = getmissingattr(description, number, &attribute.default_is_null);
      if (attribute.default_is_null) return;
      attribute.default_value = datumCopy(value, attribute.by_value, attribute.length);
    });
  }
  fields_.resize(layout_.size() + 2 * derived_.size());
}

std::size_t RowCollector::field_of(const protocol::ColumnKey& column) {
  if (column.derivation.empty()) return column.attribute - 1;
  std::size_t number = 0;
  while (number < derived_.size() && derived_[number].text != column.derivation) ++number;
  if (number == derived_.size()) {
    derived_.emplace_back(column.derivation, Derivation(column.derivation)).derivation.prepare();
  }
  return layout_.size() + 2 * number + (column.marks_errors ? 1 : 0);
}

void RowCollector::append_fields() {
  Field* next = fields_.data() + layout_.size();
  for (Derived& each : derived_) {
    const Field& stored = fields_[each.derivation.source().varattno - 1];
    const auto [value, is_null, failed] = each.derivation.of(stored.value, stored.is_null);
    *next++ = {value, is_null};
    *next++ = {BoolGetDatum(failed), false};
  }
  for (Output& output : outputs_) {
    const Field& field = fields_[output.index];
    append_datum(output.builder, field.value, field.is_null);
  }
}

// heap_deform_tuple would go on to the last attribute of the table.
void RowCollector::deform(HeapTupleHeader tuple) {
  const std::size_t stored = std::min<std::size_t>(HeapTupleHeaderGetNatts(tuple), layout_.size());
  const bool has_nulls = (tuple->t_infomask & HEAP_HASNULL) != 0;
  char* data = reinterpret_cast<char*>(tuple) + tuple->t_hoff;
  std::size_t offset = 0;
  for (std::size_t i = 0; i < stored; ++i) {
    if (has_nulls && att_isnull(i, tuple->t_bits)) {
      fields_[i] = {0, true};
      continue;
    }
    const Attribute& attribute = layout_[i];
    // A varlena with a one-byte header is not aligned. Padding is zero, which that header is not.
    if (attribute.length != -1 || data[offset] == 0) {
      offset = TYPEALIGN(attribute.alignment, offset);
    }
    char* value = data + offset;
    fields_[i] = {fetch_att(value, attribute.by_value, attribute.length), false};
    offset = att_addlength_pointer(offset, attribute.length, value);
  }
  for (std::size_t i = stored; i < layout_.size(); ++i) {
    fields_[i] = {layout_[i].default_value, layout_[i].default_is_null};
  }
}

std::size_t RowCollector::append(std::span<const HeapTupleHeader> tuples, std::size_t max_bytes) {
  std::size_t done = 0;
  while (done < tuples.size()) {
    HeapTupleHeader tuple = tuples[done++];
    deform(tuple);
    append_fields();
    // Only values kept out of line can make one page's rows much larger than the page.
    if ((tuple->t_infomask & HEAP_HASEXTERNAL) != 0 && bytes() >= max_bytes) break;
  }
  rows_ += done;
  return done;
}

void RowCollector::append(const Datum* values, const bool* nulls) {
  for (std::size_t i = 0; i < layout_.size(); ++i) fields_[i] = {values[i], nulls[i]};
  append_fields();
  ++rows_;
}

std::size_t RowCollector::bytes() const {
  std::size_t total = 0;
  for (const Output& output : outputs_) total += output.builder.bytes();
  return total;
}

column::Batch RowCollector::finish() {
  column::Batch batch;
  batch.rows = std::exchange(rows_, 0);
  for (Output& output : outputs_) batch.columns.push_back(output.builder.finish());
  return batch;
}

}  // namespace pg_gpu::postgres

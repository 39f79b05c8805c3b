#include "postgres/cache/scan/row_collector.h"

#include <algorithm>
#include <utility>

#include "column/selection.h"
#include "postgres/cache/scan/table.h"
#include "postgres/common/guard.h"
#include "postgres/types/datum.h"

extern "C" {
#include "access/sysattr.h"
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
    attributes_.push_back(
        {{stored->attlen, alignment_in_bytes(stored->attalign), stored->attbyval, {0, true}}});
  }
  for (const protocol::ColumnKey& column : columns) {
    if (column.attribute == SelfItemPointerAttributeNumber) {
      places_.push_back(builders_.size());
      never_coded_.push_back(builders_.size());
      builders_.emplace_back(type_of_column(column));
      continue;
    }
    Attribute& attribute = attributes_[column.attribute - 1];
    builders_for(attribute, column).push_back(builders_.size());
    if (has_composite(TupleDescAttr(description, column.attribute - 1)->atttypid)) {
      never_coded_.push_back(builders_.size());
    }
    builders_.emplace_back(type_of_column(column));
    StoredAttribute& stored = attribute.stored;
    call_postgres([&] {
      const Datum value = getmissingattr(description, column.attribute, &stored.missing.isnull);
      if (stored.missing.isnull) return;
      stored.missing.value = datumCopy(value, stored.by_value, stored.length);
    });
  }
}

std::vector<std::size_t>& RowCollector::builders_for(Attribute& attribute,
                                                     const protocol::ColumnKey& column) {
  if (column.derivation.empty()) return attribute.copies;
  auto found = std::ranges::find(attribute.derived, column.derivation, &Derived::text);
  if (found == attribute.derived.end()) {
    found =
        attribute.derived.insert(found, {column.derivation, MemoizedDerivation(column.derivation)});
  }
  return column.marks_errors ? found->marks : found->values;
}

void RowCollector::append_attribute(Attribute& attribute, Datums datums) {
  for (const std::size_t copy : attribute.copies) append_datums(builders_[copy], datums);
  for (Derived& each : attribute.derived) {
    for (std::size_t row = 0; row < datums.values.size(); ++row) {
      const auto [value, is_null, failed] =
          each.derivation.of(datums.values[row], datums.is_null(row));
      for (const std::size_t i : each.values) append_datum(builders_[i], value, is_null);
      for (const std::size_t i : each.marks) builders_[i].append_integer(failed ? 1 : 0);
    }
  }
}

void RowCollector::append_place(const ItemPointerData& place) {
  for (const std::size_t i : places_) append_datum(builders_[i], PointerGetDatum(&place), false);
}

std::size_t RowCollector::append(std::span<const HeapTupleHeader> tuples, std::size_t max_bytes) {
  // Only values kept out of line can make one page's rows much larger than the page.
  const auto may_be_large = [](HeapTupleHeader tuple) {
    return (tuple->t_infomask & HEAP_HASEXTERNAL) != 0;
  };
  auto next = tuples.begin();
  while (next != tuples.end()) {
    const auto end = std::find_if(next, tuples.end() - 1, may_be_large) + 1;
    const std::span some(std::exchange(next, end), end);
    if (!places_.empty()) {
      for (HeapTupleHeader tuple : some) append_place(tuple->t_ctid);
    }
    deformer_.start(some);
    for (Attribute& each : attributes_) append_attribute(each, deformer_.next(each.stored));
    if (next != tuples.end() && bytes() >= max_bytes) break;
  }
  const std::size_t done = next - tuples.begin();
  rows_ += done;
  return done;
}

void RowCollector::append(const Datum* values, const bool* nulls, const ItemPointerData& place) {
  append_place(place);
  for (Attribute& each : attributes_) append_attribute(each, {{values++, 1}, nulls++});
  ++rows_;
}

void RowCollector::learn_from(const column::Batch& last) {
  for (std::size_t i = 0; i < builders_.size(); ++i) {
    const column::Column& column = last.columns.at(i);
    if (column::is_worth_coding(column, last.rows)) continue;
    builders_[i].stop_coding(column.texts.bytes.size() / 8 * 9);
  }
}

std::size_t RowCollector::bytes() const {
  std::size_t total = 0;
  for (const column::ColumnBuilder& builder : builders_) total += builder.bytes();
  return total;
}

column::Batch RowCollector::finish() {
  column::Batch batch;
  batch.rows = std::exchange(rows_, 0);
  for (const std::size_t each : never_coded_) builders_[each].stop_coding();
  for (column::ColumnBuilder& builder : builders_) batch.columns.push_back(builder.finish());
  return batch;
}

}  // namespace pg_gpu::postgres

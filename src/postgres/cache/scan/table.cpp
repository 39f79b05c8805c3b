#include "postgres/cache/scan/table.h"

#include <cstring>

#include "postgres/cache/scan/placements.h"
#include "postgres/common/compatibility.h"
#include "postgres/common/guard.h"
#include "postgres/types/datum.h"

extern "C" {
#include "access/sysattr.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "catalog/heap.h"
#include "storage/bufmgr.h"
}

namespace pg_gpu::postgres {

const FormData_pg_attribute* attribute_of(Relation table, AttrNumber number) {
  return number == SelfItemPointerAttributeNumber
             ? SystemAttributeDefinition(number)
             : TupleDescAttr(RelationGetDescr(table), number - 1);
}

std::optional<plan::Type> stored_type(Relation table, AttrNumber number) {
  const FormData_pg_attribute* attribute = attribute_of(table, number);
  const bool is_virtual =
      attribute->attgenerated != '\0' && attribute->attgenerated != ATTRIBUTE_GENERATED_STORED;
  if (attribute->attisdropped || is_virtual) return {};
  return device_type(attribute->atttypid, attribute->atttypmod);
}

bool has_plain_heap_pages(Relation table) {
  return table->rd_tableam == GetHeapamTableAmRoutine() && !snapshots_can_expire();
}

bool is_cacheable(Relation table) {
  // Catalogs are updated in place, outside of any snapshot.
  return has_plain_heap_pages(table) && RelationNeedsWAL(table) && !IsCatalogRelation(table) &&
         placement_of(table) < Placement::excluded;
}

BlockNumber page_count(Relation table) {
  return call_postgres([&] { return RelationGetNumberOfBlocks(table); });
}

AttributeSet attribute_set(const Columns& columns) {
  AttributeSet set;
  for (const protocol::ColumnKey& column : columns) {
    if (!column.derivation.empty()) {
      const std::size_t hash = std::hash<std::string>{}(column.derivation);
      set.set(first_derived_bit + hash % (set.size() - first_derived_bit));
    } else {
      set.set(column.attribute == SelfItemPointerAttributeNumber ? ctid_bit : column.attribute);
    }
  }
  return set;
}

protocol::ColumnKey column_key(Relation table, AttrNumber number) {
  const FormData_pg_attribute* attribute = attribute_of(table, number);
  return {.attribute = number, .type = attribute->atttypid, .modifier = attribute->atttypmod};
}

protocol::ColumnKey derived_key(Relation table, const std::string& derivation, bool marks_errors) {
  protocol::ColumnKey key = column_key(table, Derivation(derivation).source().varattno);
  key.derivation = derivation;
  key.marks_errors = marks_errors;
  return key;
}

plan::Type type_of_column(const protocol::ColumnKey& column) {
  if (column.marks_errors) return {plan::Kind::boolean};
  if (column.derivation.empty()) return device_type(column.type, column.modifier).value();
  const Derivation derivation(column.derivation);
  return device_type(derivation.type(), derivation.modifier()).value();
}

Columns stored_columns(Relation table, const AttributeSet& candidates) {
  Columns columns;
  if (candidates.test(ctid_bit))
    columns.push_back(column_key(table, SelfItemPointerAttributeNumber));
  for (AttrNumber number = 1; number <= RelationGetNumberOfAttributes(table); ++number) {
    if (candidates.test(number) && stored_type(table, number))
      columns.push_back(column_key(table, number));
  }
  return columns;
}

RunInput table_input(Relation table, Columns columns) {
  RunInput input{.table = table, .columns = std::move(columns), .types = {}};
  for (const protocol::ColumnKey& column : input.columns)
    input.types.push_back(type_of_column(column));
  return input;
}

ColumnChoice ColumnChoice::of(const Columns& columns) {
  ColumnChoice choice{attribute_set(columns)};
  std::string texts;
  for (const protocol::ColumnKey& column : columns) {
    const bool has_room = texts.size() + column.derivation.size() + 1 < max_derivation_bytes;
    if (column.marks_errors && has_room) texts += column.derivation + '\0';
  }
  texts.copy(choice.derivations.data(), texts.size());
  return choice;
}

void ColumnChoice::drop_derivation(std::string_view text) {
  std::string others;
  bool is_found = false;
  for (const char* each = derivations.data(); *each != 0; each += std::strlen(each) + 1) {
    is_found = is_found || each == text;
    if (each != text) others.append(each, std::strlen(each) + 1);
  }
  derivations = {};
  if (is_found) others.copy(derivations.data(), others.size());
}

Columns ColumnChoice::in(Relation table) const {
  Columns columns = stored_columns(table, attributes);
  for (const char* text = derivations.data(); *text != 0; text += std::strlen(text) + 1) {
    const Derivation derivation(text);
    const Var& source = derivation.source();
    if (derivation.names_dropped_object() ||
        source.varattno > RelationGetNumberOfAttributes(table) ||
        !stored_type(table, source.varattno) ||
        column_key(table, source.varattno).type != source.vartype) {
      continue;
    }
    for (const bool marks_errors : {false, true})
      columns.push_back(derived_key(table, text, marks_errors));
  }
  return columns;
}

}  // namespace pg_gpu::postgres

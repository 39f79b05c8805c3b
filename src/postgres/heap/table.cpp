#include "postgres/heap/table.h"

#include "postgres/common/datum.h"
#include "postgres/common/guard.h"
#include "postgres/heap/compatibility.h"

extern "C" {
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "storage/bufmgr.h"
}

namespace pg_gpu::postgres {

std::optional<plan::Type> stored_type(Relation table, AttrNumber number) {
  const FormData_pg_attribute* attribute = TupleDescAttr(RelationGetDescr(table), number - 1);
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
  return has_plain_heap_pages(table) && RelationNeedsWAL(table) && !IsCatalogRelation(table);
}

BlockNumber page_count(Relation table) {
  return call_postgres([&] { return RelationGetNumberOfBlocks(table); });
}

AttributeSet attribute_set(std::span<const AttrNumber> attributes) {
  AttributeSet set;
  for (const AttrNumber number : attributes) set.set(number);
  return set;
}

std::vector<AttrNumber> storable_attributes(Relation table, const AttributeSet& candidates) {
  std::vector<AttrNumber> attributes;
  for (AttrNumber number = 1; number <= RelationGetNumberOfAttributes(table); ++number) {
    if (candidates.test(number) && stored_type(table, number)) attributes.push_back(number);
  }
  return attributes;
}

std::vector<protocol::ColumnKey> column_keys(Relation table,
                                             std::span<const AttrNumber> attributes) {
  std::vector<protocol::ColumnKey> keys;
  keys.reserve(attributes.size());
  for (const AttrNumber number : attributes) {
    const FormData_pg_attribute* attribute = TupleDescAttr(RelationGetDescr(table), number - 1);
    keys.push_back(
        {.attribute = number, .type = attribute->atttypid, .modifier = attribute->atttypmod});
  }
  return keys;
}

RunInput table_input(Relation table, const AttributeSet& candidates) {
  RunInput input{.table = table, .attributes = storable_attributes(table, candidates), .types = {}};
  for (const AttrNumber number : input.attributes) {
    input.types.push_back(stored_type(table, number).value());
  }
  return input;
}

}  // namespace pg_gpu::postgres

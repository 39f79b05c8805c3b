#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "column/builder.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "access/htup_details.h"
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

// Turns a table's rows into a batch of some of its columns.
class RowCollector {
 public:
  // The attributes are stored columns with a device_type.
  RowCollector(Relation table, std::span<const AttrNumber> attributes);

  // Appends tuples until the batch takes `max_bytes`, and returns how many: at least one, if any.
  std::size_t append(std::span<const HeapTupleHeader> tuples, std::size_t max_bytes);

  // Appends a row whose first `attributes_needed()` values are given.
  void append(const Datum* values, const bool* nulls);
  int attributes_needed() const { return static_cast<int>(layout_.size()); }

  std::uint64_t rows() const { return rows_; }
  std::size_t bytes() const;

  // Leaves it empty.
  column::Batch finish();

 private:
  struct Attribute {
    std::int16_t length;
    std::uint8_t alignment;  // In bytes.
    bool by_value;
    // For tuples written before the column was added.
    bool default_is_null;
    Datum default_value;
  };
  struct Field {
    Datum value;
    bool is_null;
  };
  struct Output {
    std::size_t index;  // In `layout_`.
    column::ColumnBuilder builder;
  };

  void deform(HeapTupleHeader tuple);

  std::vector<Attribute> layout_;  // Up to the last attribute that is wanted.
  std::vector<Field> fields_;
  std::vector<Output> outputs_;
  std::uint64_t rows_ = 0;
};

}  // namespace pg_gpu::postgres

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "column/builder.h"
#include "postgres/common/postgres.h"
#include "postgres/heap/derivation.h"
#include "postgres/heap/supply.h"

extern "C" {
#include "access/htup_details.h"
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

// Turns a table's rows into a batch of some of its columns.
class RowCollector {
 public:
  RowCollector(Relation table, const Columns& columns);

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
    std::size_t index;  // In `fields_`.
    column::ColumnBuilder builder;
  };

  // Its value and its mark follow the stored attributes in `fields_`.
  struct Derived {
    std::string text;
    Derivation derivation;
  };

  std::size_t field_of(const protocol::ColumnKey& column);
  void append_fields();
  void deform(HeapTupleHeader tuple);

  std::vector<Attribute> layout_;  // Up to the last attribute that is wanted.
  std::vector<Field> fields_;
  std::vector<Derived> derived_;
  std::vector<Output> outputs_;
  std::uint64_t rows_ = 0;
};

}  // namespace pg_gpu::postgres

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "column/builder.h"
#include "postgres/cache/scan/deformer.h"
#include "postgres/cache/scan/memoized_derivation.h"
#include "postgres/cache/scan/run_input.h"
#include "postgres/common/postgres.h"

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
  void append(const Datum* values, const bool* nulls, const ItemPointerData& place);
  int attributes_needed() const { return static_cast<int>(attributes_.size()); }

  // The batch that begins does without the dictionaries that the `last` had no use for.
  void learn_from(const column::Batch& last);

  std::uint64_t rows() const { return rows_; }
  std::size_t bytes() const;

  // Leaves it empty.
  column::Batch finish();

 private:
  // These name their builders by number.
  struct Derived {
    std::string text;
    MemoizedDerivation derivation;
    std::vector<std::size_t> values = {};
    std::vector<std::size_t> marks = {};
  };
  struct Attribute {
    StoredAttribute stored;
    std::vector<std::size_t> copies = {};
    std::vector<Derived> derived = {};
  };

  static std::vector<std::size_t>& builders_for(Attribute& attribute,
                                                const protocol::ColumnKey& column);
  void append_attribute(Attribute& attribute, Datums datums);
  void append_place(const ItemPointerData& place);

  std::vector<Attribute> attributes_;  // Up to the last one that is wanted.
  std::vector<std::size_t> places_;    // For `ctid`.
  std::vector<column::ColumnBuilder> builders_;
  // A dictionary keeps the values of dead rows, which an altered type may be unable to read.
  std::vector<std::size_t> never_coded_;
  Deformer deformer_;
  std::uint64_t rows_ = 0;
};

}  // namespace pg_gpu::postgres

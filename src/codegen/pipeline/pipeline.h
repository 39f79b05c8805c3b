#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "codegen/ir/scope.h"
#include "codegen/pipeline/join_key.h"
#include "plan/fragment.h"

namespace pg_gpu::codegen {

// Drops the rows for which it is not true.
struct Condition {
  plan::Expression expression;
};

// Counts the rows that get this far, in the counter with this number.
struct Count {
  std::uint32_t counter = 0;
};

// Where the arrays of kernels/join_table.h lie.
struct JoinTable {
  std::shared_ptr<const JoinKey> key;  // Null, with no arrays, if the rows are sorted instead.
  std::uint64_t rows = 0;
  bool dense = false;
  bool unique = false;
  bool has_every_key = false;
  bool lies_by_place = false;  // Each row's number is its key's place: there are no first rows.
  bool has_bitmap = true;      // Which a dense table cannot do without.
  std::uint64_t bitmap = 0;
  std::uint64_t bitmap_shift = 0;
  std::uint64_t slots = 0;
  std::uint64_t pair_shift = 0;
  std::uint64_t key_mask = UINT64_MAX;  // The bits of a slot that have its key.
  std::uint64_t first_rows = 0;
  std::uint64_t next_rows = 0;
};

// Joins each row with the table's rows that have its key and meet the conditions.
struct Probe {
  JoinTable table;
  plan::JoinKind kind = plan::JoinKind::inner;
  std::vector<plan::Expression> keys;  // Or the start and the end of a stretch of sorted rows.
  std::vector<plan::Expression> conditions;
};

using Step = std::variant<Condition, Count, Probe>;

// What one kernel does with each row of its source, up to the sink. Expressions are over slots, and
// the functions that add one return an expression for it.
class Pipeline {
 public:
  plan::Expression add_slot(plan::Type type, Slot slot);
  plan::Expression add_source_column(std::uint32_t column, const ColumnLayout& layout);
  plan::Expression add_computed(plan::Expression expression);
  // Both are for the last step, which is a Probe.
  plan::Expression add_joined_column(const PlacedColumn& column);
  void add_match_condition(plan::Expression condition);

  void add_step(Step step) { steps_.push_back(std::move(step)); }

  const std::vector<Slot>& slots() const { return slots_; }
  const std::vector<Step>& steps() const { return steps_; }

  bool is_prefilterable(const plan::Expression& expression) const;
  // Whether each row of the source reaches the sink, and just once.
  bool keeps_every_row() const;

 private:
  std::vector<Slot> slots_;
  std::vector<Step> steps_;
};

}  // namespace pg_gpu::codegen

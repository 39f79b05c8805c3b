#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "codegen/ir/scope.h"
#include "kernels/group_table.h"
#include "plan/fragment.h"

namespace pg_gpu::codegen {

// A finished group, in the kernel that reads the table.
struct Group {
  Scope& scope;
  std::function<Term(std::size_t)> total;  // One of its words, as an i64.
};

template <typename T>
using GroupReader = std::function<T(const Group&)>;

// Turns aggregates into the words that are kept for each group. Each function here writes what a
// row adds to those words, and returns how to read the result from them. Equal words are shared.
class Totals {
 public:
  // No aggregate may see more rows than this; sums have room for that many, and no more.
  static constexpr double most_rows = 0x1p40;

  // A group is known to have a row if `grouped`.
  Totals(Scope& scope, bool grouped, double row_bound);

  // Says whether values that are counted are the first of their kind in their group.
  using IsNew = std::function<Flag(const std::vector<Value>& values, const Flag& counted)>;

  GroupReader<Value> aggregate(const plan::AggregateCall& call, const IsNew& is_new = nullptr);
  GroupReader<Term> count(const Flag& counted);
  GroupReader<Term> greatest(const Term& term, const Flag& counted);

  // Words that are all 0 only if there is no row.
  std::vector<std::size_t> occupancy_words();

  std::size_t size() const { return updates_.size(); }

  const std::vector<kernel::Merge>& merges() const { return merges_; }
  const std::vector<Term>& updates() const { return updates_; }

 private:
  std::size_t word(kernel::Merge merge, const Flag& counted, const Operand& value);
  GroupReader<Term> exact_sum(const Term& term, const Flag& counted);
  GroupReader<Term> special_sum(const Term& digits, const Flag& counted);
  GroupReader<Value> interval_sum(const Value& value, const Flag& counted);
  GroupReader<Term> float_sum(const Value& value, const Flag& counted, bool average);
  GroupReader<Value> sum(const plan::AggregateCall& call, const Value& value, const Flag& counted);
  GroupReader<Value> extreme(const plan::AggregateCall& call, const Value& value,
                             const Flag& counted);
  GroupReader<Value> extreme_number(const Value& value, const Term& term, const Flag& counted,
                                    bool least);

  Scope& scope_;
  Block& block_;
  bool grouped_;
  Int128 row_bound_;
  std::vector<kernel::Merge> merges_;
  std::vector<Term> updates_;
  struct Sum {
    std::size_t word;
    Term term;
    Flag counted;
  };
  std::optional<Sum> nonzero_sum_;  // Of positive values, if there is such a one.
};

// Whether min, max and any_value can hold each of the column's values.
bool fits_a_total(const ColumnLayout& layout);

}  // namespace pg_gpu::codegen

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "codegen/pipeline/key_packing.h"
#include "codegen/pipeline/pipeline.h"
#include "codegen/pipeline/totals.h"

namespace pg_gpu::codegen {

// The sink that aggregates, into a table of kernels/group_table.h, and the reading of that table.
class Grouping {
 public:
  // The hashed sets that grouping needs beside its table. Capacities are powers of two.
  struct Sets {
    std::uint64_t text_capacity;      // For keys that are plain texts.
    std::uint64_t distinct_capacity;  // For the arguments of DISTINCT.
    std::function<std::uint64_t(std::uint64_t words)> allocate_cleared;
  };

  Grouping(Scope& scope, const plan::Aggregate& aggregate, double row_bound, Sets sets);

  // How many groups a table needs that is indexed by the key itself, if the key fits a word.
  std::optional<std::uint64_t> dense_size() const;
  // At most, in such a table.
  std::size_t dense_group_words() const { return totals_.size() + 1; }

  // Writes the sink's code. The two functions below come after it.
  GroupSink write_sink(bool dense);
  std::size_t group_words() const { return key_words_ + totals_.size(); }

  // Makes a pipeline whose source has a row for each place in the table yield the groups. Returns
  // their keys, then their aggregates.
  std::vector<plan::Expression> read_groups(Pipeline& pipeline, std::uint64_t table) const;

 private:
  struct Key {
    Value like;
    Ordinals ordinals;
    GroupReader<Term> representation;
    GroupReader<Term> float_bits;  // Since 0 and -0 are one key, but do not print alike.
  };

  Term add_key(const Value& value);
  // An integer that is equal where the values are. Fails with `when_full` if a set is too small.
  Term key_term(const Value& value, std::uint64_t capacity, kernel::Fault when_full);
  Flag is_new(const std::vector<Value>& values, const Flag& counted);

  Block& block_;
  Sets sets_;
  Totals totals_;
  std::vector<Key> keys_;
  KeyPacking packing_;
  std::vector<Term> words_;
  std::vector<std::pair<plan::Type, GroupReader<Value>>> calls_;
  GroupReader<Term> rows_;  // Null unless something needs the count.
  std::size_t key_words_ = 0;
  // Words that are all 0 only in a place with no group.
  std::vector<std::size_t> signs_of_rows_{0};
};

}  // namespace pg_gpu::codegen

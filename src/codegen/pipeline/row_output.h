#pragma once

#include <vector>

#include "codegen/ir/value.h"

namespace pg_gpu::codegen {

// The sink that writes rows, as arrays of codes.
class RowOutput {
 public:
  explicit RowOutput(Block& block) : block_(block) {}

  // Takes two arrays: the values, then the representations.
  ColumnLayout add_column(const Value& value);
  // In a layout that has room for the value, with its scale and its dictionary.
  void add_column(const Value& value, const ColumnLayout& layout);
  // Takes one array, of 64-bit words as they are.
  void add_word(const Term& word);

  // Of each array's elements; 0 if it needs none.
  const std::vector<std::uint8_t>& widths() const { return widths_; }

  // Writes the sink's code. A row goes to the place that it has in the source if `in_place`, and
  // else to any.
  RowSink write(const std::vector<std::uint64_t>& array_addresses, bool in_place);

 private:
  void add_part(const PartLayout& part, const Term& term, const Flag& null);

  Block& block_;
  std::vector<std::uint8_t> widths_;
  Block::Operands codes_;
};

}  // namespace pg_gpu::codegen

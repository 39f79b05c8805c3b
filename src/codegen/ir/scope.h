#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "codegen/ir/value.h"
#include "plan/expression.h"

namespace pg_gpu::codegen {

class Scope;

// A value that a pipeline has for each row: a column of its source or of a joined table, or one
// computed from those. In a pipeline's expressions, a column's index is a slot's.
struct Slot {
  std::function<Value(Scope&)> read;
  bool prefilterable = false;  // Needs only the source's row, and no loop.
};

// One generated function's view of a row. A slot is read when it is first used.
class Scope {
 public:
  // `parts` is shared by a kernel's functions, and grows as they use more of the source.
  Scope(Environment& run, const std::vector<Slot>& slots, std::vector<SourcePart>& parts,
        Block body);

  Environment& environment;
  Block block;

  Value slot(std::uint32_t index);
  Value source_column(std::uint32_t column, const ColumnLayout& layout);

  // The row of a table, counted from 1, that the Probe at this step has matched; or 0 for none.
  Term match(std::size_t step) const;
  void set_match(std::size_t step, const Operand& row) { matches_[step] = row; }

  // Has `write` write the body of a loop, which it must leave.
  void loop(const std::function<void(Label)>& write);

  // From here on, only rows with `flag` count.
  void keep_only(const Flag& flag);

 private:
  const std::vector<Slot>& slots_;
  std::vector<SourcePart>& parts_;
  std::vector<std::optional<Value>> values_;
  std::map<std::size_t, Operand> matches_;
  Flag row_guard_ = always;
};

}  // namespace pg_gpu::codegen

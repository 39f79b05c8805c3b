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

// One of the arrays in each chunk of a pipeline's source.
struct SourcePart {
  std::uint32_t column = 0;
  bool representations = false;

  bool operator==(const SourcePart&) const = default;
};

// One generated function's view of a row. A slot is read when it is first used.
class Scope {
 public:
  // `parts` is shared by a kernel's functions, and grows as they use more of the source.
  Scope(Environment& run, const std::vector<Slot>& slots, std::vector<SourcePart>& parts,
        Block body, std::string code_suffix);

  Environment& environment;
  Block block;

  Value slot(std::uint32_t index);
  Value source_column(std::uint32_t column, const ColumnLayout& layout);

  // Has `write` write the body of a statement such as a loop.
  void nested(const std::string& head, const std::function<void()>& write);

  // From here on, only rows with `flag` count.
  void keep_only(const Flag& flag);

  // The width of each part whose codes this function expects as `in.c<part>`.
  const std::map<std::size_t, std::uint8_t>& loaded_parts() const { return loaded_parts_; }

 private:
  const std::vector<Slot>& slots_;
  std::vector<SourcePart>& parts_;
  std::string code_suffix_;
  std::vector<std::optional<Value>> values_;
  std::map<std::size_t, std::uint8_t> loaded_parts_;
  Flag row_guard_ = always;
};

}  // namespace pg_gpu::codegen

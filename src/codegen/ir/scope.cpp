#include "codegen/ir/scope.h"

#include <algorithm>

namespace pg_gpu::codegen {

Scope::Scope(Environment& run, const std::vector<Slot>& slots, std::vector<SourcePart>& parts,
             Block body)
    : environment(run),
      block(std::move(body)),
      slots_(slots),
      parts_(parts),
      values_(slots.size()) {}

Value Scope::slot(std::uint32_t index) {
  if (const std::optional<Value>& known = values_.at(index)) return *known;
  // Its first use may be in a CASE, but later ones need it right for every row.
  const Flag guard = std::exchange(block.guard, row_guard_);
  // A slot's doubts were settled when it was added.
  const std::optional<Flag> doubt = std::exchange(block.doubt, std::nullopt);
  Value value = slots_[index].read(*this);
  block.doubt = doubt;
  block.guard = guard;
  values_[index] = value;  // A loop may have replaced the vector.
  return value;
}

Value Scope::source_column(std::uint32_t column, const ColumnLayout& layout) {
  return read_column(block, layout, [&](const PartLayout& part, bool representations) {
    const SourcePart wanted{column, representations, part.width, part.packed_bits != 0};
    const std::uint32_t index = std::find(parts_.begin(), parts_.end(), wanted) - parts_.begin();
    if (index == parts_.size()) parts_.push_back(wanted);
    const Bounds bounds{part.range.min, part.range.max};
    StoredPart read{
        {block.append({Block::Kind::source_value, word_for(bounds), {}, index}), bounds}};
    if (part.range.has_nulls) {
      read.null = Flag(block.append({Block::Kind::source_null, Word::boolean, {}, index}));
    }
    return read;
  });
}

// A scope that only describes values has made no probe.
Term Scope::match(std::size_t step) const {
  const auto found = matches_.find(step);
  return {found != matches_.end() ? found->second : Operand{}, row_numbers};
}

void Scope::loop(const std::function<void(Label)>& write) {
  std::vector<std::optional<Value>> values = values_;
  const Label label = block.begin(Block::Kind::loop);
  write(label);
  block.end(label);
  values_ = std::move(values);
}

void Scope::keep_only(const Flag& flag) {
  block.guard = row_guard_ = block.both(row_guard_, flag);
  block.append({Block::Kind::keep, {}, {row_guard_}});
}

}  // namespace pg_gpu::codegen

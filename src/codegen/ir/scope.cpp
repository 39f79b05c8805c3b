#include "codegen/ir/scope.h"

#include <fmt/format.h>

#include <algorithm>

namespace pg_gpu::codegen {

Scope::Scope(Environment& run, const std::vector<Slot>& slots, std::vector<SourcePart>& parts,
             Block body, std::string code_suffix)
    : environment(run),
      block(std::move(body)),
      slots_(slots),
      parts_(parts),
      code_suffix_(std::move(code_suffix)),
      values_(slots.size()) {}

Value Scope::slot(std::uint32_t index) {
  if (const std::optional<Value>& known = values_.at(index)) return *known;
  // Its first use may be in a CASE, but later ones need it right for every row.
  Flag guard = std::exchange(block.guard, row_guard_);
  Value value = slots_[index].read(*this);
  block.guard = std::move(guard);
  values_[index] = value;  // A nested statement may have replaced the vector.
  return value;
}

Value Scope::source_column(std::uint32_t column, const ColumnLayout& layout) {
  return read_column(block, layout, [&](const PartLayout& part, bool representations) {
    const SourcePart wanted{column, representations};
    const std::size_t index = std::find(parts_.begin(), parts_.end(), wanted) - parts_.begin();
    if (index == parts_.size()) parts_.push_back(wanted);
    if (part.width != 0) loaded_parts_[index] = part.width;
    const bool is_wide = word_for({part.range.min, part.range.max}) == Word::i128;
    return CodeSource{
        fmt::format("in.c{}{}", index, code_suffix_),
        is_wide ? fmt::format("wide(chunk.part[{0}].base_low, chunk.part[{0}].base_high)", index)
                : fmt::format("chunk.part[{}].base_low", index)};
  });
}

void Scope::nested(const std::string& head, const std::function<void()>& write) {
  Block::Definitions definitions = block.definitions();
  std::vector<std::optional<Value>> values = values_;
  block.line(head + " {");
  write();
  block.line("}");
  block.restore(std::move(definitions));
  values_ = std::move(values);
}

void Scope::keep_only(const Flag& flag) { block.guard = row_guard_ = block.both(row_guard_, flag); }

}  // namespace pg_gpu::codegen

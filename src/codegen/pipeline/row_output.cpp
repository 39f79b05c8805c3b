#include "codegen/pipeline/row_output.h"

namespace pg_gpu::codegen {

ColumnLayout RowOutput::add_column(const Value& value) {
  ColumnLayout layout = layout_of(block_, value);
  add_column(value, layout);
  return layout;
}

void RowOutput::add_column(const Value& value, const ColumnLayout& layout) {
  add_part(layout.values, stored_form(block_, value), value.null);
  add_part(layout.representations, value.representation, never);
}

void RowOutput::add_part(const PartLayout& part, const Term& term, const Flag& null) {
  widths_.push_back(part.width);
  if (part.width == 0) return;
  const Word word = part.width < 8 ? Word::i32 : part.width == 8 ? Word::i64 : Word::i128;
  const Term base = block_.arguments().integer(part.range.min - 1, word);
  const Operand code = block_.compute(Op::wrapping_subtract, {block_.convert(term, word), base});
  codes_.push_back(null == never ? code : block_.compute(Op::select, {null, literal(0), code}));
}

void RowOutput::add_word(const Term& word) {
  widths_.push_back(sizeof(kernel::u64));
  codes_.push_back(block_.convert(word, Word::i64));
}

RowSink RowOutput::write(const std::vector<std::uint64_t>& array_addresses, bool in_place) {
  RowSink sink;
  for (std::size_t i = 0; i < widths_.size(); ++i) {
    if (widths_[i] == 0) continue;
    sink.arrays.push_back({block_.arguments().word(array_addresses.at(i)), widths_[i]});
  }
  block_.return_on_faults();
  block_.append({in_place ? Block::Kind::store_row : Block::Kind::append_row, {}, codes_});
  return sink;
}

}  // namespace pg_gpu::codegen

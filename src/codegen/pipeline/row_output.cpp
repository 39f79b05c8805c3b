#include "codegen/pipeline/row_output.h"

#include <fmt/format.h>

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
  const Term base =
      block_.arguments().integer(part.range.min - 1, part.width > 8 ? Word::i128 : Word::i64);
  codes_.push_back(fmt::format("{0}({1} ? 0 : {0}({2}) - {0}({3}))", code_type(part.width), null,
                               term.text, base.text));
}

void RowOutput::add_word(const Term& word) {
  widths_.push_back(sizeof(kernel::u64));
  codes_.push_back("u64(" + word.text + ")");
}

std::string RowOutput::write(const std::vector<std::uint64_t>& array_addresses, bool in_place) {
  std::string fields;
  std::string stores;
  for (std::size_t i = 0; i < widths_.size(); ++i) {
    if (widths_[i] == 0) continue;
    const char* type = code_type(widths_[i]);
    fields += fmt::format("    {} o{};\n", type, i);
    stores += fmt::format("      at_address<{}>({})[place] = o{};\n", type,
                          block_.arguments().word(array_addresses.at(i)), i);
  }
  block_.return_on_faults();
  if (in_place) {
    block_.line(
        fmt::format("Output{{{}}}.store(a, chunk.header.first_row + row);", joined(codes_)));
  } else {
    block_.line(fmt::format("worker.faults |= sink.append({{{}}});", joined(codes_)));
  }
  return fmt::format(
      "  struct Output {{\n{}    KERNEL_CODE void store(const u64* a, u64 place) const {{\n{}    "
      "}}\n"
      "  }};\n  using Sink = RowSink<Output>;\n",
      fields, stores);
}

}  // namespace pg_gpu::codegen

#include "codegen/backends/printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <span>

#include "codegen/ir/signature.h"

namespace pg_gpu::codegen {
namespace {

using Kind = Instruction::Kind;

constexpr const char* kernel_pattern = R"(
using namespace pg_gpu::kernel;

struct Pipeline {{
  static constexpr int arguments = {arguments};
  static constexpr int counters = {counters};
  static constexpr int fetches = {fetches};
  static constexpr int copies = {copies};
  using Chunk = pg_gpu::kernel::Chunk<{parts}>;
{sink}
  struct Prefiltered {{
{tiles}    KERNEL_CODE Prefiltered(const Chunk& chunk, u32 first){tile_loads} {{}}
  }};

  static KERNEL_CODE bool prefilter(const u64* a, Worker<counters>& worker, const Chunk& chunk,
                                    const Prefiltered& in, u32 i, u32 row, bool alive) {{
{prefilter}  }}

  struct Fetched {{
{codes}  }};

  static KERNEL_CODE Fetched fetch(const Chunk& chunk, u32 row) {{
    return {{{code_loads}}};
  }}

  static KERNEL_CODE void consume(const u64* a, Worker<counters>& worker, Sink& sink,
                                  const Chunk& chunk, const Fetched& in, u32 row) {{
{consume}  }}
}};

KERNEL_ENTRY(Pipeline)
)";

std::string code_type(std::uint8_t width) { return "u" + std::to_string(8 * width); }

std::string literal_text(const Operand& literal) {
  const auto low = static_cast<std::uint64_t>(literal.value);
  switch (literal.word) {
    case Word::boolean: return low != 0 ? "true" : "false";
    case Word::f64: return fmt::format("f64({:a})", std::bit_cast<double>(low));
    case Word::i128:
      return fmt::format("wide({}ULL, {}ULL)", low,
                         static_cast<std::uint64_t>(literal.value >> 64));
    default: break;
  }
  if (literal.word == Word::i32 && row_numbers.contains({literal.value, literal.value})) {
    return std::to_string(low);
  }
  return fmt::format("{}({}ULL)", name_of(literal.word), low);
}

// These stand where they are used, and have no line of their own.
bool is_inlined(const Instruction& instruction) {
  switch (instruction.kind) {
    case Kind::compute: return instruction.op <= Op::unsigned_to_i128;
    case Kind::resize:
    case Kind::chunk_row:
    case Kind::alive: return true;
    default: return false;
  }
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Program& program, const Code& code)
      : program_(program), code_(code), is_prefilter_(&code == &program.prefilter) {
    results_.reserve(code.size());
  }

  std::string print() && {
    for (const Instruction& instruction : code_) {
      std::string name = (is_prefilter_ ? 's' : 'v') + std::to_string(results_.size());
      const std::string value = expression(instruction);
      if (value.empty()) {
        statement(instruction, name);
      } else if (is_inlined(instruction)) {
        name = value;
      } else {
        line("const {} {} = {};", name_of(instruction.word), name, value);
      }
      results_.push_back(std::move(name));
    }
    if (is_prefilter_) line("return {};", kept_);
    return std::move(text_);
  }

 private:
  template <typename... Arguments>
  void line(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    text_.append(2 * depth_, ' ');
    text_.append(fmt::format(pattern, std::forward<Arguments>(arguments)...)) += '\n';
  }

  // As a value of this C++ type, or of its own.
  std::string text(const Operand& operand, std::string_view type = {}) const {
    const auto number = static_cast<std::uint32_t>(operand.value);
    std::string_view own_type = name_of(operand.word);
    std::string own;
    if (operand.kind == Operand::Kind::literal) {
      own = literal_text(operand);
    } else if (operand.kind == Operand::Kind::result) {
      own = operand.negated ? '!' + results_[number] : results_[number];
    } else if (operand.word == Word::i128) {
      own = fmt::format("wide(a[{}], a[{}])", number, number + 1);
    } else {
      own = fmt::format("a[{}]", number);
      if (type != "u64") own = fmt::format("{}({})", own_type, own);
      if (type == "u64") own_type = type;
    }
    return type.empty() || type == own_type ? own : fmt::format("{}({})", type, own);
  }

  std::string words(std::span<const Operand> operands) const {
    std::vector<std::string> texts;
    for (const Operand& operand : operands) texts.push_back(text(operand, "u64"));
    return fmt::format("{{{{{}}}}}", fmt::join(texts, ", "));
  }

  // The operation's meaning, with the operands in place of its parameters.
  std::string meaning(const Instruction& instruction) const {
    const Signature& signature = signature_of(instruction.op);
    const auto is_in_name = [](char c) { return std::isalnum(c) != 0 || c == '_'; };
    std::string written;
    for (std::string_view rest = signature.meaning; !rest.empty();) {
      const std::size_t length = std::ranges::find_if_not(rest, is_in_name) - rest.begin();
      const std::string_view token = rest.substr(0, std::max<std::size_t>(length, 1));
      rest.remove_prefix(token.size());
      const auto found =
          std::ranges::find(signature.parameters, token, &Signature::Parameter::name);
      if (found == signature.parameters.end()) {
        written += token;
        continue;
      }
      written += text(instruction.operands[found - signature.parameters.begin()],
                      found->word ? found->type : name_of(instruction.type));
    }
    return written;
  }

  std::string source_code(std::uint32_t part) const {
    if (program_.parts[part].width == 0) return "1";
    return fmt::format("in.c{}{}", part, is_prefilter_ ? "[i]" : "");
  }

  // Unsigned, since a base and a code may each be out of the word's range when their sum is not.
  std::string source_value(std::uint32_t part, Word word) const {
    const char* pattern =
        "u128({0}) + u128(wide(chunk.part[{1}].base_low, chunk.part[{1}].base_high))";
    if (word == Word::i32) pattern = "u32({}) + u32(chunk.part[{}].base_low)";
    if (word == Word::i64) pattern = "u64({}) + chunk.part[{}].base_low";
    return fmt::format(fmt::runtime(pattern), source_code(part), part);
  }

  // Empty for a statement.
  std::string expression(const Instruction& instruction) const {
    const std::span operands = instruction.operands;
    switch (instruction.kind) {
      case Kind::compute: return meaning(instruction);
      case Kind::resize: return text(operands[0], name_of(instruction.word));
      case Kind::source_value: return source_value(instruction.immediate, instruction.word);
      case Kind::source_null: return source_code(instruction.immediate) + " == 0";
      case Kind::chunk_row: return "i32(row)";
      case Kind::source_row: return "chunk.header.first_row + row";
      case Kind::alive: return "alive";
      case Kind::read: return text(operands[0]);
      case Kind::add_to_set:
        return fmt::format("{0} && is_new_key({1}, {2}, {3}, Key<{3}>{4}, worker.faults)",
                           text(operands[0]), text(operands[1], "u64"), text(operands[2], "u64"),
                           operands.size() - 3, words(operands.subspan(3)));
      case Kind::find_group: return "sink.find(" + words(operands) + ")";
      default: return {};
    }
  }

  std::string output(std::span<const Operand> codes) const {
    std::vector<std::string> texts;
    for (const RowSink::Array& array : std::get<RowSink>(program_.sink).arrays) {
      texts.push_back(text(codes[texts.size()], code_type(array.width)));
    }
    return fmt::format("Output{{{}}}", fmt::join(texts, ", "));
  }

  void statement(const Instruction& instruction, const std::string& name) {
    const std::span operands = instruction.operands;
    const std::uint32_t immediate = instruction.immediate;
    switch (instruction.kind) {
      case Kind::variable:
        return line("{} {} = {};", name_of(instruction.word), name, text(operands[0]));
      case Kind::assign: return line("{} = {};", text(operands[0]), text(operands[1]));
      case Kind::block:
      case Kind::loop:
        line("{}{{", instruction.kind == Kind::loop ? "for (;;) " : "");
        ++depth_;
        return;
      case Kind::end: --depth_; return line("}} end{}:;", immediate);
      case Kind::leave_if:
        if (immediate == whole_function) return line("if ({}) return;", text(operands[0]));
        return line("if ({}) goto end{};", text(operands[0]), immediate);
      case Kind::keep: kept_ = text(operands[0]); return;
      case Kind::fail_if:
        return line("worker.faults |= {} ? {} : 0;", text(operands[0]), immediate);
      case Kind::return_on_faults: return line("if (worker.faults != 0) return;");
      case Kind::poll: return line("if (worker.should_stop_matching()) return;");
      case Kind::count_rows:
        return line("worker.row_counts[{}] += {};", immediate, text(operands[0]));
      case Kind::update_totals:
        if (std::get<GroupSink>(program_.sink).has_one_group) {
          return line("sink.update({});", words(operands.subspan(1)));
        }
        return line("sink.update({}, {});", text(operands[0]), words(operands.subspan(1)));
      case Kind::append_row: return line("worker.faults |= sink.append({});", output(operands));
      default: return line("{}.store(a, chunk.header.first_row + row);", output(operands));
    }
  }

  const Program& program_;
  const Code& code_;
  bool is_prefilter_;
  std::vector<std::string> results_;
  std::string kept_;
  int depth_ = 2;
  std::string text_;
};

std::string declaration(const RowSink& sink) {
  std::string fields;
  std::string stores;
  for (std::size_t i = 0; i < sink.arrays.size(); ++i) {
    const std::string type = code_type(sink.arrays[i].width);
    fields += fmt::format("    {} o{};\n", type, i);
    stores += fmt::format("      at_address<{}>(a[{}])[place] = o{};\n", type,
                          sink.arrays[i].address.value, i);
  }
  return fmt::format(
      "  struct Output {{\n{}    KERNEL_CODE void store(const u64* a, u64 place) const {{\n{}    "
      "}}\n"
      "  }};\n  using Sink = RowSink<Output>;\n",
      fields, stores);
}

std::string declaration(const GroupSink& sink) {
  constexpr std::array names{"add", "add_float", "max", "least_text", "greatest_text"};
  std::vector<std::string> merges;
  for (const kernel::Merge merge : sink.merges) {
    merges.push_back(std::string("Merge::") + names.at(static_cast<std::size_t>(merge)));
  }
  const std::string totals = fmt::format("Totals<{}>", fmt::join(merges, ", "));
  if (sink.has_one_group) return fmt::format("  using Sink = TotalSink<{}>;\n", totals);
  return fmt::format("  using Sink = GroupSink<{}, {}, {}>;\n", totals, sink.key_words,
                     sink.has_few_groups);
}

// About how long `consume` is. A load or a store counts with its decoding or encoding.
std::size_t length_of(const Code& code) {
  return std::ranges::count_if(code, [](const Instruction& each) {
    return !is_inlined(each) && (each.kind != Kind::compute ||
                                 (each.op != Op::wrapping_add && each.op != Op::wrapping_subtract));
  });
}

}  // namespace

std::string print_statements(const Program& program, const Code& code) {
  return FunctionPrinter(program, code).print();
}

std::string print(const Program& program) {
  std::string tiles;
  std::string tile_loads;
  for (const std::uint32_t part : parts_read_by(program, program.prefilter)) {
    tiles += fmt::format("    {}Tile<{}> c{};\n", program.parts[part].is_packed ? "Packed" : "",
                         code_type(program.parts[part].width), part);
    tile_loads +=
        fmt::format("{0} c{1}(chunk.part[{1}], first)", tile_loads.empty() ? " :" : ",", part);
  }
  std::string codes;
  std::vector<std::string> code_loads;
  for (const std::uint32_t part : parts_read_by(program, program.consume)) {
    const std::string type = code_type(program.parts[part].width);
    codes += fmt::format("    {} c{};\n", type, part);
    code_loads.push_back(program.parts[part].is_packed
                             ? fmt::format("packed_code<{}>(chunk.part[{}], row)", type, part)
                             : fmt::format("element<{}>(chunk.part[{}].address, row)", type, part));
  }
  // A row with many columns has enough loads in flight by itself, as has one with many matches.
  const std::size_t length = length_of(program.consume);
  const bool is_short =
      !code_loads.empty() && length < 34 && program.consume.back().kind != Kind::end;
  const int fetches = !is_short ? 1 : code_loads.size() <= 2 ? 4 : 2;
  const auto* groups = std::get_if<GroupSink>(&program.sink);
  const bool is_tiny = length < 8 && groups != nullptr && groups->has_one_group;

  return fmt::format(
      fmt::runtime(kernel_pattern), fmt::arg("arguments", program.arguments.size()),
      fmt::arg("counters", program.counters), fmt::arg("fetches", fetches),
      fmt::arg("copies", is_tiny ? fetches : 1), fmt::arg("parts", program.parts.size() + 1),
      fmt::arg("sink",
               std::visit([](const auto& sink) { return declaration(sink); }, program.sink)),
      fmt::arg("tiles", tiles), fmt::arg("tile_loads", tile_loads),
      fmt::arg("prefilter", print_statements(program, program.prefilter)), fmt::arg("codes", codes),
      fmt::arg("code_loads", fmt::join(code_loads, ", ")),
      fmt::arg("consume", print_statements(program, program.consume)));
}

}  // namespace pg_gpu::codegen

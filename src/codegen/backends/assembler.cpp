#include "codegen/backends/assembler.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>

#include "codegen/backends/folding.h"
#include "codegen/backends/registers.h"
#include "codegen/ir/signature.h"
#include "device/failure.h"

namespace pg_gpu::codegen {
namespace {

using Kind = Instruction::Kind;
using kernel::u16;
using kernel::u32;

u16 within_limit(std::size_t number, std::size_t most) {
  if (number > most) throw device::unrepresentable("a pipeline is too large for one kernel");
  return number;
}

kernel::Class class_of(Word word) {
  if (word == Word::f32) return kernel::Class::float32;
  if (word == Word::f64) return kernel::Class::float64;
  return word == Word::i128 ? kernel::Class::wide : kernel::Class::narrow;
}

// As kernel::Operation has it.
bool is_vector(const Instruction& computed) {
  return signature_of(computed.op).cost <= kernel::Cost::loads && computed.word != Word::i128 &&
         computed.type != Word::i128;
}

// An operand whose register is yet to be chosen.
struct Input {
  u32 number = 0;  // Of a constant, or of a value.
  bool is_constant = false;
  bool negated = false;
};

// Likewise, an instruction.
struct Draft {
  u16 opcode;
  std::vector<Input> inputs = {};
  std::array<u32, 3> immediates = {};
  std::vector<Input> key = {};
  std::optional<u32> result = {};
  bool is_vector = opcode >= kernel::source_value && opcode <= kernel::store_code;
};

// Translates one function. A pure value is computed only once something needs it, which keeps it
// from rows that are dropped before that, and keeps few registers busy.
class FunctionAssembler {
 public:
  FunctionAssembler(const Program& program, const Code& code, Assembly& assembly)
      : program_(program),
        code_(fold_guards(code)),
        live_(find_live(code_)),
        assembly_(assembly),
        start_(assembly.code.size()),
        inputs_(code.size()) {}

  void assemble() && {
    for (u32 number = 0; number < code_.size(); ++number) {
      if (!code_[number].is_pure()) translate(number);
    }
    close(kernel::finish);
    const Allocation allocation = allocate_registers(ranges_);
    assembly_.registers = std::max(assembly_.registers, allocation.count);
    for (const Draft& draft : drafts_) assembly_.code.push_back(encode(draft, allocation));
  }

 private:
  // A block or a loop that has begun, or the function itself.
  struct Construct {
    Label label = whole_function;
    bool is_loop = false;
    u32 first = 0;
    std::vector<u32> skippers = {};      // Drafts that go to its end where no lane is left.
    std::vector<u32> outer_values = {};  // Which every round of a loop needs again.
  };

  u32 add_constant(kernel::u64 word) {
    assembly_.constants.push_back(word);
    return program_.arguments.size() + assembly_.constants.size() - 1;
  }

  Input input(const Operand& operand) {
    const auto number = static_cast<u32>(operand.value);
    if (operand.kind == Operand::Kind::argument) return {number, true};
    if (operand.kind == Operand::Kind::literal) {
      const bool is_wide = operand.word == Word::i128;
      const auto [known, is_new] = literals_.try_emplace({operand.value, is_wide});
      if (is_new) known->second = add_constant(operand.value);
      if (is_new && is_wide) add_constant(operand.value >> 64);
      return {known->second, true};
    }
    if (!inputs_[number]) translate(number);
    return {inputs_[number]->number, false, operand.negated};
  }

  std::vector<Input> inputs(std::span<const Operand> operands) {
    std::vector<Input> all;
    for (const Operand& operand : operands) all.push_back(input(operand));
    return all;
  }

  void note_use(u32 value, bool by_vector) {
    LiveRange& range = ranges_[value];
    range.last = drafts_.size();
    range.suits_accumulator = range.suits_accumulator && by_vector;
    const auto loop = std::ranges::find_if(
        open_, [&](const Construct& each) { return each.is_loop && each.first > range.first; });
    if (loop != open_.end()) loop->outer_values.push_back(value);
  }

  void emit(Draft draft) {
    for (const std::vector<Input>* list : {&draft.inputs, &draft.key}) {
      for (const Input& each : *list) {
        if (!each.is_constant) note_use(each.number, draft.is_vector);
      }
    }
    drafts_.push_back(std::move(draft));
  }

  Input define(Draft draft, bool is_wide = false) {
    const u32 place = drafts_.size();
    draft.result = ranges_.size();
    ranges_.push_back({place, place, is_wide, draft.is_vector});
    emit(std::move(draft));
    return {*drafts_.back().result};
  }

  // What is defined before it and used inside must be there for all lanes, and computed once.
  void begin(Label label) {
    for (u32 number = label + 1;
         code_[number].kind != Kind::end || code_[number].immediate != label; ++number) {
      if (!live_[number]) continue;
      for (const Operand& operand : code_[number].operands) {
        if (operand.kind == Operand::Kind::result && operand.value < label) input(operand);
      }
    }
    within_limit(open_.size(), kernel::most_depth);
    open_.push_back({label, code_[label].kind == Kind::loop, static_cast<u32>(drafts_.size())});
  }

  void close(u16 opcode) {
    const Construct closed = std::move(open_.back());
    open_.pop_back();
    const u32 place = drafts_.size();
    for (const u32 skipper : closed.skippers) drafts_[skipper].immediates[1] = start_ + place;
    for (const u32 value : closed.outer_values) ranges_[value].last = place + 1;
    if (!open_.empty()) open_.back().skippers.push_back(place);
    emit({opcode, {}, {static_cast<u32>(open_.size()), 0, start_ + closed.first}});
  }

  void leave_if(const Operand& flag, Label label) {
    if (flag == never) return;
    const u32 depth = std::ranges::find(open_, label, &Construct::label) - open_.begin();
    emit({kernel::leave_if, {input(flag)}, {depth}});
    open_.back().skippers.push_back(drafts_.size() - 1);
  }

  Input read_source(const Instruction& instruction) {
    const u32 width = program_.parts[instruction.immediate].width;
    const bool is_wide = instruction.word == Word::i128 || width > sizeof(kernel::u64);
    const std::array<u32, 3> where{instruction.immediate, width,
                                   program_.parts[instruction.immediate].is_packed ? 1U : 0U};
    if (instruction.kind == Kind::source_null) {
      return define({is_wide ? kernel::wide_source_null : kernel::source_null, {}, where});
    }
    return define({is_wide ? kernel::wide_source_value : kernel::source_value, {}, where}, is_wide);
  }

  void update_totals(std::span<const Operand> operands) {
    const std::vector<kernel::Merge>& merges = std::get<GroupSink>(program_.sink).merges;
    const Input totals = define({kernel::locate_totals, {input(operands[0])}});
    for (u32 word = 0; word < merges.size(); ++word) {
      emit({kernel::merge_total,
            {input(operands[1 + word]), totals},
            {word, static_cast<u32>(merges[word])}});
    }
  }

  void write_row(std::span<const Operand> codes, const Input& place) {
    const std::vector<RowSink::Array>& arrays = std::get<RowSink>(program_.sink).arrays;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      emit({arrays[i].width > sizeof(kernel::u64) ? kernel::store_wide_code : kernel::store_code,
            {input(codes[i]), place, input(arrays[i].address)},
            {arrays[i].width}});
    }
  }

  void translate(u32 number) {
    const Instruction& instruction = code_[number];
    const std::span operands = instruction.operands;
    const u32 immediate = instruction.immediate;
    std::optional<Input>& result = inputs_[number];
    switch (instruction.kind) {
      case Kind::compute:
        result = define({.opcode = kernel::opcode_of(instruction.op, class_of(instruction.type)),
                         .inputs = inputs(operands),
                         .is_vector = is_vector(instruction)},
                        instruction.word == Word::i128);
        break;
      case Kind::source_value:
      case Kind::source_null: result = read_source(instruction); break;
      case Kind::chunk_row: result = define({kernel::chunk_row}); break;
      case Kind::source_row: result = define({kernel::source_row}); break;
      case Kind::variable:
      case Kind::read: result = define({kernel::assign, inputs(operands)}); break;
      case Kind::assign: {
        Draft draft{kernel::assign, {input(operands[1])}, {}, {}, input(operands[0]).number};
        note_use(*draft.result, false);
        return emit(std::move(draft));
      }
      case Kind::block:
      case Kind::loop: return begin(number);
      case Kind::end: return close(open_.back().is_loop ? kernel::end_loop : kernel::end_block);
      case Kind::leave_if: return leave_if(operands[0], immediate);
      case Kind::fail_if: return emit({kernel::fail_if, inputs(operands), {immediate}});
      case Kind::return_on_faults: return emit({kernel::return_on_faults});
      case Kind::poll: return emit({kernel::poll});
      case Kind::count_rows: return emit({kernel::count_rows, inputs(operands), {immediate}});
      case Kind::add_to_set:
        result = define(
            {kernel::add_to_set, inputs(operands.first(3)), {}, inputs(operands.subspan(3))});
        break;
      case Kind::find_group: result = define({kernel::find_group, {}, {}, inputs(operands)}); break;
      case Kind::update_totals: return update_totals(operands);
      case Kind::append_row: return write_row(operands, define({kernel::reserve_rows}));
      case Kind::store_row: return write_row(operands, define({kernel::source_row}));
      default: throw std::logic_error("an instruction was not folded");
    }
  }

  kernel::Instruction encode(Draft draft, const Allocation& allocation) {
    const auto encoded = [&](const Input& input) -> u16 {
      const u32 number = input.is_constant ? input.number : allocation.registers[input.number];
      return within_limit(number, kernel::operand_number - 1) |
             (input.is_constant ? kernel::constant_operand : 0) |
             (input.negated ? kernel::negated_operand : 0);
    };
    if (!draft.key.empty()) {
      draft.immediates = {add_constant(encoded(draft.key[0])), static_cast<u32>(draft.key.size())};
      for (const Input& word : std::span(draft.key).subspan(1)) add_constant(encoded(word));
    }
    kernel::Instruction instruction{};
    instruction.opcode = draft.opcode;
    instruction.vector_operands = draft.is_vector ? draft.inputs.size() : 0;
    if (draft.result) instruction.result = encoded({*draft.result});
    std::ranges::transform(draft.immediates,
                           instruction.operand + kernel::Instruction::first_immediate,
                           [](u32 immediate) { return within_limit(immediate, UINT16_MAX); });
    std::ranges::transform(draft.inputs, instruction.operand, encoded);
    return instruction;
  }

  const Program& program_;
  const Code code_;
  const std::vector<bool> live_;
  Assembly& assembly_;
  const u32 start_;
  std::vector<std::optional<Input>> inputs_;  // For each instruction that has been translated.
  std::map<std::pair<Int128, bool>, u32> literals_;
  std::vector<Draft> drafts_;
  std::vector<LiveRange> ranges_;
  std::vector<Construct> open_{{}};
};

}  // namespace

Assembly assemble(const Program& program) {
  Assembly assembly;
  FunctionAssembler(program, program.prefilter, assembly).assemble();
  assembly.consume = assembly.code.size();
  FunctionAssembler(program, program.consume, assembly).assemble();
  return assembly;
}

kernel::Bytecode Assembly::place(const Program& program, Environment& environment) const {
  std::vector<kernel::u64> words = program.arguments;
  words.insert(words.end(), constants.begin(), constants.end());
  const auto* groups = std::get_if<GroupSink>(&program.sink);
  const GroupSink none;
  const GroupSink& sink = groups != nullptr ? *groups : none;
  return {kernel::at_address<const kernel::Instruction>(environment.place_array(code)),
          kernel::at_address<const kernel::u64>(environment.place_array(words)),
          kernel::at_address<const kernel::Merge>(environment.place_array(sink.merges)),
          consume,
          static_cast<u32>(words.size()),
          registers,
          static_cast<u32>(program.chunk_bytes()),
          sink.key_words,
          static_cast<u32>(sink.merges.size()),
          sink.has_few_groups};
}

}  // namespace pg_gpu::codegen

#include "codegen/ir/block.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>

#include "codegen/ir/signature.h"
#include "device/failure.h"

namespace pg_gpu::codegen {
namespace {

// CUDA allows a kernel 4 KiB of parameters.
constexpr std::size_t most_arguments = (4096 - sizeof(kernel::Launch)) / sizeof(kernel::u64);

Op conversion_to(Word word) {
  if (word == Word::f32) return Op::to_f32;
  if (word == Word::f64) return Op::to_f64;
  return word == Word::i128 ? Op::to_i128 : Op::to_i64;
}

}  // namespace

Term Arguments::integer(Int128 value, Word type, Name name) {
  const std::size_t size = type == Word::i128 ? 2 : 1;
  const std::array halves{static_cast<kernel::u64>(value), static_cast<kernel::u64>(value >> 64)};
  std::size_t index = words_.size();
  if (name != Name()) {
    name = name.of(size);
    const auto is_same = [&](const std::pair<Name, std::size_t>& earlier) {
      return earlier.first == name && earlier.second + size <= words_.size() &&
             std::equal(halves.begin(), halves.begin() + size, &words_[earlier.second]);
    };
    const auto found = std::ranges::find_if(named_, is_same);
    index = found != named_.end() ? found->second : named_.emplace_back(name, index).second;
  }
  if (index == words_.size()) words_.insert(words_.end(), halves.begin(), halves.begin() + size);
  if (words_.size() > most_arguments) {
    throw device::unrepresentable("too many columns and constants for one kernel");
  }
  return {{index, Operand::Kind::argument, type}, {value, value}};
}

std::uint32_t& Block::slot_for(const Instruction& instruction) {
  for (std::size_t place = hash_of(instruction);; ++place) {
    std::uint32_t& slot = defined_[place & (defined_.size() - 1)];
    if (slot == 0 || (is_in_scope_[slot - 1] && code_[slot - 1] == instruction)) return slot;
  }
}

Operand Block::append(Instruction instruction) {
  constexpr std::size_t first_room = 128;
  if (2 * code_.size() >= defined_.size()) {
    defined_.assign(std::max(4 * defined_.size(), first_room), 0);
    code_.reserve(defined_.size() / 2);
    for (std::uint32_t i = 0; i < code_.size(); ++i) {
      if (is_in_scope_[i]) slot_for(code_[i]) = i + 1;
    }
  }
  const Word word = instruction.word;
  const bool is_pure = instruction.is_pure();
  if (is_pure) {
    std::uint32_t& slot = slot_for(instruction);
    if (slot != 0) return {slot - 1, Operand::Kind::result, word};
    slot = code_.size() + 1;
  }
  code_.push_back(std::move(instruction));
  is_in_scope_.push_back(is_pure);
  return {code_.size() - 1, Operand::Kind::result, word};
}

Operand Block::compute(Op op, Operands operands, Word least) {
  const Signature& signature = signature_of(op);
  assert(operands.size() == signature.parameters.size());
  Word type = signature.result ? Word::i32 : least;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!signature.parameters[i].word) type = std::max(type, operands[i].word);
  }
  if (signature.classes == kernel::fixed) type = std::min(type, Word::i64);
  assert(signature.classes == kernel::numbers ||
         (signature.classes == kernel::floats) == (type >= Word::f32));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Word word = signature.parameters[i].word.value_or(type);
    if (!is_narrow(word) || !is_narrow(operands[i].word)) operands[i] = convert(operands[i], word);
  }
  return append({Kind::compute, signature.result.value_or(type), std::move(operands), 0, op, type});
}

Operand Block::convert(const Operand& operand, Word word) {
  if (operand.word == word) return operand;
  if (word == Word::boolean) return is_nonzero(operand);
  if (operand.kind == Operand::Kind::literal && operand.word < Word::f32) {
    if (word < Word::f32) return {operand.value, operand.kind, word};
    if (word == Word::f64) return float_literal(static_cast<double>(operand.value));
  }
  if (operand.word == Word::boolean) return convert(compute(Op::from_flag, {operand}), word);
  if (is_narrow(word) && is_narrow(operand.word)) return append({Kind::resize, word, {operand}});
  // A float reaches an i128 by way of an i64.
  return convert(compute(conversion_to(word), {operand}), word);
}

Term Block::define(Bounds bounds, Op op, Operands operands) {
  if (!bounds.is_point()) return define(word_for(bounds), bounds, op, std::move(operands));
  const Name name = name_.of(hash_of(Instruction{Kind::compute, {}, std::move(operands), 0, op}));
  return arguments_.integer(bounds.min, word_for(bounds), name);
}

Term Block::define(Bounds bounds, const Operand& operand) {
  if (bounds.is_point()) return arguments_.integer(bounds.min, word_for(bounds), name_of(operand));
  return define(word_for(bounds), bounds, operand);
}

Term Block::define(Word word, Bounds bounds, Op op, Operands operands) {
  const Word least = word < Word::f32 ? word : Word::i32;
  return define(word, bounds, compute(op, std::move(operands), least));
}

Term Block::define(Word word, Bounds bounds, const Operand& operand) {
  assert(bounds.min <= bounds.max);
  assert(word == Word::boolean || word >= word_for(bounds));
  return {convert(operand, word), bounds};
}

Flag Block::is_nonzero(const Operand& operand) {
  if (operand.word == Word::boolean) return Flag(operand);
  return test(Op::not_equal, {operand, literal(0)});
}

Flag Block::both(const Flag& left, const Flag& right) {
  if (left == never || right == always || left == right) return left;
  if (right == never || left == always) return right;
  return test(Op::both, {left, right});
}

Flag Block::either(const Flag& left, const Flag& right) {
  if (left == always || right == never || left == right) return left;
  if (right == always || left == never) return right;
  return test(Op::either, {left, right});
}

Operand Block::load(const Flag& wanted, std::uint8_t width, const Operand& array,
                    const Operand& index) {
  constexpr std::array loads{Op::load_u8, Op::load_u16, Op::load_u32, Op::load_u64, Op::load_u128};
  return compute(loads.at(std::countr_zero(width)), {wanted, array, index});
}

Operand Block::variable(Word word, const Operand& first) {
  assert(word < Word::i128);
  return append({Kind::variable, word, {convert(first, word)}});
}

void Block::assign(const Operand& variable, const Operand& value) {
  append({Kind::assign, {}, {variable, convert(value, variable.word)}});
}

Label Block::begin(Kind block_or_loop) { return append({block_or_loop}).value; }

void Block::end(Label label) {
  append({Kind::end, {}, {}, label});
  std::fill(is_in_scope_.begin() + label, is_in_scope_.end(), false);
}

void Block::leave_if(const Flag& condition, Label label) {
  if (condition != never) append({Kind::leave_if, {}, {condition}, label});
}

void Block::fail_if(const Flag& condition, kernel::Fault fault) {
  const Flag failing = both(guard, condition);
  if (failing == never) return;
  append({Kind::fail_if, {}, {failing}, fault});
  may_have_failed_ = true;
  risks_width_ = risks_width_ || fault == kernel::too_wide;
}

void Block::return_on_faults() {
  if (std::exchange(may_have_failed_, false)) append({Kind::return_on_faults});
}

}  // namespace pg_gpu::codegen

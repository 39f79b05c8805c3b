#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "codegen/ir/program.h"

namespace pg_gpu::codegen {

// Says what an argument is for. It is only a hash: arguments of equal value may always be one.
class Name {
 public:
  Name() = default;
  constexpr Name(const char* purpose) {
    for (const char letter : std::string_view(purpose)) *this = of(letter);
  }

  constexpr Name of(std::uint64_t detail) const {
    Name name;
    name.hash_ = mixed(hash_, detail) | 1;
    return name;
  }
  bool operator==(const Name&) const = default;

 private:
  std::uint64_t hash_ = 0;
};

// What a kernel is given at launch: all constants, bounds and addresses. None stands in its code,
// so that it serves again when they change.
class Arguments {
 public:
  // Arguments with one `name` and value are one, which lets equal expressions be seen as such.
  Term integer(Int128 value, Word type, Name name = {});
  Term word(std::uint64_t value, Name name = {}) {
    return integer(static_cast<std::int64_t>(value), Word::i64, name);
  }

  const std::vector<kernel::u64>& words() const { return words_; }

 private:
  std::vector<kernel::u64> words_;
  std::vector<std::pair<Name, std::size_t>> named_;
};

// Builds the code of one function. Each value is defined once. What CASE or AND would skip is
// computed too, under a guard.
class Block {
 public:
  using Kind = Instruction::Kind;
  using Operands = std::vector<Operand>;

  // `name` tells it from the kernel's other function.
  Block(Arguments& arguments, Name name) : arguments_(arguments), name_(name) {}

  Arguments& arguments() { return arguments_; }
  // For an argument that belongs to the operand.
  Name name_of(const Operand& operand) const { return name_.of(hash_of(operand)); }
  Code take_code() { return std::move(code_); }

  // Operands are converted as in C++. `T` is the widest of those that have it, and of `least`.
  Operand compute(Op op, Operands operands, Word least = Word::i32);
  Operand convert(const Operand& operand, Word word);
  // An integer of the narrowest word for `bounds`; if they are a point, a constant.
  Term define(Bounds bounds, Op op, Operands operands);
  Term define(Bounds bounds, const Operand& operand);
  Term define(Word word, Bounds bounds, Op op, Operands operands);
  Term define(Word word, Bounds bounds, const Operand& operand);

  Flag test(Op op, Operands operands) { return Flag(compute(op, std::move(operands))); }
  Flag is_nonzero(const Operand& operand);
  Flag both(const Flag& left, const Flag& right);
  Flag either(const Flag& left, const Flag& right);
  // An element of an array whose elements have `width` bytes; 0 where it is not `wanted`.
  Operand load(const Flag& wanted, std::uint8_t width, const Operand& array, const Operand& index);

  // Any other instruction. Returns its result, if it has one.
  Operand append(Instruction instruction);
  Term chunk_row() { return {append({Kind::chunk_row, Word::i32}), row_numbers}; }
  Operand source_row() { return append({Kind::source_row, Word::i64}); }

  Operand variable(Word word, const Operand& first);
  Operand read(const Operand& variable) { return append({Kind::read, variable.word, {variable}}); }
  void assign(const Operand& variable, const Operand& value);

  // What is defined from `begin` on is forgotten at the `end`.
  Label begin(Kind block_or_loop);
  void end(Label label);
  void leave_if(const Flag& condition, Label label);

  // True in rows where what is being computed counts. Faults are reported, and memory is read, only
  // under it.
  Flag guard = always;

  // While it is set: true in the rows for which what has been computed may not be PostgreSQL's
  // value.
  std::optional<Flag> doubt;
  void doubt_if(const Flag& condition) {
    if (doubt) doubt = either(*doubt, both(guard, condition));
  }

  void fail_if(const Flag& condition, kernel::Fault fault);
  // Values past a failed check are out of bounds, and must reach no table and no sink.
  void return_on_faults();
  bool may_have_failed() const { return may_have_failed_; }
  // Whether a number might have been too wide since the last call.
  bool take_risk_of_width() { return std::exchange(risks_width_, false); }

 private:
  // The slot of `defined_` that has an equal instruction, or else the free one where it belongs.
  std::uint32_t& slot_for(const Instruction& instruction);

  Arguments& arguments_;
  Name name_;
  Code code_;
  // A hash table of the pure instructions' numbers, plus one. It is never more than half full.
  std::vector<std::uint32_t> defined_;
  std::vector<bool> is_in_scope_;  // For each instruction: whether it may stand for an equal one.
  bool may_have_failed_ = false;
  bool risks_width_ = false;
};

// Narrows a block's guard while it lives.
class Guard {
 public:
  Guard(Block& block, const Flag& condition) : block_(block), outer_(block.guard) {
    narrow(condition);
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { block_.guard = outer_; }

  void narrow(const Flag& condition) { block_.guard = block_.both(block_.guard, condition); }

 private:
  Block& block_;
  Flag outer_;
};

}  // namespace pg_gpu::codegen

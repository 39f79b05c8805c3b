#include "codegen/backends/folding.h"

#include <optional>

namespace pg_gpu::codegen {
namespace {

using Kind = Instruction::Kind;

// An operand that has the same value as the instruction.
std::optional<Operand> equivalent_of(const Instruction& instruction) {
  const std::vector<Operand>& operands = instruction.operands;
  if (instruction.kind == Kind::alive) return always;
  if (instruction.kind == Kind::resize) return operands[0];
  if (instruction.kind != Kind::compute) return std::nullopt;
  if (instruction.op == Op::select && operands[0].kind == Operand::Kind::literal) {
    return operands[operands[0] == always ? 1 : 2];
  }
  if (instruction.op != Op::both && instruction.op != Op::either) return std::nullopt;
  const Flag neutral = instruction.op == Op::both ? always : never;
  for (const int side : {0, 1}) {
    if (operands[side].kind != Operand::Kind::literal) continue;
    return operands[operands[side] == neutral ? 1 - side : side];
  }
  return std::nullopt;
}

}  // namespace

Code fold_guards(Code code) {
  std::vector<std::optional<Operand>> equivalents(code.size());
  for (std::size_t number = 0; number < code.size(); ++number) {
    Instruction& instruction = code[number];
    for (Operand& operand : instruction.operands) {
      while (operand.kind == Operand::Kind::result && equivalents[operand.value]) {
        const Operand equivalent = *equivalents[operand.value];
        operand = operand.negated ? negation(Flag(equivalent)) : equivalent;
      }
    }
    equivalents[number] = equivalent_of(instruction);
    if (instruction.kind != Kind::keep) continue;
    const Flag kept(instruction.operands[0]);
    if (kept.kind == Operand::Kind::result) equivalents[kept.value] = kept.negated ? never : always;
    instruction = {Kind::leave_if, {}, {negation(kept)}, whole_function};
  }
  return code;
}

std::vector<bool> find_live(const Code& code) {
  std::vector<bool> live(code.size());
  for (std::size_t number = code.size(); number-- > 0;) {
    if (!live[number] && code[number].is_pure()) continue;
    live[number] = true;
    for (const Operand& operand : code[number].operands) {
      if (operand.kind == Operand::Kind::result) live[operand.value] = true;
    }
  }
  return live;
}

}  // namespace pg_gpu::codegen

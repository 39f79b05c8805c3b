#include "codegen/ir/program.h"

#include <set>

#include "codegen/ir/signature.h"

namespace pg_gpu::codegen {
namespace {

template <typename... Fields>
void append(std::string& key, const Fields&... fields) {
  (key.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
}

void append_key(std::string& key, const Operand& operand) {
  append(key, operand.kind, operand.word, operand.negated);
  if (operand.kind == Operand::Kind::literal) return append(key, operand.value);
  append(key, static_cast<std::uint32_t>(operand.value));
}

}  // namespace

bool Instruction::is_pure() const {
  return kind == Kind::compute ? signature_of(op).cost != kernel::Cost::acts : kind <= Kind::alive;
}

void append_key(std::string& key, const Instruction& instruction) {
  append(key, instruction.kind, instruction.word, instruction.immediate, instruction.op,
         instruction.type, static_cast<std::uint32_t>(instruction.operands.size()));
  for (const Operand& operand : instruction.operands) append_key(key, operand);
}

std::size_t Program::chunk_bytes() const {
  return sizeof(kernel::ChunkHeader) + (parts.size() + 1) * sizeof(kernel::Codes);
}

std::string Program::key() const {
  std::string key;
  append(key, prefilter.size(), consume.size(), parts.size(), arguments.size(), counters,
         sink.index());
  for (const Instruction& instruction : prefilter) append_key(key, instruction);
  for (const Instruction& instruction : consume) append_key(key, instruction);
  for (const SourcePart& part : parts) append(key, part.width);
  if (const auto* groups = std::get_if<GroupSink>(&sink)) {
    append(key, groups->key_words, groups->has_one_group, groups->has_few_groups);
    for (const kernel::Merge merge : groups->merges) append(key, merge);
    return key;
  }
  for (const auto& [address, width] : std::get<RowSink>(sink).arrays) {
    append_key(key, address);
    append(key, width);
  }
  return key;
}

std::vector<std::uint32_t> parts_read_by(const Program& program, const Code& code) {
  std::set<std::uint32_t> parts;
  for (const Instruction& instruction : code) {
    if (instruction.kind == Instruction::Kind::source_value &&
        program.parts[instruction.immediate].width != 0) {
      parts.insert(instruction.immediate);
    }
  }
  return {parts.begin(), parts.end()};
}

}  // namespace pg_gpu::codegen

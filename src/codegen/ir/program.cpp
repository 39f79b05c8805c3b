#include "codegen/ir/program.h"

#include <algorithm>
#include <set>

#include "codegen/ir/signature.h"

namespace pg_gpu::codegen {
namespace {

// Only a literal can have more bits, and then says so.
constexpr int small_value_bits = 40;

bool is_small(const Operand& operand) { return operand.value >> small_value_bits == 0; }

std::uint64_t form_of(const Operand& operand) {
  const std::uint64_t form = static_cast<std::uint64_t>(operand.kind) << 8 |
                             static_cast<std::uint64_t>(operand.word) << 2 |
                             (operand.negated ? 2U : 0U);
  return is_small(operand) ? form | static_cast<std::uint64_t>(operand.value) << 16 : form | 1;
}

std::uint64_t form_of(const Instruction& instruction) {
  return std::uint64_t{instruction.immediate} << 32 |
         static_cast<std::uint64_t>(instruction.kind) << 24 |
         static_cast<std::uint64_t>(instruction.op) << 16 |
         static_cast<std::uint64_t>(instruction.word) << 8 |
         static_cast<std::uint64_t>(instruction.type);
}

void append_key(std::vector<std::uint64_t>& key, const Operand& operand) {
  key.push_back(form_of(operand));
  if (is_small(operand)) return;
  key.push_back(static_cast<std::uint64_t>(operand.value));
  key.push_back(static_cast<std::uint64_t>(operand.value >> 64));
}

void append_key(std::vector<std::uint64_t>& key, const Code& code) {
  for (const Instruction& instruction : code) {
    key.push_back(form_of(instruction));
    // The others have as many as their Op takes.
    if (instruction.kind != Instruction::Kind::compute) key.push_back(instruction.operands.size());
    for (const Operand& operand : instruction.operands) append_key(key, operand);
  }
}

}  // namespace

bool Instruction::is_pure() const {
  return kind == Kind::compute ? signature_of(op).cost != kernel::Cost::acts : kind <= Kind::alive;
}

std::uint64_t hash_of(const Operand& operand) {
  return mixed(form_of(operand), is_small(operand) ? 0 : static_cast<std::uint64_t>(operand.value));
}

std::uint64_t hash_of(const Instruction& instruction) {
  std::uint64_t hash = mixed(0, form_of(instruction));
  for (const Operand& operand : instruction.operands) hash = mixed(hash, hash_of(operand));
  return hash;
}

std::size_t Program::chunk_bytes() const {
  return sizeof(kernel::ChunkHeader) + (parts.size() + 1) * sizeof(kernel::Codes);
}

std::string Program::key() const {
  std::vector<std::uint64_t> key;
  key.reserve(4 * (prefilter.size() + consume.size()) + 2 * arguments.size() + 16);
  key.insert(key.end(), {prefilter.size(), consume.size(), parts.size(), arguments.size(), counters,
                         sink.index()});
  append_key(key, prefilter);
  append_key(key, consume);
  for (const SourcePart& part : parts) key.push_back(2 * part.width + (part.is_packed ? 1 : 0));
  if (const auto* groups = std::get_if<GroupSink>(&sink)) {
    key.insert(key.end(), {groups->key_words, groups->has_one_group ? 1U : 0U,
                           groups->has_few_groups ? 1U : 0U});
    for (const kernel::Merge merge : groups->merges)
      key.push_back(static_cast<std::uint64_t>(merge));
  } else {
    for (const auto& [address, width] : std::get<RowSink>(sink).arrays) {
      append_key(key, address);
      key.push_back(width);
    }
  }
  return {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(key[0])};
}

bool Program::may_report() const {
  const auto reports = [](const Instruction& instruction) {
    using enum Instruction::Kind;
    const Instruction::Kind kind = instruction.kind;
    return kind == fail_if || kind == poll || kind == count_rows || kind == add_to_set ||
           kind == find_group || kind == append_row;
  };
  return std::ranges::any_of(prefilter, reports) || std::ranges::any_of(consume, reports);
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

#pragma once

// The intermediate representation. A function is a list of instructions in static single assignment
// form, whose only control flow is to leave a block or a loop. Each says what happens to one row.

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "codegen/ir/term.h"
#include "kernels/operations.h"

namespace pg_gpu::codegen {

using kernel::Op;

// The number of the instruction that begins a block or a loop.
using Label = std::uint32_t;
// To leave this is to drop the row.
inline constexpr Label whole_function = UINT32_MAX;

struct Instruction {
  // With their operands, and in capitals their immediates.
  enum class Kind : std::uint8_t {
    // These give a value that depends on the operands and the row alone.
    compute,       // What the Op takes.
    resize,        // An i32 as an i64, or the other way.
    source_value,  // PART.
    source_null,   // PART.
    chunk_row,     // The row's number in its chunk,
    source_row,    // and in the whole source.
    alive,         // Whether the row is there at all. The prefilter may see some that are not.

    variable,  // Its first value.
    read,      // A variable.
    assign,    // A variable, and a value.
    block,
    loop,
    end,
    leave_if,  // A flag, LABEL.
    keep,      // A flag. The last one is the prefilter's result, and implies all before it.
    fail_if,   // A flag, FAULT.
    return_on_faults,
    poll,        // Returns now and then, if the kernel is to stop.
    count_rows,  // A flag, COUNTER.
    add_to_set,  // Whether to, the set, its capacity, and a key's words. Gives whether it is new.
    find_group,  // A key's words. Gives -1 if the table is full.
    update_totals,  // The group, and a value for each word of its totals.
    append_row,     // A code for each array of the sink.
    store_row,      // The same, at the row's own place.
  };

  Kind kind;
  Word word = Word::boolean;  // Of the result, if there is one.
  std::vector<Operand> operands = {};
  std::uint32_t immediate = 0;
  Op op = {};
  Word type = Word::i32;  // The Op's `T`.

  // Whether it may be left out, moved further down, or stand for an equal one.
  bool is_pure() const;
  bool operator==(const Instruction&) const = default;
};

using Code = std::vector<Instruction>;

// One of the arrays in each chunk of a pipeline's source.
struct SourcePart {
  std::uint32_t column = 0;
  bool representations = false;
  std::uint8_t width = 0;
  bool is_packed = false;  // Each chunk then says how many bits it has of that width.

  bool operator==(const SourcePart&) const = default;
};

struct RowSink {
  struct Array {
    Operand address;
    std::uint8_t width;
  };
  std::vector<Array> arrays;
};

struct GroupSink {
  std::vector<kernel::Merge> merges;  // For each word of the totals.
  std::uint32_t key_words = 0;        // 0 if a group's number is its key.
  bool has_one_group = false;
  bool has_few_groups = false;  // All fit a GPU's block.
};

using Sink = std::variant<RowSink, GroupSink>;

// A pipeline, the same for every device, and what it must be launched with.
struct Program {
  Code prefilter;
  Code consume;
  Sink sink;
  std::vector<SourcePart> parts;  // Of each kernel::Chunk. There is room for one more.
  std::uint32_t counters = 0;
  std::vector<kernel::u64> arguments;  // At least one.

  std::size_t chunk_bytes() const;
  // Bytes that are equal just if two programs differ in their arguments' values at most.
  std::string key() const;
  // Whether it can end with a fault, a count, or a number of rows that is not known beforehand.
  bool may_report() const;
};

constexpr std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}
std::uint64_t hash_of(const Operand& operand);
std::uint64_t hash_of(const Instruction& instruction);

// The parts whose codes it reads, in order.
std::vector<std::uint32_t> parts_read_by(const Program& program, const Code& code);

}  // namespace pg_gpu::codegen

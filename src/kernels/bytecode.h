#pragma once

// A pipeline as the interpreters run it.
//
// They take a vector of rows through one instruction at a time. A register has 64 bits for each row
// of the vector, its *lane*; a 128-bit value takes two registers in a row. There is one program
// counter for all lanes. A lane that leaves a block or a loop is *parked* until that ends.

#include "kernels/operations.h"

namespace pg_gpu::kernel {

// An operand is the number of a register, or of a constant. A flag may be negated as it is read.
constexpr u16 negated_operand = 1 << 15;
constexpr u16 constant_operand = 1 << 14;
constexpr u16 operand_number = constant_operand - 1;

// Holds a value from one vector instruction to the next, and never longer. A GPU keeps it in the
// thread's own registers.
constexpr u16 accumulator = 0;

// Of blocks and loops.
constexpr u32 most_depth = 255;

KERNEL_CODE constexpr u16 opcode_of(Op op, Class of) { return u16(op) * 4 + u16(of); }

// The instructions that are no operations. Their operands come first, and their immediates, in
// capitals, start with the fourth place. Where no lane is left, control goes to SKIP.
enum Opcode : u16 {
  // These are vector instructions, as are the operations on 64 bits that are cheap or only load.
  source_value = u16(Op::count) * 4,  // PART, WIDTH, IS_PACKED.
  source_null,                        // PART, WIDTH, IS_PACKED.
  chunk_row,
  source_row,
  leave_if,      // flag, DEPTH, SKIP. A lane that leaves to depth 0 is dropped.
  fail_if,       // flag, FAULT.
  count_rows,    // flag, COUNTER.
  merge_total,   // value, what `locate_totals` gave, WORD, MERGE.
  reserve_rows,  // Gives places in the sink. Nothing is stored at those past its room.
  store_code,    // code, place, array, WIDTH.

  wide_source_value,  // PART, WIDTH, IS_PACKED.
  wide_source_null,
  store_wide_code,  // code, place, array.
  assign,           // value. Parked lanes keep what they had.
  end_block,        // DEPTH, SKIP.
  end_loop,         // DEPTH, SKIP, START.
  return_on_faults,
  poll,
  add_to_set,     // wanted, set, capacity, KEY, WORDS. KEY is where the constants list operands.
  find_group,     // KEY, WORDS.
  locate_totals,  // group.

  finish,
};

struct alignas(16) Instruction {
  static constexpr u32 first_immediate = 3;

  u16 opcode : 14;
  u16 vector_operands : 2;  // How many operands it has, if it is a vector instruction.
  u16 result;
  u16 operand[6];

  KERNEL_CODE u32 immediate(u32 index) const { return operand[first_immediate + index]; }
};

// All addresses are the device's.
struct Bytecode {
  const Instruction* code;  // The prefilter, and then `consume`. Each ends with `finish`.
  const u64* constants;     // The arguments, and then the pipeline's own.
  const Merge* merges;      // For each word of a group's totals.
  u32 consume;
  u32 constant_count;
  u32 registers;
  u32 chunk_bytes;
  u32 key_words;
  u32 total_words;  // 0 unless the sink aggregates.
  bool few_groups;
};

}  // namespace pg_gpu::kernel

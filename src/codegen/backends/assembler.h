#pragma once

#include <cstdint>
#include <vector>

#include "codegen/ir/layout.h"
#include "codegen/ir/program.h"
#include "kernels/bytecode.h"

namespace pg_gpu::codegen {

// A program for the interpreters. It serves all programs with the same key.
struct Assembly {
  std::vector<kernel::Instruction> code;
  std::vector<kernel::u64> constants;  // They follow the arguments.
  std::uint32_t consume = 0;
  std::uint32_t registers = 1;

  // Copies it to the device, with the program's arguments.
  kernel::Bytecode place(const Program& program, Environment& environment) const;
};

// Throws RunFailure if the program is too large for the bytecode's fields.
Assembly assemble(const Program& program);

}  // namespace pg_gpu::codegen

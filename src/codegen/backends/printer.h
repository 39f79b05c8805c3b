#pragma once

#include <string>

#include "codegen/ir/program.h"

namespace pg_gpu::codegen {

// The program as C++, which any device's compiler takes after its prelude.
std::string print(const Program& program);

// The statements of one of its functions.
std::string print_statements(const Program& program, const Code& code);

}  // namespace pg_gpu::codegen

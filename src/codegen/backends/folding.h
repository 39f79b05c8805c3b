#pragma once

#include "codegen/ir/program.h"

namespace pg_gpu::codegen {

// The code as an interpreter wants it. Its prefilter can drop rows, so each `keep` becomes a
// `leave_if`, and the guards that only repeated it go. Nothing uses `alive` or a `resize` any more.
// All instructions keep their numbers.
Code fold_guards(Code code);

// For each instruction, whether it has an effect, or is needed by one that has.
std::vector<bool> find_live(const Code& code);

}  // namespace pg_gpu::codegen

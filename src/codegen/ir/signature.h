#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "codegen/ir/term.h"
#include "kernels/operations.h"

namespace pg_gpu::codegen {

// An entry of kernels/operations.h.
struct Signature {
  struct Parameter {
    std::string_view type;  // In C++.
    std::string_view name;
    std::optional<Word> word;  // Nothing for `T`.
  };

  std::string_view name;
  kernel::Cost cost;
  kernel::Classes classes;
  std::optional<Word> result;
  std::vector<Parameter> parameters;
  std::string_view meaning;
};

const Signature& signature_of(kernel::Op op);

// In C++.
std::string_view name_of(Word word);

}  // namespace pg_gpu::codegen

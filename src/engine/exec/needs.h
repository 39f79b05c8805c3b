#pragma once

#include <cstddef>
#include <vector>

#include "engine/exec/flow.h"
#include "plan/fragment.h"

namespace pg_gpu::engine {

// What all of an operator's parents together want of it.
struct Need {
  Needed columns;
  std::size_t readers = 0;
};

// For each operator. `input_widths` are the inputs' numbers of columns.
std::vector<Need> needs_of(const plan::Fragment& fragment,
                           const std::vector<std::size_t>& input_widths);

}  // namespace pg_gpu::engine

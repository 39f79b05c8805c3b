#pragma once

// Finds how long the inputs' compressed texts can stay so. They are carried through filters,
// sorts, limits and the joins that drop rows, so that only the rows that remain are decompressed.

#include <vector>

#include "engine/exec/needs.h"
#include "engine/in_core/pushdown.h"

namespace pg_gpu::engine {

struct Decompression {
  Needed carried;  // The operator's columns that its parents get compressed,
  Needed ending;   // and those that it decompresses for them.
};

// For each operator. `compressed` has the columns of each input that are so.
std::vector<Decompression> plan_decompression(const plan::Fragment& fragment,
                                              const std::vector<Need>& needs,
                                              const std::vector<PushedDown>& pushed,
                                              const std::vector<Needed>& compressed);

}  // namespace pg_gpu::engine

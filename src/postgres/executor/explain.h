#pragma once

#include "postgres/common/postgres.h"

extern "C" {
#include "commands/explain.h"
#include "nodes/execnodes.h"
}

namespace pg_gpu::postgres {

// Describes the fragment's top operator, and hangs a node for each of the others beneath it.
void explain_fragment_root(CustomScanState* node, List* ancestors, ExplainState* output);

}  // namespace pg_gpu::postgres

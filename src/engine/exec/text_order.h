#pragma once

// The order of texts: by their bytes in the engine, or else under a collation in the backend.

#include "engine/exec/backend.h"
#include "engine/storage/dictionary.h"

namespace pg_gpu::engine {

// The dictionary's codes in the order of their texts. Throws once the queue is cancelled.
DictionaryVersion::Codes sorted_codes(const DictionaryVersion& dictionary,
                                      plan::Collation collation, const Backend& backend,
                                      device::Queue& queue);

// Of two texts that differ.
bool sorts_before(std::string_view left, std::string_view right, plan::Collation collation,
                  const Backend& backend);

}  // namespace pg_gpu::engine

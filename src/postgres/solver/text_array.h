#pragma once

#include <span>
#include <vector>

#include "postgres/common/guard.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "utils/array.h"
#include "utils/builtins.h"
}

namespace pg_gpu::postgres {

// In the current memory context. Throws PostgresError.
inline NullableDatum text_array(std::span<const char* const> texts) {
  std::vector<Datum> elements(texts.size());
  return call_postgres([&] {
    for (std::size_t i = 0; i < texts.size(); ++i) elements[i] = CStringGetTextDatum(texts[i]);
    const int count = static_cast<int>(texts.size());
    return NullableDatum{
        PointerGetDatum(construct_array(elements.data(), count, TEXTOID, -1, false, TYPALIGN_INT)),
        false};
  });
}

}  // namespace pg_gpu::postgres

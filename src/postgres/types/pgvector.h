#pragma once

// Recognises the type `vector` of the extension pgvector, and its distances. All of it raises
// PostgreSQL's errors.

#include <cstdint>
#include <optional>

#include "plan/fragment.h"
#include "postgres/common/nodes.h"

namespace pg_gpu::postgres {

// A call of one of pgvector's own functions, by an operator or by its name.
struct VectorDistance {
  plan::Metric metric;
  bool is_negated;
  List* arguments;

  std::uint32_t estimated_dimensions() const;
};

std::optional<VectorDistance> as_vector_distance(Node* node);

// 0 unless it is that type, or a domain over it.
std::uint32_t estimated_dimensions(Oid type, int32 modifier);

// Whether a table keeps such a vector out of line, unless it is told otherwise.
bool is_toasted_vector(std::uint32_t dimensions);

}  // namespace pg_gpu::postgres

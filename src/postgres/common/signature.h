#pragma once

#include <cstdint>

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/nodes.h"
#include "nodes/params.h"
#include "nodes/parsenodes.h"
}

namespace pg_gpu::postgres {

// A hash of what is added to it, in that order. It tells plans apart for their costs alone, so a
// collision spoils an estimate and nothing else.
class Signature {
 public:
  Signature& add(std::uint64_t word);
  // The node itself, without its arguments, its relation's number, or a constant's value.
  Signature& add_node(const Node* node);
  Signature& add_with_constants(void* expression, ParamListInfo parameters = nullptr);

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 1;
};

// Of all of a query's nodes, and of the tables that it names.
Signature outline_of(Query* query, bool with_constants);

}  // namespace pg_gpu::postgres

#pragma once

// A derived column is known by the text of its expression, whose only Var is the stored column. All
// of this throws PostgresError.

#include <cstddef>
#include <string>

#include "postgres/common/postgres.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace pg_gpu::postgres {

// Of all the texts that one run wants of one table.
inline constexpr std::size_t max_derivation_bytes = 16384;

// The same for equal expressions. Each Var in it becomes the table's column.
std::string derivation_text(Expr* expression, Oid table, AttrNumber attribute);

// The text of the one that an error has last left unfinished, as a cancel does; then forgets it.
std::string take_interrupted_derivation();

// Lies in the current memory context.
class Derivation {
 public:
  explicit Derivation(const std::string& written);

  const Var& source() const { return *source_; }
  // Nothing keeps the types and collations that it names from being dropped.
  bool names_dropped_object() const;
  Oid type() const;
  int32 modifier() const;

  struct Outcome {
    Datum value = 0;
    bool is_null = true;
    bool failed = false;
  };
  void prepare();
  // Once it is prepared. Valid until the next call.
  Outcome of(Datum stored, bool is_null);

 private:
  const char* text_ = nullptr;
  Var* source_ = nullptr;
  Node* expression_ = nullptr;
  ExprState* compiled_ = nullptr;
  ExprContext* context_ = nullptr;
  double largest_value_bytes_ = 0;
};

}  // namespace pg_gpu::postgres

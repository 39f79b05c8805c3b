#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "postgres/cache/scan/derivation.h"

namespace pg_gpu::postgres {

// Computes a derivation once for short values that repeat, for as long as many do.
// All of this throws PostgresError.
class MemoizedDerivation {
 public:
  explicit MemoizedDerivation(const std::string& written);

  // Valid until the next call.
  Derivation::Outcome of(Datum stored, bool is_null);

 private:
  struct Entry {
    std::string stored;
    std::string result;  // What the outcome points to, unless its type is passed by value.
    Derivation::Outcome outcome;
  };

  Derivation derivation_;
  int16 result_length_ = 0;
  bool is_result_by_value_ = false;
  std::vector<Entry> entries_;  // By the hash of the stored value. A new one replaces the old.
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

}  // namespace pg_gpu::postgres

#pragma once

#include <vector>

#include "codegen/key_packing.h"
#include "codegen/scope.h"

namespace pg_gpu::codegen {

// Makes one integer of a join's keys, the same way on both sides. The build side decides how: by
// packing, if its keys fit a word, or else by hashing, after which the keys must be compared too.
class JoinKey {
 public:
  explicit JoinKey(const std::vector<ColumnLayout>& build_keys);

  bool is_exact() const { return exact_; }
  // How many values the integer can take.
  std::uint64_t size() const;

  struct Written {
    Term key;        // 0 unless `can_match`.
    Flag can_match;  // No key is NULL, or is what the build side cannot have.
  };
  Written write(Scope& scope, const std::vector<plan::Expression>& keys) const;

 private:
  struct Field {
    Bounds bounds;
    int scale;
  };

  std::vector<Field> fields_;
  KeyPacking packing_;
  bool exact_ = true;
};

}  // namespace pg_gpu::codegen

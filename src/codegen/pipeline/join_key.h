#pragma once

#include <vector>

#include "codegen/ir/scope.h"
#include "codegen/pipeline/key_packing.h"

namespace pg_gpu::codegen {

// Makes one integer of a join's keys, the same way on both sides. The build side decides how: by
// packing, if its keys fit a word, or else by hashing, after which the keys must be compared too.
class JoinKey {
 public:
  struct Part {
    ColumnLayout built;
    std::shared_ptr<const Dictionary> probing_dictionary;
    bool nulls_match = false;
  };

  explicit JoinKey(const std::vector<Part>& parts);

  bool is_exact() const { return exact_; }
  bool reads_texts() const { return reads_texts_; }
  // How many values the integer can take.
  std::uint64_t size() const;

  struct Written {
    Term key;        // 0 unless `can_match`.
    Flag can_match;  // No key is NULL, or is what the build side cannot have.
  };
  Written write(Scope& scope, const std::vector<plan::Expression>& keys) const;

 private:
  struct Field {
    Ordinals ordinals;  // Nullable if a NULL can match.
    int scale;
    std::shared_ptr<const Dictionary> dictionary;  // Of texts that meet by their codes.
  };

  std::vector<Field> fields_;
  KeyPacking packing_;
  bool exact_ = true;
  bool reads_texts_ = false;
};

}  // namespace pg_gpu::codegen

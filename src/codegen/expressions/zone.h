#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "codegen/ir/scope.h"

namespace pg_gpu::codegen {

// Code that turns finite timestamps from UTC to a zone's clocks and back. Both fail where the
// result is out of range. With no changes, the zone is UTC.
class Zone {
 public:
  Zone(Scope& scope, std::string_view changes);
  // One that varies by row.
  Zone(Scope& scope, const Value& changes);

  Term to_local(const Term& instant) const;
  Term to_universal(const Term& local) const;

 private:
  Term offset(const Term& time, bool is_local) const;

  Scope& scope_;
  std::vector<plan::ZoneChange> changes_;
  std::optional<Term> address_;
};

}  // namespace pg_gpu::codegen

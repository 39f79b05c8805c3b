#include "postgres/policy/recursions.h"

#include "postgres/common/settings.h"
#include "postgres/common/signature.h"

namespace pg_gpu::postgres {
namespace {

std::uint64_t key_of(StatementKey statement) {
  return Signature().add(statement).add(T_RecursiveUnion).value();
}

}  // namespace

double recursion_budget_ms(double native_ms) {
  constexpr double when_forced_ms = 3000;
  return offload_setting() == Offload::always ? when_forced_ms : native_ms / 8 + 2;
}

void note_long_recursion(StatementKey statement, double native_ms) {
  remember_correction(key_of(statement), recursion_budget_ms(native_ms));
}

// The native time may have been no more than an estimate for a few steps.
bool is_recursion_too_long(StatementKey statement, double native_ms) {
  constexpr double growth_for_another_try = 4;
  const std::optional<double> spent_ms = recall_correction(key_of(statement));
  return spent_ms && recursion_budget_ms(native_ms) < growth_for_another_try * *spent_ms;
}

}  // namespace pg_gpu::postgres

// As in replanning.cpp, the plan's list of dependencies has the room: it claims one on a cache that
// does not exist, with the reason's number in this backend as the hash value.

#include "postgres/policy/native_reason.h"

#include <algorithm>
#include <string>
#include <vector>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"

namespace pg_gpu::postgres {
namespace {

constexpr int no_cache = -0x677075;
constexpr std::size_t most_reasons = 512;

std::vector<std::string> reasons;

}  // namespace

PlannedStmt* with_native_reason(PlannedStmt* statement, const char* reason) {
  PlanInvalItem* note = makeNode(PlanInvalItem);
  note->cacheId = no_cache;
  note->hashValue = std::ranges::find(reasons, reason) - reasons.begin();
  if (note->hashValue == reasons.size() && reasons.size() < most_reasons)
    called_by_postgres([&] { reasons.emplace_back(reason); });
  statement->invalItems = lcons(note, statement->invalItems);
  return statement;
}

const char* native_reason_of(const PlannedStmt& statement) {
  if (statement.invalItems == NIL) return nullptr;
  const auto* note = nth<PlanInvalItem>(statement.invalItems, 0);
  if (note->cacheId != no_cache) return nullptr;
  return note->hashValue < reasons.size() ? reasons[note->hashValue].c_str()
                                          : "gpu.why_not gives the reason";
}

}  // namespace pg_gpu::postgres

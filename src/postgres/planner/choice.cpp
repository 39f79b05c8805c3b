#include "postgres/planner/choice.h"

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/executor/history.h"
#include "postgres/executor/readiness.h"

extern "C" {
#include "access/xact.h"
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

// Both costs are rough, and a wrong guess for the device is the one that users resent.
constexpr double required_speedup = 1.3;

// A provisional plan claims to depend on a function with this hash value, and is invalidated by
// announcing, in this backend alone, that the function has changed.
constexpr uint32 provisional_hash = 0x67707521;

}  // namespace

bool would_gain(const PlannedStmt& native, const PlannedStmt& shape) {
  return shape.planTree->total_cost * required_speedup < native.planTree->total_cost;
}

bool is_ready(const OffloadedStatement& offloaded, ParamListInfo parameters) {
  if (IsolationIsSerializable() || !known_device()) return false;
  std::vector<FragmentPlan> fragments;
  for (const CustomScan* exit : ListOf<CustomScan>(offloaded.exits)) {
    fragments.push_back(unpack_fragment(exit->custom_private));
    const std::uint64_t fingerprint = fragments.back().outlook.fingerprint;
    if (keeps_failing(fingerprint)) return false;
    // Asking the engine is cheap only where a refusal leads to the native plan.
    if (!fragments.back().is_whole() && is_compiling(fingerprint)) return false;
  }

  std::vector<RunInput> all_inputs;
  double reading_ms = 0;
  for (const FragmentPlan& fragment : fragments) {
    const std::vector<RunInput> inputs = open_inputs(fragment, parameters);
    reading_ms += heap_reading_ms(fragment, inputs);
    all_inputs.insert(all_inputs.end(), inputs.begin(), inputs.end());
  }
  const bool ready = reading_ms <= fragments.front().outlook.gain_ms;
  if (!ready) start_loading(all_inputs);
  call_postgres([&] { close_inputs(all_inputs); });
  return ready;
}

void mark_provisional(PlannedStmt* native) {
  PlanInvalItem* dependency = makeNode(PlanInvalItem);
  dependency->cacheId = PROCOID;
  dependency->hashValue = provisional_hash;
  native->invalItems = lappend(native->invalItems, dependency);
}

void discard_if_provisional(const PlannedStmt& statement) {
  if (statement.invalItems == NIL) return;
  const auto* last = as<PlanInvalItem>(llast(statement.invalItems));
  if (last->cacheId == PROCOID && last->hashValue == provisional_hash) {
    CallSyscacheCallbacks(PROCOID, provisional_hash);
  }
}

}  // namespace pg_gpu::postgres

#include "postgres/solver/solving.h"

#include <cmath>

#include "postgres/common/guard.h"
#include "postgres/engine_client/connection.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/monitoring/activity.h"
#include "postgres/monitoring/counters.h"
#include "solver/cost_type.h"
#include "solver/error.h"
#include "solver/order.h"
#include "solver/schedule.h"

namespace pg_gpu::postgres {
namespace {

constexpr int engine_patience_ms = 10'000;

solver::MemoryLimits memory_limits() {
  const auto known = known_device();
  const protocol::DeviceStatus device = known ? *known : Connection(engine_patience_ms).device();
  return {device.memory_allowed, device.host_memory_allowed};
}

[[noreturn]] void refuse(const solver::Encoding& encoding, ProblemSize size) {
  constexpr double megabyte = 1 << 20;
  const solver::MemoryLimits limits = memory_limits();
  const bool is_known = encoding.width() <= solver::greatest_known_width;
  call_postgres([&] {
    ereport(
        ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
        errmsg("the problem is too large: its induced width is %s%u, and its tables need %.6g MB",
               is_known ? "" : "at least ", encoding.width(), size.bytes / megabyte),
        errdetail("They may take three quarters of pg_gpu.memory_limit (%.0f MB) and of "
                  "pg_gpu.host_memory_limit (%.0f MB). The largest has %.6g entries.",
                  limits.device / megabyte, limits.host / megabyte, size.largest_entries),
        errhint("%s", encoding.outline().most_entries == 0
                          ? "gpu.optimize_approximately gives a bound and a good assignment."
                          : "Lower max_entries."));
  });
  pg_unreachable();
}

solver::Solution ask_engine(const protocol::Message& request) {
  const Activity activity;
  for (bool is_second_try = false;; is_second_try = true) {
    try {
      Connection connection(engine_patience_ms);
      report_phase(protocol::Phase::running);
      return connection.request<solver::Solution>(request);
    } catch (DeviceFailure& error) {
      if (!error.engine_lost) throw;
      if (!is_second_try) continue;
      error.failure.reason =
          "the engine was lost twice while it solved the problem; see the server log";
      throw;
    }
  }
}

}  // namespace

ProblemSize size_of(const solver::Encoding& encoding) {
  const solver::Problem& outline = encoding.outline();
  if (outline.functions.empty()) return {};
  if (outline.most_entries == 0 && encoding.width() > solver::greatest_known_width) {
    return {INFINITY, INFINITY, false};
  }
  const solver::Schedule schedule(outline, memory_limits());
  return {schedule.largest_entries, schedule.bytes, schedule.fits};
}

Solved solve(const solver::Encoding& encoding) {
  if (const ProblemSize size = size_of(encoding); !size.fits) refuse(encoding, size);
  protocol::Message request = protocol::Solve{encoding.problem()};
  solver::Solution solution = ask_engine(request);
  count(Counter::device_runs);

  const std::size_t entries = solution.least.costs.size() / bytes_of(encoding.outline().type);
  std::size_t entry = 0;
  while (entry < entries && !encoding.total_at(solution.least, entry)) ++entry;
  if (entry == entries) throw solver::infeasible("every assignment is forbidden");
  return {std::move(std::get<protocol::Solve>(request).problem), std::move(solution)};
}

}  // namespace pg_gpu::postgres

#include "postgres/policy/calibration.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <random>

#include "column/builder.h"
#include "cost/fragment_work.h"
#include "cost/work.h"
#include "postgres/common/guard.h"
#include "postgres/common/workers.h"
#include "postgres/costs/models.h"
#include "postgres/costs/records.h"
#include "postgres/engine_client/connection.h"
#include "postgres/policy/forecast.h"

extern "C" {
#include "tcop/tcopprot.h"

PGDLLEXPORT void pg_gpu_calibration_main(Datum argument);
}

namespace pg_gpu::postgres {
namespace {

constexpr plan::Type integer{plan::Kind::int64};
constexpr int engine_patience_ms = 10'000;
constexpr double keys = 1 << 18;
constexpr double kinds = 16;
constexpr std::array<double, 2> sizes{1 << 18, 1 << 21};

// A key and a kind.
column::Batch make_rows(double count) {
  std::mt19937 random(1);
  column::ColumnBuilder key(integer);
  column::ColumnBuilder kind(integer);
  const auto rows = static_cast<std::uint64_t>(count);
  for (std::uint64_t row = 0; row < rows; ++row) {
    key.append_integer(static_cast<std::int64_t>(random() % static_cast<std::uint32_t>(keys)));
    kind.append_integer(static_cast<std::int64_t>(random() % static_cast<std::uint32_t>(kinds)));
  }
  return {rows, {key.finish(), kind.finish()}};
}

// Each yields a few rows at most.
std::vector<plan::Fragment> make_fragments(double rows) {
  const plan::Expression key = plan::column(0, integer);
  const plan::Expression kind = plan::column(1, integer);
  const plan::AggregateCall count{plan::AggregateFunction::count, integer, {}, {}};
  const plan::AggregateCall sum{plan::AggregateFunction::sum, integer, key, {}};
  const plan::Operator scan{plan::Scan{0}, rows};
  const plan::Operator by_key{plan::Aggregate{0, {key}, {count}}, keys};
  const auto total = [&](plan::OperatorId child) {
    return plan::Operator{plan::Aggregate{child, {}, {sum}}, 1};
  };
  const plan::Operator filter{plan::Filter{0, {plan::predicate(plan::Function::less, {kind, key})}},
                              rows};
  return {{{scan, filter, total(1)}, {}},
          {{scan, {plan::Aggregate{0, {kind}, {count, sum}}, kinds}}, {}},
          {{scan, by_key, total(1)}, {}},
          {{scan, by_key, scan, {plan::Join{2, 1, {{key, key}}, {}}, rows}, total(3)}, {}},
          {{scan, {plan::Sort{0, {{key}, {kind}}}, rows}, total(1)}, {}}};
}

double time_run(const plan::Fragment& fragment, const protocol::Message& rows, cost::Place place) {
  Connection connection(engine_patience_ms);
  connection.request<protocol::InputsOpened>(
      protocol::OpenInputs{{{{integer, integer}, std::nullopt, {}, {}}}});
  connection.send(rows);
  connection.request<protocol::DeviceStatus>(protocol::DescribeDevice{});  // The rows are stored.
  const double started = now_in_seconds();
  const auto result =
      connection.request<protocol::Result>(protocol::Run{.fragment = fragment,
                                                         .parameters = {},
                                                         .compile = protocol::Compile::always,
                                                         .on_host = place == cost::Place::host});
  const protocol::Launches& launches = result.launches;
  if (launches.compilations != 0) {
    observe(cost::Subject::compile, {cost::compile(launches.compilations), launches.compiling_ms},
            place);
  }
  return (now_in_seconds() - started) * 1000 - result.copying_ms;
}

}  // namespace

int calibrate() {
  const protocol::DeviceStatus device = Connection(engine_patience_ms).device();
  int timed = 0;
  for (const double size : sizes) {
    // A small engine would spill the rows.
    if (size * 256 >
        static_cast<double>(std::min(device.memory_allowed, device.host_memory_allowed)))
      break;
    const protocol::Message rows = protocol::AddRows{0, make_rows(size)};
    for (const plan::Fragment& fragment : make_fragments(size)) {
      cost::Work work = cost::work_of(fragment, std::array{2.0}, {INFINITY, INFINITY});
      work[cost::Term::scan_tables] = 0;
      for (const cost::Place place : learning_places) {
        if (place == cost::Place::host && !may_use_host()) continue;
        time_run(fragment, rows, place);
        observe(cost::Subject::device_run, {work, time_run(fragment, rows, place)}, place);
        ++timed;
      }
    }
  }
  fit_models();
  return timed;
}

void calibrate_if_new() {
  if (models_are_frozen() ||
      LockedLearners()->of(protocol::server_role).samples(cost::Subject::device_run) != 0) {
    return;
  }
  BackgroundWorker worker = describe_worker("pg_gpu calibration", "pg_gpu_calibration_main");
  RegisterDynamicBackgroundWorker(&worker, nullptr);
}

}  // namespace pg_gpu::postgres

void pg_gpu_calibration_main(Datum /*argument*/) {
  using namespace pg_gpu::postgres;
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  setpriority(PRIO_PROCESS, 0, pg_gpu::protocol::background_niceness);
  called_by_postgres([] {
    try {
      return calibrate();
    } catch (const DeviceFailure&) {
      return 0;  // Real queries will teach the same.
    }
  });
}

#include "postgres/monitoring/counters.h"

#include <array>

#include "postgres/common/shared_memory.h"

extern "C" {
#include "access/htup_details.h"
#include "fmgr.h"
#include "funcapi.h"
#include "port/atomics.h"

PG_FUNCTION_INFO_V1(pg_gpu_read_stats);
PG_FUNCTION_INFO_V1(pg_gpu_read_more_stats);
}

namespace pg_gpu::postgres {
namespace {

constexpr std::size_t counter_count = static_cast<std::size_t>(Counter::printed_rows) + 1;
using Counters = std::array<pg_atomic_uint64, counter_count>;

Counters* counters = nullptr;

void attach(void* memory, LWLock* /*lock*/, bool fresh) {
  counters = static_cast<Counters*>(memory);
  if (!fresh) return;
  for (pg_atomic_uint64& counter : *counters) pg_atomic_init_u64(&counter, 0);
}

// As many as the function has columns.
Datum row_of_counters(FunctionCallInfo call, Counter first) {
  const auto start = static_cast<std::size_t>(first);
  TupleDesc row_type = nullptr;
  if (get_call_result_type(call, nullptr, &row_type) != TYPEFUNC_COMPOSITE ||
      start + row_type->natts > counter_count) {
    elog(ERROR, "gpu.stats does not match the loaded version of pg_gpu");
  }
  std::array<Datum, counter_count> values{};
  std::array<bool, counter_count> nulls{};
  for (int i = 0; i < row_type->natts; ++i)
    values[i] = UInt64GetDatum(pg_atomic_read_u64(&(*counters)[start + i]));
  return HeapTupleGetDatum(heap_form_tuple(row_type, values.data(), nulls.data()));
}

}  // namespace

void reserve_statistics() {
  reserve_shared_area({"pg_gpu statistics", [] { return sizeof(Counters); }, attach});
}

void count(Counter counter, std::uint64_t amount) {
  pg_atomic_fetch_add_u64(&(*counters)[static_cast<std::size_t>(counter)],
                          static_cast<int64>(amount));
}

extern "C" Datum pg_gpu_read_stats(PG_FUNCTION_ARGS) {
  return row_of_counters(fcinfo, Counter::device_runs);
}

extern "C" Datum pg_gpu_read_more_stats(PG_FUNCTION_ARGS) {
  return row_of_counters(fcinfo, Counter::native_runs);
}

}  // namespace pg_gpu::postgres

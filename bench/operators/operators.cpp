// Each operator over cached columns, as a whole run of the engine with no server around it.

#include <benchmark/benchmark.h>

#include <cmath>
#include <map>

#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using plan::AggregateFunction;
using plan::column;
using plan::Function;

protocol::EngineSettings tuned_settings() {
  protocol::EngineSettings settings = test_settings();
  settings.host_optimize = true;
  settings.host_mimic_gpu = false;
  return settings;
}

LocalEngine& tuned_engine() {
  static auto* engine = new LocalEngine(tuned_settings());
  return *engine;
}

std::int64_t table_rows() {
  return tuned_engine().engine().device().kind() == "cuda" ? 1 << 26 : 1 << 22;
}

// A rate of bytes needs a longer run, or it would show the launches.
std::int64_t streamed_rows() { return 4 * table_rows(); }

// Keys below `keys`, times `stride`, and a four-byte amount. Skewed keys follow Zipf's law.
const protocol::Input& facts(std::int64_t keys, std::int64_t stride = 1, bool skewed = false,
                             std::int64_t rows = table_rows()) {
  static std::map<std::tuple<std::int64_t, std::int64_t, bool, std::int64_t>, protocol::Input> made;
  const auto key = [=](std::int64_t row) {
    if (!skewed) return scatter(row, keys) * stride;
    const double share = static_cast<double>(scatter(row, 1 << 30)) / (1 << 30);
    return (static_cast<std::int64_t>(std::pow(static_cast<double>(keys + 1), share)) - 1) * stride;
  };
  protocol::Input& input = made[{keys, stride, skewed, rows}];
  if (!input.table) {
    const auto amount = [](std::int64_t row) { return scatter(row, 1 << 24, 1); };
    input = tuned_engine().cache({rows, {{int64, key}, {int32, amount}}}, 1 << 20);
  }
  return input;
}

// PG_GPU_TEST_COMPILE=off times the interpreter.
Query in_chosen_tier(Query query) {
  const char* chosen = std::getenv("PG_GPU_TEST_COMPILE");
  const bool is_off = chosen != nullptr && std::string_view(chosen) == "off";
  query.request.compile = is_off ? protocol::Compile::off : protocol::Compile::always;
  return query;
}

void time_query(benchmark::State& state, const Query& written,
                const std::vector<protocol::Input>& inputs) {
  const Query query = in_chosen_tier(written);
  tuned_engine().execute(query, inputs);
  for ([[maybe_unused]] auto round : state)
    benchmark::DoNotOptimize(tuned_engine().execute(query, inputs));
}

plan::AggregateCall sum_of(std::uint32_t index) {
  return aggregate(AggregateFunction::sum, int64, column(index, int32));
}

constexpr std::int64_t filtered_keys = 1'000'000;

plan::OperatorId keep_percent(Query& query, std::int64_t percent) {
  const auto bound = query.integer(filtered_keys / 100 * percent);
  return query.add(plan::Filter{query.scan(), {compare(column(0, int64), Function::less, bound)}});
}

void filter_and_sum(benchmark::State& state) {
  Query query;
  query.add(plan::Aggregate{keep_percent(query, state.range(0)), {}, {sum_of(1)}});
  time_query(state, query, {facts(filtered_keys, 1, false, streamed_rows())});
  state.SetBytesProcessed(state.iterations() * streamed_rows() * 8);
}

// The peer of filter_and_sum. Bytes read and bytes written both count.
void copy(benchmark::State& state) {
  const auto queue = tuned_engine().engine().processor().borrow_queue();
  const auto rows = static_cast<std::uint32_t>(streamed_rows() / 2);
  const device::Buffer source = queue->allocate(rows * sizeof(Int128), device::Lifetime::work);
  const device::Buffer target = queue->allocate(source.size(), device::Lifetime::work);
  queue->clear(source.data(), source.size());
  const kernel::GatherRows step{
      {{source.data(), target.data(), sizeof(Int128)}}, 1, nullptr, 0, nullptr, rows};
  for ([[maybe_unused]] auto round : state) {
    queue->for_each_row(step, rows);
    queue->wait();
  }
  state.SetBytesProcessed(state.iterations() * 2 * static_cast<std::int64_t>(source.size()));
}

void filter_and_project(benchmark::State& state) {
  Query query;
  const auto kept = keep_percent(query, state.range(0));
  // Skipping all rows but the last few keeps the download out of the time.
  query.limit(kept, table_rows() / 100 * state.range(0) - 1'000, INT64_MAX);
  time_query(state, query, {facts(filtered_keys)});
}

// Builds a table of all keys, and probes it once for each row.
void join(benchmark::State& state) {
  const std::int64_t keys = state.range(0);
  const std::int64_t stride = state.range(1);
  const MadeTable dimension{keys,
                            {{int64, [=](std::int64_t row) { return row * stride; }},
                             {int32, [](std::int64_t row) { return row % 100; }}}};
  Query query;
  const auto joined = query.add(
      plan::Join{query.scan(0), query.scan(1), {{column(0, int64), column(0, int64)}}, {}});
  query.add(plan::Aggregate{joined, {}, {sum_of(3)}});
  time_query(state, query,
             {facts(keys, stride, state.range(2) != 0), tuned_engine().cache(dimension, 1 << 20)});
}

void group_by(benchmark::State& state) {
  Query query;
  const auto groups = query.add(plan::Aggregate{query.scan(), {column(0, int64)}, {sum_of(1)}},
                                static_cast<double>(state.range(0)));
  query.add(
      plan::Aggregate{groups, {}, {aggregate(AggregateFunction::max, int64, column(1, int64))}});
  time_query(state, query, {facts(state.range(0), state.range(1), state.range(2) != 0)});
}

Query ten_sorted_rows(std::int64_t offset) {
  Query query;
  query.limit(query.add(plan::Sort{query.scan(), {{column(0, int64)}, {column(1, int32)}}}), offset,
              10);
  return query;
}

void sort(benchmark::State& state) {
  time_query(state, ten_sorted_rows(table_rows() - 10), {facts(1'000'000)});
}
void top_n(benchmark::State& state) { time_query(state, ten_sorted_rows(0), {facts(1'000'000)}); }

// A GPU with hardly any room for columns reads them from pinned host memory as it goes.
void filter_and_sum_from_host(benchmark::State& state) {
  protocol::EngineSettings settings = tuned_settings();
  settings.memory_limit = 8 << 20;
  LocalEngine engine(settings);
  const auto number = [](std::int64_t row) { return scatter(row, filtered_keys); };
  const protocol::Input input =
      engine.cache({table_rows(), {{int64, number}, {int32, number}}}, 1 << 20);
  Query query;
  query.add(plan::Aggregate{keep_percent(query, 100), {}, {sum_of(1)}});
  query = in_chosen_tier(query);
  engine.execute(query, {input});
  for ([[maybe_unused]] auto round : state)
    benchmark::DoNotOptimize(engine.execute(query, {input}));
  state.SetBytesProcessed(state.iterations() * table_rows() * 8);
}

// Its peer.
void copy_from_host(benchmark::State& state) {
  const auto queue = tuned_engine().engine().processor().borrow_queue();
  const device::Buffer source = queue->allocate(table_rows() * 8, device::Lifetime::host_cache);
  const device::Buffer target = queue->allocate(source.size(), device::Lifetime::work);
  for ([[maybe_unused]] auto round : state) {
    queue->copy(target, source);
    queue->wait();
  }
  state.SetBytesProcessed(state.iterations() * table_rows() * 8);
}

void in_milliseconds(benchmark::internal::Benchmark* each) {
  each->UseRealTime()->Unit(benchmark::kMillisecond);
}

void over_keys(benchmark::internal::Benchmark* each) {
  constexpr std::int64_t sparse = 1'000'003;
  each->ArgNames({"keys", "stride", "skewed"})->Apply(in_milliseconds);
  each->ArgsProduct({{4, 1 << 10, 1 << 20, 1 << 24, 100'000'000}, {1, sparse}, {0}});
  each->ArgsProduct({{1 << 20, 100'000'000}, {sparse}, {1}});
}

BENCHMARK(copy)->Apply(in_milliseconds);
BENCHMARK(filter_and_sum)->ArgName("percent")->Arg(1)->Arg(50)->Arg(100)->Apply(in_milliseconds);
BENCHMARK(copy_from_host)->Apply(in_milliseconds);
BENCHMARK(filter_and_sum_from_host)->Apply(in_milliseconds);
BENCHMARK(filter_and_project)->ArgName("percent")->Arg(1)->Arg(50)->Apply(in_milliseconds);
BENCHMARK(join)->Apply(over_keys);
BENCHMARK(group_by)->Apply(over_keys);
BENCHMARK(sort)->Apply(in_milliseconds);
BENCHMARK(top_n)->Apply(in_milliseconds);

}  // namespace
}  // namespace pg_gpu::support

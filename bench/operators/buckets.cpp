// The large steps of bucket elimination. Each table's bytes count once.

#include <benchmark/benchmark.h>

#include <cmath>
#include <numeric>

#include "engine/solver/layout.h"
#include "support/local_engine.h"

namespace pg_gpu {
namespace {

constexpr std::uint32_t domain = 5;
constexpr solver::Variable width = 12;

// Variable 0 is eliminated. Each argument is a large input, by the bits of the variables it lacks.
void bucket(benchmark::State& state) {
  protocol::EngineSettings settings = support::test_settings();
  settings.host_mimic_gpu = false;
  support::LocalEngine local(settings);
  const auto queue = local.engine().processor().borrow_queue();
  solver::Problem problem;
  problem.domains.resize(width + 1, domain);
  solver::Scope all(width + 1);
  std::iota(all.begin(), all.end(), 0);
  std::vector<solver::Scope> scopes{{0, 3, 7, 10}, all, all};
  for (const int i : {0, 1}) {
    std::erase_if(scopes[i + 1],
                  [&](solver::Variable each) { return (state.range(i) >> each & 1) != 0; });
  }
  if (state.range(1) == 0) scopes.pop_back();
  scopes.emplace_back(all.begin() + 1, all.end());

  std::vector<device::Buffer> tables;
  std::vector<engine::Operand> inputs;
  std::int64_t bytes = 0;
  for (const solver::Scope& scope : scopes) {
    const auto size =
        static_cast<std::int64_t>(sizeof(kernel::u32) * std::pow(domain, scope.size()));
    bytes += size;
    queue->clear(tables.emplace_back(queue->allocate(size, device::Lifetime::work)).data(), size);
    inputs.push_back({&scope, tables.back().data()});
  }
  inputs.pop_back();
  const kernel::Combination step = engine::StepLayout(problem, scopes.back(), all.data(), inputs)
                                       .launch(problem.domains, tables.back().data());
  queue->wait();
  for ([[maybe_unused]] auto each : state) {
    queue->combine(step, problem.type);
    queue->wait();
  }
  state.SetBytesProcessed(state.iterations() * bytes);
}
BENCHMARK(bucket)
    ->Args({0, 0})
    ->Args({1 << 1, 0})
    ->Args({1 << 12, 0})
    ->Args({0, 1 << 2 | 1 << 6 | 1 << 11})
    ->Args({1 << 3 | 1 << 9, 1 << 1 | 1 << 5 | 1 << 12})
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace pg_gpu

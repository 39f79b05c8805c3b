#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "device/failure.h"
#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using plan::column;
using plan::Function;
using protocol::FailureKind;

const MadeTable numbers{30'000, {{int64, [](std::int64_t row) { return row; }}}};

std::optional<FailureKind> failure_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const device::RunFailure& failure) {
    return failure.kind();
  }
  return std::nullopt;
}

// count(*) WHERE n >= least AND 1000 / n > 9
Query count_quotients(std::int64_t least) {
  Query query;
  const plan::Expression quotient =
      plan::call(Function::divide, int64, {query.integer(1000), column(0, int64)});
  const auto kept = query.add(
      plan::Filter{query.scan(),
                   {compare(column(0, int64), Function::greater_equal, query.integer(least)),
                    compare(quotient, Function::greater, query.integer(9))}});
  query.add(plan::Aggregate{kept, {}, {count_rows()}});
  return query;
}

TEST(Run, OnlyRowsThatAreReachedCanFail) {
  EXPECT_EQ(shared_engine().run(count_quotients(1), {numbers}), Lines{"100"});
  EXPECT_EQ(failure_of([] { shared_engine().run(count_quotients(0), {numbers}); }),
            FailureKind::data_error);
}

TEST(Run, NewConstantsAndNewEnginesCompileNothing) {
  shared_engine().run(count_quotients(1), {numbers});
  LocalEngine restarted;
  EXPECT_EQ(restarted.run(count_quotients(51), {numbers}), Lines{"50"});
  EXPECT_EQ(restarted.run(count_quotients(INT64_MAX), {numbers}), Lines{"0"});
  EXPECT_EQ(restarted.compilations(), 0);
}

TEST(Run, DamagedKernelFilesAreCompiledAgain) {
  const ScratchFolder kernels;
  protocol::EngineSettings settings = test_settings();
  settings.kernel_cache = kernels.path();
  Query query = count_quotients(1);
  query.request.wait_for_compiler = false;
  EXPECT_EQ(failure_of([&] { LocalEngine(settings).run(query, {numbers}); }),
            FailureKind::compiling);
  LocalEngine(settings).run(count_quotients(1), {numbers});
  EXPECT_EQ(LocalEngine(settings).run(query, {numbers}), Lines{"100"});

  for (const auto& file : std::filesystem::directory_iterator(kernels.path())) {
    std::filesystem::resize_file(file.path(), file.file_size() / 2);
  }
  LocalEngine engine(settings);
  EXPECT_EQ(engine.run(count_quotients(1), {numbers}), Lines{"100"});
  EXPECT_EQ(engine.compilations(), 2);
}

TEST(Run, GuessedKernelsNeverGiveTheAnswer) {
  const ScratchFolder kernels;
  protocol::EngineSettings settings = test_settings();
  settings.kernel_cache = kernels.path();
  settings.host_threads = 4;
  LocalEngine engine(settings);
  // Against every guess, few rows pass, and their keys repeat.
  const MadeTable sparse{300, {{int64, [](std::int64_t row) { return row / 3 * 200; }}}};
  Query query;
  const auto few = query.add(
      plan::Filter{query.scan(1), {compare(column(0, int64), Function::less, query.integer(401))}});
  const auto joined =
      query.add(plan::Join{query.scan(0), few, {{column(0, int64), column(0, int64)}}, {}});
  const auto groups = query.add(plan::Aggregate{joined, {column(0, int64)}, {count_rows()}});
  query.add(plan::Sort{groups, {{column(0, int64)}}});
  const Lines expected{line_of({0L, 3L}), line_of({200L, 3L}), line_of({400L, 3L})};
  EXPECT_EQ(engine.run(query, {numbers, sparse}), expected);
  EXPECT_GT(engine.compilations(), 3) << "one of its three kernels was guessed wrongly";
}

TEST(Run, CancelStopsLoopsOverMatches) {
  LocalEngine& engine = shared_engine();
  Query query;
  plan::OperatorId rows = query.scan();
  for (int i = 0; i < 3; ++i) rows = query.add(plan::Join{rows, query.scan(), {}, {}}, 1e12);
  query.add(plan::Aggregate{rows, {}, {count_rows()}});
  {
    engine::Run run(engine.engine(), {{engine.cache(numbers)}});
    auto outcome = std::async(std::launch::async,
                              [&] { return failure_of([&] { run.execute(query.request, {}); }); });
    // Long enough to be inside the kernel on most machines; sooner is right too.
    EXPECT_EQ(outcome.wait_for(std::chrono::seconds(2)), std::future_status::timeout);
    run.cancel();
    EXPECT_EQ(outcome.get(), FailureKind::internal);
  }
  EXPECT_EQ(engine.run(count_quotients(1), {numbers}), Lines{"100"});
}

TEST(Run, GivesBackAllItsMemory) {
  LocalEngine engine;
  const protocol::Input input = engine.cache(numbers);
  const std::uint64_t before = engine.engine().status().memory_used;
  engine.execute(count_quotients(1), {input});
  EXPECT_EQ(failure_of([&] { engine.execute(count_quotients(0), {input}); }),
            FailureKind::data_error);
  EXPECT_EQ(engine.engine().status().memory_used, before);
}

}  // namespace
}  // namespace pg_gpu::support

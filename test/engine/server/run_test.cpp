#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "device/failure.h"
#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using plan::column;
using plan::Function;
using protocol::Compile;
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
  LocalEngine(settings).run(count_quotients(1), {numbers});
  for (const auto& file : std::filesystem::directory_iterator(kernels.path())) {
    std::filesystem::resize_file(file.path(), file.file_size() / 2);
  }
  LocalEngine engine(settings);
  EXPECT_EQ(engine.run(count_quotients(1), {numbers}), Lines{"100"});
  EXPECT_EQ(engine.compilations(), 2);
}

TEST(Run, AnEngineWithNoCompilerInterprets) {
  protocol::EngineSettings settings = test_settings();
  settings.device = "host";
  settings.host_compiler = "no such compiler";
  LocalEngine engine(settings);
  Query query = count_quotients(1);
  query.request.compile = Compile::always;
  const protocol::Result result = engine.execute(query, {engine.cache(numbers)});
  EXPECT_EQ(lines_of(result.rows), Lines{"100"});
  EXPECT_EQ(result.launches.interpreted, 2);
  EXPECT_EQ(result.launches.compiled, 0);
}

TEST(Run, OnlyWhatIsHotIsCompiled) {
  const ScratchFolder kernels;
  protocol::EngineSettings settings = test_settings();
  settings.kernel_cache = kernels.path();
  LocalEngine engine(settings);
  const protocol::Input input = engine.cache(numbers);
  Query query = count_quotients(1);
  query.request.compile_ms = 1e9;
  EXPECT_EQ(engine.execute(query, {input}).launches.compiled, 0);
  query.request.compile_ms = 0;
  query.request.compile = Compile::off;
  EXPECT_EQ(engine.execute(query, {input}).launches.compiled, 0);
  EXPECT_EQ(engine.compilations(), 0);

  query.request.compile = Compile::when_hot;
  for (protocol::Result result; result.launches.compiled != 2 || result.launches.interpreted != 0;
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    result = engine.execute(query, {input});
    ASSERT_EQ(lines_of(result.rows), Lines{"100"});
    ASSERT_EQ(result.launches.compilations, 0) << "it has waited";
  }
  EXPECT_EQ(engine.compilations(), 2);
  query.request.compile = Compile::off;
  EXPECT_EQ(engine.execute(query, {input}).launches.compiled, 0);
}

// Each row meets `matches` others, which grow until the launch outlasts the compiler.
TEST(Run, AKernelTakesOverInTheMiddleOfALaunch) {
  const MadeTable many{3'000'000, {{int64, [](std::int64_t row) { return row % 1000; }}}};
  for (std::int64_t matches = 8;; matches *= 4) {
    const ScratchFolder kernels;
    protocol::EngineSettings settings = test_settings();
    settings.kernel_cache = kernels.path();
    settings.host_optimize = true;
    LocalEngine engine(settings);
    Query query;
    const auto pairs =
        query.add(plan::Join{query.add(plan::Scan{0}, 1e7), query.scan(1), {}, {}}, 1e12);
    const auto groups = query.add(plan::Aggregate{pairs, {column(0, int64)}, {count_rows()}});
    query.add(plan::Aggregate{groups, {column(1, int64)}, {count_rows()}});
    query.request.compile_ms = 1;
    query.request.trace = true;
    const protocol::Result result = engine.execute(
        query, {engine.cache(many, 1'000'000), engine.cache({matches, numbers.columns})});
    ASSERT_EQ(lines_of(result.rows), Lines{line_of({3000 * matches, 1000L})});
    if (result.trace.find("places, taken over") != std::string::npos) return;
  }
}

TEST(Run, CancelStopsLoopsOverMatches) {
  LocalEngine& engine = shared_engine();
  Query query;
  plan::OperatorId rows = query.scan();
  for (int i = 0; i < 3; ++i) rows = query.add(plan::Join{rows, query.scan(), {}, {}}, 1e12);
  query.add(plan::Aggregate{rows, {}, {count_rows()}});
  for (const Compile compile : {Compile::off, Compile::always}) {
    query.request.compile = compile;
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

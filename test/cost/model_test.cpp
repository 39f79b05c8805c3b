#include "cost/model.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

#include "cost/fragment_work.h"
#include "cost/work.h"

namespace pg_gpu::cost {
namespace {

const Model cuda = Model::prior(DeviceKind::cuda, 0);
const Model host = Model::prior(DeviceKind::host, 2);

std::vector<Work> device_work(double rows) {
  return {scan(rows, 4, 3), keyed_join(rows / 10, rows, rows, 1), keyless_join(100, rows, rows, 1),
          aggregate(rows, rows / 4, 3, 2), sort(rows, rows, 2)};
}

TEST(Terms, AreDefinedInTheirOrder) {
  const auto name = [](Term term) {
    const TermDefinition& found = terms[static_cast<std::size_t>(term)];
    return std::string(found.model) + ' ' + std::string(found.feature);
  };
  EXPECT_EQ(name(Term::join_calls), "join calls");
  EXPECT_EQ(name(Term::window_values), "window values");
  EXPECT_EQ(name(Term::spilled_bytes), "spill bytes");
  EXPECT_EQ(name(Term::kernels), "compile kernels");
  EXPECT_EQ(name(Term::native_returned_values), "native returned_values");
}

TEST(Model, EveryOperatorCostsSomethingAndMoreForMoreRows) {
  const std::vector<Work> none = device_work(0);
  const std::vector<Work> some = device_work(1e5);
  const std::vector<Work> many = device_work(1e8);
  for (const Model& model : {cuda, host}) {
    for (std::size_t i = 0; i < none.size(); ++i) {
      EXPECT_GT(model.milliseconds(none[i]), 0) << i;
      EXPECT_GT(model.milliseconds(some[i]), model.milliseconds(none[i])) << i;
      EXPECT_GT(model.milliseconds(many[i]), model.milliseconds(some[i])) << i;
    }
  }
}

TEST(Model, GpuAndThreadsSpeedUpOnlyTheDevicesWork) {
  const Model wide_host = Model::prior(DeviceKind::host, 16);
  for (const Work& work : device_work(1e8)) {
    EXPECT_LT(wide_host.milliseconds(work), host.milliseconds(work));
    EXPECT_LT(cuda.milliseconds(work), wide_host.milliseconds(work));
  }
  for (const Work& work : {feed(1e6, 3), hand_back(1e6, 3), heap_read(1e4, 1e6, 3)}) {
    EXPECT_DOUBLE_EQ(wide_host.milliseconds(work), host.milliseconds(work));
    EXPECT_DOUBLE_EQ(cuda.milliseconds(work), host.milliseconds(work));
  }
  EXPECT_DOUBLE_EQ(wide_host.milliseconds(compile(2)), host.milliseconds(compile(2)));
}

TEST(Model, UnknownThreadCountMeansOneThread) {
  EXPECT_DOUBLE_EQ(Model::prior(DeviceKind::host, 0).milliseconds(scan(1e6, 1, 1)),
                   Model::prior(DeviceKind::host, 1).milliseconds(scan(1e6, 1, 1)));
}

TEST(Model, JoinsPreferKeysAndASmallBuildSide) {
  for (const Model& model : {cuda, host}) {
    const double good = model.milliseconds(keyed_join(1e4, 1e7, 1e7, 0));
    EXPECT_LT(good, model.milliseconds(keyed_join(1e7, 1e4, 1e7, 0)));
    EXPECT_LT(good, model.milliseconds(keyless_join(1e4, 1e7, 1e7, 0)));
  }
}

TEST(Work, OnlyLargeTablesMissTheCaches) {
  EXPECT_EQ(aggregate(1e8, 1000, 1, 0)[Term::aggregate_cache_misses], 0);
  EXPECT_NEAR(aggregate(1e8, 1e8, 1, 0)[Term::aggregate_cache_misses], 1e8, 1e6);
}

TEST(Work, ASortKnowsOfItsLimitAndOfTheMemory) {
  const plan::Sort by_first{0, {{plan::column(0, {plan::Kind::int64})}}};
  plan::Fragment fragment{{{plan::Scan{0}, 1024}, {by_first, 1024}}, {}};
  const auto work = [&](double room) { return work_of(fragment, std::array{1.0}, {room, room}); };
  EXPECT_DOUBLE_EQ(work(INFINITY)[Term::sort_comparisons], 10240);
  EXPECT_EQ(work(INFINITY)[Term::spilled_bytes] + work(INFINITY)[Term::uploaded_bytes], 0);
  EXPECT_GT(work(100)[Term::spilled_bytes] * work(100)[Term::uploaded_bytes], 0);
  fragment.operators.push_back({plan::Limit{1, {}, 0}, 8});
  EXPECT_DOUBLE_EQ(work(INFINITY)[Term::sort_comparisons], 3072);
}

}  // namespace
}  // namespace pg_gpu::cost

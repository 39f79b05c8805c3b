#include "cost/learner.h"

#include <gtest/gtest.h>

#include <cmath>
#include <memory>
#include <random>

#include "cost/work.h"

namespace pg_gpu::cost {
namespace {

class LearnerTest : public testing::Test {
 protected:
  // A machine on which all is three times as slow as shipped, and joins ten times.
  LearnerTest() {
    for (std::size_t term = 0; term < term_count; ++term) {
      truth_.nanoseconds[term] *= terms[term].model == "join" ? 10 : 3;
    }
  }

  Work any_work(double most_rows) {
    const auto rows = [&] { return most_rows * std::pow(0.01, uniform_(random_)); };
    return scan(rows(), 3, 2) + hand_back(10, 2) +
           (uniform_(random_) < 0.5 ? keyed_join(1000, rows(), 100, 0)
                                    : aggregate(rows(), 9, 2, 0));
  }

  void watch(int runs, double slowdown, double share_of_outliers = 0) {
    for (int run = 0; run < runs; ++run) {
      const Work work = any_work(1e6);
      const double noise =
          uniform_(random_) < share_of_outliers ? 100 : 0.9 + uniform_(random_) / 5;
      learner_->observe(Subject::device_run, {work, truth_.milliseconds(work) * slowdown * noise});
    }
    Model fitted;
    fit(fitted, shipped_, Subject::device_run, learner_->newest_first(Subject::device_run));
    learner_->adopt(Subject::device_run, fitted);
  }

  double worst_error(double rows, double slowdown = 1) {
    double worst = 0;
    for (int i = 0; i < 50; ++i) {
      const Work work = any_work(rows);
      const double ratio = learner_->model().milliseconds(work) / truth_.milliseconds(work);
      worst = std::max(worst, std::abs(ratio / slowdown - 1));
    }
    return worst;
  }

  const Model shipped_ = Model::prior(DeviceKind::host, 2);
  Model truth_ = shipped_;
  std::unique_ptr<Learner> learner_ = std::make_unique<Learner>(shipped_);
  std::mt19937 random_{1};
  std::uniform_real_distribution<double> uniform_;
};

TEST_F(LearnerTest, PredictsSizesFarBeyondWhatItHasSeen) {
  EXPECT_GT(worst_error(1e9), 0.7);
  watch(60, 1);
  EXPECT_LT(worst_error(1e9), 0.2);
}

TEST_F(LearnerTest, ResistsOutliers) {
  watch(100, 1, 0.15);
  EXPECT_LT(worst_error(1e6), 0.3);
}

TEST_F(LearnerTest, FollowsASlowdown) {
  watch(256, 1);
  watch(160, 5);
  EXPECT_LT(worst_error(1e6, 5), 0.3);
}

TEST_F(LearnerTest, ScalesUnseenOperatorsLikeTheOthersAndLeavesOtherSubjects) {
  watch(60, 1);
  const Work sorting = sort(1e6, 1e6, 1);
  EXPECT_GT(learner_->model().milliseconds(sorting), 2 * shipped_.milliseconds(sorting));
  EXPECT_EQ(learner_->model().milliseconds(compile(1)), shipped_.milliseconds(compile(1)));
  EXPECT_EQ(learner_->record_of("scan").samples, 60);
  EXPECT_EQ(learner_->record_of("sort").error, std::nullopt);
}

}  // namespace
}  // namespace pg_gpu::cost

#include "cost/cost_file.h"

#define XXH_INLINE_ALL
#include <gtest/gtest.h>
#include <xxhash.h>

#include <cstring>
#include <fstream>
#include <random>

#include "cost/work.h"
#include "device/files.h"
#include "support/local_engine.h"

namespace pg_gpu::cost {
namespace {

class CostFile : public testing::Test {
 protected:
  void write(const std::string& format, const std::string& machine, const std::string& rest) {
    std::ofstream(path_) << format << '\n'
                         << machine << '\n'
                         << XXH3_64bits(rest.data(), rest.size()) << '\n'
                         << rest;
  }

  static double weight(const Model& model, Term term) {
    return model.nanoseconds[static_cast<std::size_t>(term)];
  }

  const support::ScratchFolder folder_;
  const std::string path_ = folder_.path() / "costs";
  const Machine here_{"a GPU", "2 of 2", "a processor"};
  const Model shipped_ = Model::prior(DeviceKind::host, 2);
};

TEST_F(CostFile, KeepsEachRolesModelsAndSamples) {
  const auto saved = std::make_unique<Learners>(shipped_);
  saved->set(Term::join_probes, 1.0 / 3);
  saved->observe(7, Subject::device_run, {scan(1e6, 3, 2), 12.5}, 0);
  saved->observe(7, Subject::device_run, {scan(1e7, 3, 2), 99}, 0);
  saved->admit(7, 0)->set(Term::scan_rows, 42);
  saved->is_frozen = true;
  ASSERT_TRUE(save(*saved, path_, here_));

  const Loaded loaded = load(shipped_, path_, here_);
  EXPECT_EQ(loaded.fault, "");
  EXPECT_TRUE(loaded.learners->is_frozen);
  EXPECT_EQ(loaded.learners->prior().nanoseconds, saved->prior().nanoseconds);
  for (const protocol::Role role : {protocol::server_role, 7U}) {
    EXPECT_EQ(loaded.learners->of(role).model().nanoseconds, saved->of(role).model().nanoseconds);
  }
  const std::vector<Sample> samples = loaded.learners->of(7).newest_first(Subject::device_run);
  ASSERT_EQ(samples.size(), 2);
  EXPECT_EQ(samples[1].milliseconds, 12.5);
  EXPECT_EQ(samples[1].work.amounts, scan(1e6, 3, 2).amounts);
}

TEST_F(CostFile, TakesOnlyItsOwnWholeFile) {
  EXPECT_EQ(load(shipped_, path_, here_).fault, "");
  const auto saved = std::make_unique<Learners>(shipped_);
  saved->set(Term::scan_rows, 42);
  ASSERT_TRUE(save(*saved, path_, here_));
  EXPECT_EQ(load(shipped_, path_, {"a GPU", "4 of 4", "a processor"}).fault,
            "it is from other hardware");

  const std::string whole = device::read_file(path_);
  std::mt19937 random(1);
  for (int trial = 0; trial < 80; ++trial) {
    std::string damaged = whole;
    const std::size_t place = trial < 65 ? trial : random() % whole.size();
    trial % 2 == 0 ? damaged.resize(place) : void(damaged[place] ^= 4);
    std::ofstream(path_) << damaged;
    const Loaded loaded = load(shipped_, path_, here_);
    EXPECT_NE(loaded.fault, "") << trial;
    EXPECT_EQ(loaded.learners->prior().nanoseconds, shipped_.nanoseconds);
  }
}

TEST_F(CostFile, FindsWeightsByTheirNames) {
  write("pg_gpu-costs-4", here_.text(), "terms join.probes no.such scan.rows\nprior 3 4 5\n");
  const Loaded loaded = load(shipped_, path_, here_);
  EXPECT_EQ(weight(loaded.learners->prior(), Term::join_probes), 3);
  EXPECT_EQ(weight(loaded.learners->prior(), Term::scan_rows), 5);
  EXPECT_EQ(weight(loaded.learners->prior(), Term::kernels), weight(shipped_, Term::kernels));
}

// In words of eight bytes: whether it is frozen, 80 priors, 80 weights, and for each of four
// subjects a count and 256 times 80 amounts, a time and a prediction.
TEST_F(CostFile, OpensThatOfTheFirstRelease) {
  std::vector<double> words(1 + 80 + 80 + 4 * (1 + 256 * 82));
  const auto set_integer = [&](std::size_t word, std::uint64_t value) {
    std::memcpy(&words[word], &value, sizeof(value));
  };
  set_integer(0, 1);
  for (int term = 0; term < 80; ++term) {
    words[1 + term] = 100 + term;
    words[81 + term] = 200 + term;
  }
  set_integer(161, 1);
  words[162 + 2] = 1e6;
  words[162 + 80] = words[162 + 81] = 7;
  write("pg_gpu-costs-3", "a GPU, 64 of 64, a processor",
        {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(double)});

  const Loaded loaded = load(shipped_, path_, here_);
  const Learner& server = loaded.learners->of(protocol::server_role);
  EXPECT_EQ(loaded.fault, "");
  EXPECT_TRUE(loaded.learners->is_frozen);
  EXPECT_EQ(weight(loaded.learners->prior(), Term::scan_rows), 102);
  EXPECT_EQ(weight(server.model(), Term::kernels), 242);
  EXPECT_EQ(weight(server.model(), Term::native_returned_values), 279);
  EXPECT_EQ(server.of_age(Subject::device_run, 0).sample.work[Term::scan_rows], 1e6);
  EXPECT_EQ(load(shipped_, path_, {"another GPU", "2 of 2", "a processor"}).fault,
            "it is from other hardware");
}

}  // namespace
}  // namespace pg_gpu::cost

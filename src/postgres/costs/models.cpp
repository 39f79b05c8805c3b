#include "postgres/costs/models.h"

#include <array>
#include <fstream>
#include <memory>
#include <new>
#include <thread>
#include <utility>

#include "postgres/admin/settings.h"
#include "postgres/common/guard.h"
#include "postgres/common/shared_memory.h"
#include "postgres/link/connection.h"

namespace pg_gpu::postgres {
namespace {

constexpr const char* file_name = "pg_gpu_costs";

struct SharedModels {
  cost::Learner learner{cost::Model::prior(cost::DeviceKind::host, 1)};
  std::array<char, 512> machine{};  // Empty until an engine has started.
  std::array<bool, cost::subject_count> has_news{};
  std::uint64_t edits = 0;  // By hand. A fit that began before one is void.
  bool is_saved = true;
};

SharedModels* shared_models = nullptr;
LWLock* models_lock = nullptr;

std::string describe_machine(const protocol::DeviceStatus& device) {
  std::ifstream processors("/proc/cpuinfo");
  std::string processor;
  while (std::getline(processors, processor) && !processor.starts_with("model name")) {
  }
  const std::string all = device.name + ", " + std::to_string(device.threads) + " of " +
                          std::to_string(std::thread::hardware_concurrency()) + ", " + processor;
  return all.substr(0, shared_models->machine.size() - 1);
}

}  // namespace

void reserve_models() {
  const auto attach = [](void* memory, LWLock* lock, bool fresh) {
    shared_models = fresh ? new (memory) SharedModels : static_cast<SharedModels*>(memory);
    models_lock = lock;
  };
  reserve_shared_area({"pg_gpu models", [] { return sizeof(SharedModels); }, attach});
}

LockedLearner::LockedLearner() { LWLockAcquire(models_lock, LW_EXCLUSIVE); }
LockedLearner::~LockedLearner() { LWLockRelease(models_lock); }
cost::Learner* LockedLearner::operator->() const { return &shared_models->learner; }

void LockedLearner::changed() const {
  ++shared_models->edits;
  shared_models->is_saved = false;
}

void LockedLearner::reset() const {
  const bool is_frozen = shared_models->learner.is_frozen;
  new (&shared_models->learner) cost::Learner(shipped_model());
  shared_models->learner.is_frozen = is_frozen;
  changed();
}

cost::Model shipped_model() {
  const std::optional<protocol::DeviceStatus> device = known_device();
  if (device && device->kind == "cuda") return cost::Model::prior(cost::DeviceKind::cuda, 0);
  return cost::Model::prior(cost::DeviceKind::host, device ? device->threads : 1);
}

cost::Model learned_model() {
  LWLockAcquire(models_lock, LW_SHARED);
  const cost::Model model = shared_models->learner.model();
  LWLockRelease(models_lock);
  return model;
}

bool models_are_frozen() { return !learn_setting() || shared_models->learner.is_frozen; }

void observe(cost::Subject subject, const cost::Sample& sample) {
  if (models_are_frozen()) return;
  LockedLearner()->observe(subject, sample);
  shared_models->has_news[static_cast<std::size_t>(subject)] = true;
}

void fit_models() {
  for (std::size_t i = 0; i < cost::subject_count; ++i) {
    if (!std::exchange(shared_models->has_news[i], false)) continue;
    const auto subject = static_cast<cost::Subject>(i);
    const std::uint64_t edits = shared_models->edits;
    const std::vector<cost::Sample> samples = LockedLearner()->newest_first(subject);
    const cost::Model prior = LockedLearner()->prior();
    cost::Model fitted;
    fit(fitted, prior, subject, samples);

    const LockedLearner learner;
    if (shared_models->edits == edits && !learner->is_frozen) learner->adopt(subject, fitted);
    shared_models->is_saved = false;
  }
}

void restore_models(const protocol::DeviceStatus& device) {
  const std::string machine = describe_machine(device);
  if (machine == shared_models->machine.data()) return;
  const auto kind = device.kind == "cuda" ? cost::DeviceKind::cuda : cost::DeviceKind::host;
  const auto restored = std::make_unique<cost::Learner>(cost::Model::prior(kind, device.threads));
  const std::optional<std::string> fault = restored->load(file_name, machine);
  {
    const LockedLearner learner;
    shared_models->learner = *restored;
    shared_models->machine = {};
    machine.copy(shared_models->machine.data(), machine.size());
    ++shared_models->edits;
  }
  if (!fault || fault->empty()) return;
  call_postgres([&] {
    ereport(LOG, errmsg("pg_gpu will learn its costs anew, and replace the file \"%s\": %s",
                        file_name, fault->c_str()));
  });
}

void save_models_if_changed() {
  if (shared_models->machine[0] == 0 || std::exchange(shared_models->is_saved, true)) return;
  const auto copy = std::make_unique<cost::Learner>(*LockedLearner().operator->());
  if (copy->save(file_name, shared_models->machine.data())) return;
  call_postgres([] {
    ereport(LOG, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", file_name));
  });
}

}  // namespace pg_gpu::postgres

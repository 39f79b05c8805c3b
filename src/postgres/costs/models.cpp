#include "postgres/costs/models.h"

#include <fstream>
#include <memory>
#include <new>
#include <thread>
#include <utility>

#include "postgres/admin/settings.h"
#include "postgres/common/guard.h"
#include "postgres/common/shared_memory.h"
#include "postgres/link/engine_state.h"

namespace pg_gpu::postgres {
namespace {

using cost::Place;

struct SharedModels {
  cost::Learner learner{cost::Model::prior(cost::DeviceKind::host, 1)};
  std::array<char, 512> machine{};  // Empty until an engine has started.
  std::array<bool, cost::subject_count> has_news{};
  std::uint64_t edits = 0;  // By hand. A fit that began before one is void.
  bool is_saved = true;
};
using AllModels = std::array<SharedModels, learning_places.size()>;

AllModels* all_models = nullptr;
LWLock* models_lock = nullptr;

SharedModels& models_of(Place place) { return (*all_models)[place == Place::host ? 1 : 0]; }

const char* file_of(Place place) {
  return place == Place::host ? "pg_gpu_host_costs" : "pg_gpu_costs";
}

cost::Model prior_of(Place place, const std::optional<protocol::DeviceStatus>& device) {
  const bool is_gpu = place != Place::host && device && device->kind == "cuda";
  return cost::Model::prior(is_gpu ? cost::DeviceKind::cuda : cost::DeviceKind::host,
                            device ? device->threads : 1);
}

std::string describe_machine(const protocol::DeviceStatus& device) {
  std::ifstream processors("/proc/cpuinfo");
  std::string processor;
  while (std::getline(processors, processor) && !processor.starts_with("model name")) {
  }
  const std::string all = device.name + ", " + std::to_string(device.threads) + " of " +
                          std::to_string(std::thread::hardware_concurrency()) + ", " + processor;
  return all.substr(0, sizeof(SharedModels::machine) - 1);
}

void fit_model(Place place, cost::Subject subject) {
  SharedModels& models = models_of(place);
  const std::uint64_t edits = models.edits;
  const std::vector<cost::Sample> samples = LockedLearner(place)->newest_first(subject);
  const cost::Model prior = LockedLearner(place)->prior();
  cost::Model fitted;
  fit(fitted, prior, subject, samples);

  const LockedLearner learner(place);
  if (models.edits == edits && !learner->is_frozen) learner->adopt(subject, fitted);
  models.is_saved = false;
}

void restore(Place place, const protocol::DeviceStatus& device) {
  SharedModels& models = models_of(place);
  const std::string machine = describe_machine(device);
  if (machine == models.machine.data()) return;
  const auto restored = std::make_unique<cost::Learner>(prior_of(place, device));
  const std::optional<std::string> fault = restored->load(file_of(place), machine);
  {
    const LockedLearner learner(place);
    models.learner = *restored;
    models.machine = {};
    machine.copy(models.machine.data(), machine.size());
    ++models.edits;
  }
  if (!fault || fault->empty()) return;
  call_postgres([&] {
    ereport(LOG, errmsg("pg_gpu will learn its costs anew, and replace the file \"%s\": %s",
                        file_of(place), fault->c_str()));
  });
}

}  // namespace

void reserve_models() {
  const auto attach = [](void* memory, LWLock* lock, bool fresh) {
    all_models = fresh ? new (memory) AllModels : static_cast<AllModels*>(memory);
    models_lock = lock;
  };
  reserve_shared_area({"pg_gpu models", [] { return sizeof(AllModels); }, attach});
}

LockedLearner::LockedLearner(Place place) : place_(place) {
  LWLockAcquire(models_lock, LW_EXCLUSIVE);
}

LockedLearner::~LockedLearner() { LWLockRelease(models_lock); }
cost::Learner* LockedLearner::operator->() const { return &models_of(place_).learner; }

void LockedLearner::changed() const {
  ++models_of(place_).edits;
  models_of(place_).is_saved = false;
}

void LockedLearner::reset() const {
  cost::Learner& learner = models_of(place_).learner;
  const bool is_frozen = learner.is_frozen;
  new (&learner) cost::Learner(prior_of(place_, known_device()));
  learner.is_frozen = is_frozen;
  changed();
}

cost::Model shipped_model() { return prior_of(Place::device, known_device()); }

cost::Model learned_model(Place place) {
  LWLockAcquire(models_lock, LW_SHARED);
  const cost::Model model = models_of(place).learner.model();
  LWLockRelease(models_lock);
  return model;
}

bool models_are_frozen() { return !learn_setting() || models_of(Place::device).learner.is_frozen; }

void observe(cost::Subject subject, const cost::Sample& sample, Place place) {
  if (models_are_frozen()) return;
  LockedLearner(place)->observe(subject, sample);
  models_of(place).has_news[static_cast<std::size_t>(subject)] = true;
  models_of(place).is_saved = false;
}

void fit_models() {
  for (const Place place : learning_places) {
    for (std::size_t i = 0; i < cost::subject_count; ++i) {
      if (std::exchange(models_of(place).has_news[i], false)) {
        fit_model(place, static_cast<cost::Subject>(i));
      }
    }
  }
}

void restore_models(const protocol::DeviceStatus& device) {
  restore(Place::device, device);
  if (device.has_host_beside) restore(Place::host, device);
}

void save_models_if_changed() {
  for (const Place place : learning_places) {
    SharedModels& models = models_of(place);
    if (models.machine[0] == 0 || std::exchange(models.is_saved, true)) continue;
    const auto copy = std::make_unique<cost::Learner>(*LockedLearner(place).operator->());
    if (copy->save(file_of(place), models.machine.data())) continue;
    call_postgres([&] {
      ereport(LOG, errcode_for_file_access(),
              errmsg("could not write file \"%s\": %m", file_of(place)));
    });
  }
}

}  // namespace pg_gpu::postgres

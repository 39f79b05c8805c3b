#include "postgres/costs/models.h"

#include <cmath>
#include <fstream>
#include <memory>
#include <new>
#include <thread>
#include <utility>

#include "cost/cost_file.h"
#include "postgres/common/guard.h"
#include "postgres/common/role.h"
#include "postgres/common/settings.h"
#include "postgres/common/shared_memory.h"
#include "postgres/costs/records.h"
#include "postgres/engine_client/engine_state.h"

namespace pg_gpu::postgres {
namespace {

using cost::Place;

struct SharedModels {
  cost::Learners learners{cost::Model::prior(cost::DeviceKind::host, 1)};
  std::size_t machine = 0;  // A hash of what they are for; 0 until an engine has started.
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

cost::Machine describe_machine(const protocol::DeviceStatus& device) {
  std::ifstream processors("/proc/cpuinfo");
  std::string processor;
  while (std::getline(processors, processor) && !processor.starts_with("model name")) {
  }
  const std::string cores =
      std::to_string(device.threads) + " of " + std::to_string(std::thread::hardware_concurrency());
  return {device.name, cores, processor};
}

// In the supervisor, once an engine has started.
std::optional<cost::Machine> machine;

// False if no model has new observations.
bool fit_next_model(Place place) {
  SharedModels& models = models_of(place);
  const std::uint64_t edits = models.edits;
  const std::optional<cost::Learners::Refit> refit = LockedLearners(place)->next_refit();
  if (!refit) return false;
  cost::Model fitted;
  fit(fitted, refit->prior, refit->subject, refit->samples);
  const LockedLearners learners(place);
  if (models.edits == edits && !learners->is_frozen) learners->adopt(*refit, fitted);
  models.is_saved = false;
  return true;
}

void restore(Place place, const protocol::DeviceStatus& device) {
  SharedModels& models = models_of(place);
  const std::size_t hash = std::hash<std::string>{}(machine.value().text());
  if (hash == models.machine) return;
  const cost::Loaded loaded = load(prior_of(place, device), file_of(place), machine.value());
  {
    const LockedLearners learners(place);
    models.learners = *loaded.learners;
    models.machine = hash;
    ++models.edits;
  }
  if (loaded.fault.empty()) return;
  call_postgres([&] {
    ereport(LOG, errmsg("pg_gpu will learn its costs anew, and replace the file \"%s\": %s",
                        file_of(place), loaded.fault.c_str()));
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

LockedLearners::LockedLearners(Place place) : place_(place) {
  LWLockAcquire(models_lock, LW_EXCLUSIVE);
}

LockedLearners::~LockedLearners() { LWLockRelease(models_lock); }

cost::Learners* LockedLearners::operator->() const { return &models_of(place_).learners; }

void LockedLearners::changed() const {
  ++models_of(place_).edits;
  models_of(place_).is_saved = false;
}

void LockedLearners::reset() const {
  cost::Learners& learners = models_of(place_).learners;
  const bool is_frozen = learners.is_frozen;
  new (&learners) cost::Learners(prior_of(place_, known_device()));
  learners.is_frozen = is_frozen;
  changed();
}

cost::DeviceRoom device_room() {
  const std::optional<protocol::DeviceStatus> device = known_device();
  if (!device) return {INFINITY, INFINITY};
  const auto limit = static_cast<double>(device->memory_allowed);
  if (device->kind == "cuda") return {limit / 2, limit / 2};
  return {INFINITY, limit};
}

cost::Model shipped_model() { return prior_of(Place::device, known_device()); }

cost::Model learned_model(Place place) {
  LWLockAcquire(models_lock, LW_SHARED);
  const cost::Model model = models_of(place).learners.of(acting_role()).model();
  LWLockRelease(models_lock);
  return model;
}

bool models_are_frozen() { return !learn_setting() || models_of(Place::device).learners.is_frozen; }

void observe(cost::Subject subject, const cost::Sample& sample, Place place) {
  if (models_are_frozen()) return;
  LockedLearners(place)->observe(acting_role(), subject, sample, now_in_seconds());
  models_of(place).is_saved = false;
}

void fit_models() {
  for (const Place place : learning_places) {
    // Others' news may never end, and get their turn in the next call.
    for (std::size_t fits = 0; fits < 2 * cost::subject_count && fit_next_model(place); ++fits) {
    }
  }
}

void restore_models(const protocol::DeviceStatus& device) {
  machine = describe_machine(device);
  restore(Place::device, device);
  if (device.has_coprocessor) restore(Place::host, device);
}

void save_models_if_changed() {
  for (const Place place : learning_places) {
    SharedModels& models = models_of(place);
    if (!machine || models.machine == 0 || std::exchange(models.is_saved, true)) continue;
    const auto copy = std::make_unique<cost::Learners>(*LockedLearners(place).operator->());
    if (save(*copy, file_of(place), *machine)) continue;
    call_postgres([&] {
      ereport(LOG, errcode_for_file_access(),
              errmsg("could not write file \"%s\": %m", file_of(place)));
    });
  }
}

}  // namespace pg_gpu::postgres

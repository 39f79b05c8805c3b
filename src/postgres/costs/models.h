#pragma once

// The server's cost models, in shared memory. Backends add observations, and the supervisor fits
// and saves them. Nothing here raises an error.

#include <array>

#include "cost/experience.h"
#include "cost/fragment_work.h"
#include "cost/learners.h"
#include "protocol/messages.h"

namespace pg_gpu::postgres {

// Only while the library is being preloaded.
void reserve_models();

// The shipped one for the engine's device; for the host's, until one is known.
cost::Model shipped_model();
// What the engine's device has for cached columns and for work.
cost::DeviceRoom device_room();

// The acting role's. The CPU co-processor has models of its own. The other two places share
// theirs.
cost::Model learned_model(cost::Place place = cost::Place::device);
bool models_are_frozen();

void observe(cost::Subject subject, const cost::Sample& sample,
             cost::Place place = cost::Place::device);
// Fits the models that have new observations.
void fit_models();

// Exclusive use of a device's models. Call `changed` to have them saved.
class LockedLearners {
 public:
  explicit LockedLearners(cost::Place place = cost::Place::device);
  LockedLearners(const LockedLearners&) = delete;
  LockedLearners& operator=(const LockedLearners&) = delete;
  ~LockedLearners();

  cost::Learners* operator->() const;
  void changed() const;
  void reset() const;

 private:
  cost::Place place_;
};

// Each has models.
inline constexpr std::array learning_places{cost::Place::device, cost::Place::host};

// For the supervisor. These throw PostgresError.

// Takes the saved models if they are of this hardware, or else starts from the shipped ones.
void restore_models(const protocol::DeviceStatus& device);
void save_models_if_changed();

}  // namespace pg_gpu::postgres

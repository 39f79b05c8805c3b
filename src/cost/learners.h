#pragma once

#include <bitset>
#include <optional>

#include "cost/learner.h"
#include "protocol/role.h"

namespace pg_gpu::cost {

// The models of one device. The server's learn from calibration and from superusers, and start from
// the prior. Each other role learns for itself, and starts from the server's. So no role's times
// move another's predictions. It holds no pointer, so that it can lie in shared memory.
class Learners {
 public:
  using Role = protocol::Role;
  // With the server. A further role waits for one that has been idle for so long.
  static constexpr std::size_t most_roles = 32;
  static constexpr double idle_seconds = 1800;

  explicit Learners(const Model& prior);

  const Model& prior() const { return prior_; }
  // The server's, if the role has none.
  const Learner& of(Role role) const;
  std::vector<Role> roles() const;
  // Gives the role a learner if need be. Null if there is no room.
  Learner* admit(Role role, double now_seconds);

  void observe(Role role, Subject subject, const Sample& sample, double now_seconds);
  // By hand, for all roles. It is then also where later fits start from.
  void set(Term term, double nanoseconds);

  // Fitting takes milliseconds, so it works on copies, between these two calls.
  struct Refit {
    Role role;
    Subject subject;
    Model prior;
    std::vector<Sample> samples;
  };
  // Of a model that has new observations, if there is one. Each gets its turn.
  std::optional<Refit> next_refit();
  void adopt(const Refit& refit, const Model& fitted);

  bool is_frozen = false;

 private:
  struct Slot {
    Role role = protocol::no_role;
    double observed_seconds = -idle_seconds;
    std::bitset<subject_count> has_news;
    Learner learner{{}};
  };

  Slot* find(Role role);

  Model prior_;
  std::array<Slot, most_roles> slots_;  // The first is the server's.
  std::size_t turn_ = 0;
};

}  // namespace pg_gpu::cost

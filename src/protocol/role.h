#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace pg_gpu::protocol {

// For whom something is learned or cached, so that no role spoils it for another. It is the role's
// OID, or one of these two.
using Role = std::uint32_t;
inline constexpr Role server_role = 0;       // All superusers, and calibration.
inline constexpr Role no_role = UINT32_MAX;  // Upkeep, which is for nobody in particular.

// The last two roles that have used something, which is enough to tell whether any but one has. All
// zeros is none.
class RecentUsers {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::minutes in_use_for{30};

  void add(Role role, Clock::time_point now) {
    if (role == no_role) return;
    if (uses_[0].role != role) uses_[1] = uses_[0];
    uses_[0] = {role, now + in_use_for};
  }
  Role last() const { return uses_[0].until == Clock::time_point() ? no_role : uses_[0].role; }
  bool include_other_than(Role role, Clock::time_point now) const {
    const auto counts = [&](const Use& use) { return use.role != role && now < use.until; };
    return counts(uses_[0]) || counts(uses_[1]);
  }
  // Only a superuser takes the room of what others are using.
  bool yield_to(Role role, Clock::time_point now) const {
    return role == server_role || !include_other_than(role, now);
  }

 private:
  struct Use {
    Role role;
    Clock::time_point until;
  };
  std::array<Use, 2> uses_{};
};

}  // namespace pg_gpu::protocol

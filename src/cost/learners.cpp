#include "cost/learners.h"

#include <algorithm>
#include <span>

namespace pg_gpu::cost {

static_assert(std::is_trivially_copyable_v<Learners>);

Learners::Learners(const Model& prior) : prior_(prior) {
  slots_.front().role = protocol::server_role;
  slots_.front().learner = Learner(prior);
}

Learners::Slot* Learners::find(Role role) {
  const auto found = std::ranges::find(slots_, role, &Slot::role);
  return found != slots_.end() ? &*found : nullptr;
}

const Learner& Learners::of(Role role) const {
  const auto found = std::ranges::find(slots_, role, &Slot::role);
  return (found != slots_.end() ? *found : slots_.front()).learner;
}

std::vector<Learners::Role> Learners::roles() const {
  std::vector<Role> all;
  for (const Slot& slot : slots_) {
    if (slot.role != protocol::no_role) all.push_back(slot.role);
  }
  return all;
}

Learner* Learners::admit(Role role, double now_seconds) {
  Slot* slot = find(role);
  if (slot == nullptr) {
    const std::span others = std::span(slots_).subspan(1);
    slot = &*std::ranges::min_element(others, {}, &Slot::observed_seconds);
    if (now_seconds < slot->observed_seconds + idle_seconds) return nullptr;
    *slot = {role, 0, {}, Learner(slots_.front().learner.model())};
  }
  slot->observed_seconds = now_seconds;
  return &slot->learner;
}

void Learners::observe(Role role, Subject subject, const Sample& sample, double now_seconds) {
  if (Learner* learner = admit(role, now_seconds)) {
    learner->observe(subject, sample);
    find(role)->has_news.set(static_cast<std::size_t>(subject));
  }
}

void Learners::set(Term term, double nanoseconds) {
  prior_.nanoseconds[static_cast<std::size_t>(term)] = nanoseconds;
  for (Slot& slot : slots_) slot.learner.set(term, nanoseconds);
}

std::optional<Learners::Refit> Learners::next_refit() {
  for (std::size_t tries = 0; tries < most_roles * subject_count; ++tries, ++turn_) {
    Slot& slot = slots_[turn_ / subject_count % most_roles];
    if (!slot.has_news[turn_ % subject_count]) continue;
    slot.has_news.reset(turn_ % subject_count);
    const Subject subject = subjects[turn_++ % subject_count];
    const bool is_servers = slot.role == protocol::server_role;
    return Refit{slot.role, subject, is_servers ? prior_ : slots_.front().learner.model(),
                 slot.learner.newest_first(subject)};
  }
  return std::nullopt;
}

// What a role has not seen for itself follows the server's.
void Learners::adopt(const Refit& refit, const Model& fitted) {
  for (Slot& slot : slots_) {
    const bool follows =
        refit.role == protocol::server_role && slot.learner.samples(refit.subject) == 0;
    if (slot.role == refit.role || follows) slot.learner.adopt(refit.subject, fitted);
  }
}

}  // namespace pg_gpu::cost

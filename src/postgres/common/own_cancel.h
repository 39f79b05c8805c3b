#pragma once

#include <chrono>
#include <optional>

namespace pg_gpu::postgres {

// Cancels the work of one of our subtransactions, even within one call of a function, and without
// ending the statement. That happens at a deadline; and on a standby when replay is in conflict
// with the statement, which PostgreSQL would answer in a subtransaction by ending the session. The
// conflict is held back until this object goes. There is one at a time.
class OwnCancel {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;

  // Before the subtransaction begins.
  explicit OwnCancel(Deadline deadline);
  OwnCancel(const OwnCancel&) = delete;
  OwnCancel& operator=(const OwnCancel&) = delete;
  ~OwnCancel();

  static bool exists();

  // Before the subtransaction ends. Leaves no cancel of ours pending.
  void disarm();
  // After that: whether a cancel that the work has raised was ours alone.
  bool is_cause() const { return is_cause_; }
  // Likewise, whether ours has come out as an error.
  bool was_raised() const { return was_raised_; }

 private:
  bool has_deadline_;
  bool holds_conflicts_;
  bool is_armed_ = true;
  bool is_cause_ = false;
  bool was_raised_ = false;
};

}  // namespace pg_gpu::postgres

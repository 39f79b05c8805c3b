#pragma once

#include <optional>
#include <vector>

#include "engine/out_of_core/workspace.h"

namespace pg_gpu::engine::out_of_core {

// Lets a window partition span several pieces. That works for calls that look only some rows away,
// since the pieces can overlap, and for those that count or total from the partition's start, which
// continue from their value in the previous piece's last row.
class LongPartition {
 public:
  // Nothing if a call needs more of the partition. `rows` is any flow of the window's input.
  static std::optional<LongPartition> of(Workspace& workspace, const plan::Window& window,
                                         const Flow& rows);

  // How many rows before and after its own a row looks at.
  std::uint32_t reach() const { return reach_; }
  // Whether the partition may be cut only between rows that are not peers.
  bool needs_whole_peers() const { return needs_whole_peers_; }

  // The window over rows that start where the last were left behind, or else with a partition.
  Flow window_over(Table rows);
  // `results` are of that flow, for those rows and at least one more.
  void leave_behind(const Table& results, std::uint32_t rows);
  void end() { rows_behind_ = 0; }

 private:
  LongPartition(Workspace& workspace, const plan::Window& window);

  bool can_go_on(const plan::WindowCall& call, const Flow& rows);
  bool reaches(const std::optional<plan::Expression>& distance, const Flow& rows);
  bool is_running(const plan::WindowCall& call) const;
  plan::Expression earlier(std::size_t call) const;
  plan::Expression taken_up(std::size_t call, const plan::Expression& own) const;
  std::uint32_t behind() const { return first_parameter_ + window_.calls.size(); }
  std::uint32_t one() const { return behind() + 1; }

  Workspace& workspace_;
  const plan::Window& window_;
  std::uint32_t first_parameter_;  // What each call takes up from; then `behind` and `one`.
  std::uint32_t reach_ = 0;
  bool needs_whole_peers_ = false;
  std::int64_t rows_behind_ = 0;
};

}  // namespace pg_gpu::engine::out_of_core

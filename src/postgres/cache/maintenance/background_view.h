#pragma once

#include <optional>

#include "postgres/cache/scan/heap_view.h"

namespace pg_gpu::postgres {

// In milliseconds of the process's own time on a core.
struct Pace {
  double total_ms;   // The load is cancelled beyond this,
  double page_ms;    // or once its pages have taken more than this on average,
  double enough_ms;  // and it begins no further segment beyond this.
};

// Keeps a background load from holding back VACUUM, CREATE INDEX CONCURRENTLY or a standby's
// replay. It ends its transaction between two pages, several times a second, and has no snapshot
// while it waits. The caller is in a transaction, and holds a session's lock on the table.
class BackgroundView final : public HeapView {
 public:
  BackgroundView(Oid table, Pace pace);

  const Sight& sight() override;
  bool keeps_snapshot() const override { return false; }
  void expect_pages(std::uint64_t pages) override;
  void turn_page() override;
  void pause() override;
  bool has_done_enough() const override { return spent_ms() > pace_.enough_ms; }

  double spent_ms() const;
  // What all pages would take, by those that were read.
  double projected_ms() const;

 private:
  Oid table_;
  Pace pace_;
  std::optional<Sight> sight_;
  double started_ms_;
  double pages_ = 0;
  double pages_read_ = 0;
};

}  // namespace pg_gpu::postgres

#pragma once

#include <cstdint>
#include <utility>

#include "postgres/cache/directory/horizon.h"
#include "postgres/cache/scan/load_pace.h"

extern "C" {
#include "utils/relcache.h"
}

namespace pg_gpu::postgres {

// A table as a load sees it. A query's load has the query's snapshot throughout. A background load
// has a BackgroundView, which moves on to later snapshots, so nobody may keep what `sight` returns
// beyond the next call of `turn_page` or `pause`. All of this throws PostgresError.
class HeapView {
 public:
  struct Sight {
    Relation table;
    Snapshot snapshot;
    SnapshotBounds bounds;
  };

  virtual ~HeapView() = default;

  virtual const Sight& sight() = 0;
  virtual bool keeps_snapshot() const { return true; }

  // The load tells what it is about to do: read so many pages in all, read the next of them, or
  // wait for the engine.
  virtual void expect_pages(std::uint64_t /*pages*/) {}
  virtual void turn_page() {}
  virtual void pause() {}
  // Whether it should leave the remaining segments for another time.
  virtual bool has_done_enough() const { return false; }
};

class FixedView final : public HeapView {
 public:
  // A load throws DeviceFailure as a LoadPace does.
  explicit FixedView(Sight sight, LoadAllowance allowance = {})
      : sight_(std::move(sight)), allowance_(allowance) {}
  FixedView(Relation table, Snapshot snapshot, LoadAllowance allowance = {})
      : FixedView({table, snapshot, SnapshotBounds(snapshot)}, allowance) {}

  const Sight& sight() override { return sight_; }
  void expect_pages(std::uint64_t pages) override {
    pace_ = LoadPace(allowance_, pages);
    pages_read_ = 0;
  }
  void turn_page() override { pace_.check(pages_read_++); }

 private:
  Sight sight_;
  LoadAllowance allowance_;
  LoadPace pace_{{}, 0};
  std::uint64_t pages_read_ = 0;
};

}  // namespace pg_gpu::postgres

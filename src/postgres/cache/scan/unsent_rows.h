#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "postgres/cache/scan/load_pace.h"
#include "postgres/cache/scan/run_input.h"
#include "postgres/engine_client/connection.h"

extern "C" {
#include "storage/block.h"
#include "utils/snapshot.h"
}

namespace pg_gpu::postgres {

// The rows that a run needs from the heap. They are sent at once while the device may have room for
// them all. The others wait until the run asks for them, which spares the engine spilling them.
class UnsentRows {
 public:
  UnsentRows(Connection& connection, std::uint64_t room, LoadAllowance allowance);
  UnsentRows(const UnsentRows&) = delete;
  UnsentRows& operator=(const UnsentRows&) = delete;
  ~UnsentRows();

  // Before the run. Returns how many pages it has read.
  std::uint64_t add(std::uint32_t number, const RunInput& input, Snapshot snapshot,
                    std::vector<BlockNumber> blocks);
  // Those of which something is left.
  std::vector<std::uint32_t> inputs() const;

  void answer(const protocol::WantRows& request);
  // How many pages of an input the answers have taken, once no workers read it.
  std::uint64_t pages_answered(std::uint32_t input) const;

  // Reading may start workers, and so enter parallel mode. This leaves it for good, and loses no
  // rows.
  void dismiss_workers();
  // Likewise, when no more rows are wanted. Only a PostgresError may skip it.
  void close();

 private:
  class Source;

  Connection& connection_;
  std::uint64_t room_;
  LoadAllowance allowance_;
  std::map<std::uint32_t, std::unique_ptr<Source>> sources_;
};

}  // namespace pg_gpu::postgres

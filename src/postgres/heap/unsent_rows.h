#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "postgres/heap/row_stream.h"

namespace pg_gpu::postgres {

// The rows that a run needs from the heap. They are sent at once while the device has room for them
// all. The others wait until the run asks for them, which spares the engine setting them aside.
class UnsentRows {
 public:
  UnsentRows(Connection& connection, std::uint64_t room) : connection_(connection), room_(room) {}

  // Before the run. Returns how many pages it has read.
  std::uint64_t add(std::uint32_t input, std::unique_ptr<RowStream> stream);
  // Those of which something is left.
  std::vector<std::uint32_t> inputs() const;

  // Likewise returns the pages read.
  std::uint64_t answer(const protocol::WantRows& question);

 private:
  Connection& connection_;
  std::uint64_t room_;
  std::map<std::uint32_t, std::unique_ptr<RowStream>> waiting_;
};

}  // namespace pg_gpu::postgres

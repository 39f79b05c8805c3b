#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "protocol/messages.h"

namespace pg_gpu::engine {

// A run's callbacks to its backend, for what only PostgreSQL can do.
struct Backend {
  // With none, texts sort by their bytes under every collation.
  std::function<std::vector<std::uint32_t>(protocol::RankTexts)> rank;
  std::function<column::Batch(protocol::Compute)> compute;
  // With none, the run must fit the memory at once.
  std::function<void(protocol::ResultBlocks)> deliver = nullptr;
  std::function<void(protocol::Phase)> report = [](protocol::Phase /*phase*/) {};
  std::function<column::Batch(protocol::WantRows)> more_rows = nullptr;
  // With none, no collation has weights.
  std::function<std::string(protocol::WeighCharacters)> weigh = nullptr;
  // Given whenever `deliver` is.
  std::function<std::string()> result_file = nullptr;
};

}  // namespace pg_gpu::engine

#pragma once

#include <filesystem>
#include <memory>

#include "engine/server/run.h"
#include "support/query.h"
#include "support/tables.h"

namespace pg_gpu::support {

// A folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// For the device that PG_GPU_TEST_DEVICE names, with one kernel cache for the whole process.
protocol::EngineSettings test_settings();

// An engine in this process, used as a backend would use it.
class LocalEngine {
 public:
  explicit LocalEngine(const protocol::EngineSettings& settings = test_settings());

  engine::Engine& engine() { return engine_; }
  // How many kernels it has had to compile.
  int compilations() const { return *compilations_; }

  // Caches a table in segments of `segment_rows`, as pages of `page_rows`.
  static constexpr std::uint16_t page_rows = 100;
  protocol::Input cache(const MadeTable& table, std::int64_t segment_rows = 10'000);

  // Every collation but the bytewise one sorts texts by their length, then by their bytes.
  protocol::Result execute(const Query& query, std::vector<protocol::Input> inputs);
  // Both interpreted and compiled, unless the query says which. Throws if their rows differ.
  Lines run(const Query& query, const std::vector<MadeTable>& tables);

 private:
  std::shared_ptr<std::atomic<int>> compilations_ = std::make_shared<std::atomic<int>>();
  engine::Engine engine_;
  std::uint32_t last_file_ = 0;
};

// One for all tests that need no settings of their own.
LocalEngine& shared_engine();

}  // namespace pg_gpu::support

#include "support/local_engine.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#ifdef PG_GPU_HAS_NVRTC
#include "compiler.h"
#endif

namespace pg_gpu::support {
namespace {

// Counts compilations; and on the host, shows that each kernel would compile for a GPU too.
class WatchedDevice final : public device::Device {
 public:
  WatchedDevice(const protocol::EngineSettings& settings,
                std::shared_ptr<std::atomic<int>> compilations)
      : real_(device::open_device(settings).device), compilations_(std::move(compilations)) {}

  std::string name() const override { return real_->name(); }
  std::string kind() const override { return real_->kind(); }
  std::uint32_t host_threads() const override { return real_->host_threads(); }
  device::Budgets& budgets() override { return real_->budgets(); }
  std::unique_ptr<device::Queue> make_queue() override { return real_->make_queue(); }
  std::string why_no_compiler() const override { return real_->why_no_compiler(); }
  std::string compiler_identity() const override { return real_->compiler_identity(); }
  std::unique_ptr<device::Kernel> load(const std::filesystem::path& binary) override {
    return real_->load(binary);
  }

  std::string compile(const std::string& source, const device::Watch& watch) override {
    ++*compilations_;
    std::string binary = real_->compile(source, watch);
#ifdef PG_GPU_HAS_NVRTC
    if (kind() == "host") cuda::Compiler(90).compile(source, "/dev/null");
#endif
    return binary;
  }

 private:
  std::unique_ptr<device::Device> real_;
  std::shared_ptr<std::atomic<int>> compilations_;
};

std::vector<std::uint32_t> rank_by_length(const protocol::RankTexts& question) {
  const std::vector<std::string>& texts = question.texts;
  std::vector<std::uint32_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::uint32_t left, std::uint32_t right) {
    return texts[left].size() != texts[right].size() ? texts[left].size() < texts[right].size()
                                                     : texts[left] < texts[right];
  });
  std::vector<std::uint32_t> ranks(texts.size());
  for (std::uint32_t rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;
  return ranks;
}

}  // namespace

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "pg_gpu_test.XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("could not make " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() { std::filesystem::remove_all(path_); }

protocol::EngineSettings test_settings() {
  static const ScratchFolder kernels;
  const char* device = std::getenv("PG_GPU_TEST_DEVICE");
  protocol::EngineSettings settings;
  settings.device = device == nullptr ? "host" : device;
  settings.kernel_cache = kernels.path();
  settings.host_optimize = false;
  settings.host_mimic_gpu = true;
  return settings;
}

LocalEngine::LocalEngine(const protocol::EngineSettings& settings)
    : engine_(settings, {std::make_unique<WatchedDevice>(settings, compilations_)}) {}

protocol::Input LocalEngine::cache(const MadeTable& table, std::int64_t segment_rows) {
  protocol::Input input{table.types(), protocol::TableKey{0, 0, ++last_file_}, {}, {}};
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    input.columns.push_back({static_cast<std::int16_t>(i + 1), 0, -1});
  }
  engine::Run load(engine_, {{input}});
  const auto rows_from = [&](std::int64_t first) {
    return std::min(segment_rows, table.rows - first);
  };
  std::vector<column::Batch> batches((table.rows + segment_rows - 1) / segment_rows);
  tbb::parallel_for(std::int64_t{0}, table.rows, segment_rows, [&](std::int64_t first) {
    batches[first / segment_rows] = table.batch(first, rows_from(first));
  });
  for (std::int64_t first = 0; first < table.rows; first += segment_rows) {
    const std::int64_t rows = rows_from(first);
    std::vector<std::uint16_t> pages(rows / page_rows, page_rows);
    pages.push_back(rows % page_rows);
    input.segments.push_back({static_cast<std::uint32_t>(input.segments.size()), 1, {}});
    load.input(0).store_segment(
        {0, input.segments.back(), pages, input.columns, std::move(batches[first / segment_rows])});
  }
  return input;
}

protocol::Result LocalEngine::execute(const Query& query, std::vector<protocol::Input> inputs) {
  engine::Run opened(engine_, {std::move(inputs)});
  if (!opened.opened().missing.empty()) throw std::runtime_error("a segment is no longer cached");
  return opened.execute(query.request, {rank_by_length, nullptr});
}

Lines LocalEngine::run(const Query& query, const std::vector<MadeTable>& tables) {
  std::vector<protocol::Input> inputs;
  inputs.reserve(tables.size());
  for (const MadeTable& table : tables) inputs.push_back(cache(table));
  if (query.request.compile != protocol::Compile::when_hot)
    return lines_of(execute(query, inputs).rows);
  Query forced = query;
  forced.request.compile = protocol::Compile::off;
  Lines interpreted = lines_of(execute(forced, inputs).rows);
  forced.request.compile = protocol::Compile::always;
  const Lines compiled = lines_of(execute(forced, inputs).rows);
  if (sorted(compiled) != sorted(interpreted)) throw std::logic_error("the two tiers differ");
  return interpreted;
}

LocalEngine& shared_engine() {
  // Never destroyed, since CUDA may have shut down by then.
  static auto* engine = new LocalEngine();
  return *engine;
}

}  // namespace pg_gpu::support

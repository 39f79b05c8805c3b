#include "postgres/common/settings.h"

#include <algorithm>
#include <array>
#include <climits>
#include <string_view>

#include "machine/resources.h"
#include "postgres/common/postgres.h"

extern "C" {
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/plancache.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr int default_upkeep_percent = 100;
constexpr int default_segments = 8192;
constexpr int most_segments = 1 << 20;
constexpr int max_host_threads = 1024;
constexpr std::size_t max_device_number_digits = 3;

int offload = static_cast<int>(Offload::by_cost);
int elimination = static_cast<int>(Offload::by_cost);
int use_host = static_cast<int>(Offload::by_cost);
int compile_mode = static_cast<int>(protocol::Compile::when_hot);
bool learn = true;
bool trace = false;
double verified_share = 0;
int piece_size_kb = 0;
int upkeep_percent = default_upkeep_percent;
int cached_segments = default_segments;
char* device = nullptr;
int host_threads = 0;
int memory_limit_mb = 0;
int host_memory_limit_mb = 0;
char* kernel_cache = nullptr;
char* host_compiler = nullptr;
bool host_optimize = true;
bool host_mimic_gpu = false;

constexpr std::array<config_enum_entry, 4> offload_values{{
    {"off", static_cast<int>(Offload::off), false},
    {"auto", static_cast<int>(Offload::by_cost), false},
    {"always", static_cast<int>(Offload::always), false},
    {nullptr, 0, false},
}};

constexpr std::array<config_enum_entry, 4> compile_values{{
    {"off", static_cast<int>(protocol::Compile::off), false},
    {"auto", static_cast<int>(protocol::Compile::when_hot), false},
    {"always", static_cast<int>(protocol::Compile::always), false},
    {nullptr, 0, false},
}};

bool names_a_device(std::string_view name) {
  if (name == "auto" || name == "host" || name == "cuda") return true;
  constexpr std::string_view prefix = "cuda:";
  if (!name.starts_with(prefix)) return false;
  const std::string_view number = name.substr(prefix.size());
  return !number.empty() && number.size() <= max_device_number_digits &&
         std::all_of(number.begin(), number.end(), [](char c) { return c >= '0' && c <= '9'; });
}

bool check_device(char** value, void** /*extra*/, GucSource /*source*/) {
  if (names_a_device(*value)) return true;
  GUC_check_errhint("Available values: auto, cuda, cuda:N for GPU number N, host.");
  return false;
}

bool check_path(char** value, void** /*extra*/, GucSource /*source*/) {
  const std::string_view path = *value;
  if (!path.empty() && path.size() < MAXPGPATH) return true;
  GUC_check_errdetail("The path must have between 1 and %d bytes.", MAXPGPATH - 1);
  return false;
}

// Prepared statements were planned for the old value.
void assign_offload(int value, void* /*extra*/) {
  if (value != offload) ResetPlanCache();
}

void assign_elimination(int value, void* /*extra*/) {
  if (value != elimination) ResetPlanCache();
}

void define_memory_limit(const char* name, const char* description, int* megabytes) {
  DefineCustomIntVariable(name, description, "0 takes a share of what there is.", megabytes, 0, 0,
                          INT_MAX, PGC_POSTMASTER, GUC_UNIT_MB, nullptr, nullptr, nullptr);
}

void define_path(const char* name, const char* description, char** path, const char* initial) {
  DefineCustomStringVariable(name, description, nullptr, path, initial, PGC_POSTMASTER,
                             GUC_SUPERUSER_ONLY, check_path, nullptr, nullptr);
}

std::uint64_t in_bytes(int megabytes) { return static_cast<std::uint64_t>(megabytes) << 20; }

void define_session_settings() {
  DefineCustomEnumVariable("pg_gpu.offload", "Sets when queries run on the device.",
                           "auto chooses by cost; always offloads whatever the device can run.",
                           &offload, static_cast<int>(Offload::by_cost), offload_values.data(),
                           PGC_USERSET, GUC_EXPLAIN, nullptr, assign_offload, nullptr);
  DefineCustomEnumVariable("pg_gpu.eliminate_joins",
                           "Sets when an aggregate over joins is computed without building them.",
                           "auto chooses by cost; always does so wherever the answer is the same.",
                           &elimination, static_cast<int>(Offload::by_cost), offload_values.data(),
                           PGC_USERSET, GUC_EXPLAIN, nullptr, assign_elimination, nullptr);
  DefineCustomEnumVariable("pg_gpu.use_host",
                           "Sets when offloaded work runs on the host's cores rather than the GPU.",
                           "auto chooses by cost; always does so wherever it fits the memory.",
                           &use_host, static_cast<int>(Offload::by_cost), offload_values.data(),
                           PGC_USERSET, GUC_EXPLAIN, nullptr, nullptr, nullptr);
  DefineCustomEnumVariable(
      "pg_gpu.compile", "Sets when pipelines are compiled, and not interpreted.",
      "auto compiles those that are used much, in the background; always "
      "waits for the compiler.",
      &compile_mode, static_cast<int>(protocol::Compile::when_hot), compile_values.data(),
      PGC_USERSET, GUC_EXPLAIN, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("pg_gpu.learn", "Lets the times of queries teach the cost models.",
                           nullptr, &learn, true, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  DefineCustomRealVariable("pg_gpu.verify_sample_rate",
                           "Sets the share of fragments that are also run natively, and compared.",
                           "The native answer is returned, and any difference is logged.",
                           &verified_share, 0, 0, 1, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  // Its counts are of rows that row security may hide.
  DefineCustomBoolVariable("pg_gpu.trace", "Reports where the time of each device run went.",
                           nullptr, &trace, false, PGC_SUSET, GUC_NOT_IN_SAMPLE, nullptr, nullptr,
                           nullptr);
  DefineCustomIntVariable(
      "pg_gpu.piece_size", "Makes every device run work in pieces of this size.",
      "For tests. With 0, only runs that do not fit the memory do.", &piece_size_kb, 0, 0, INT_MAX,
      PGC_SUSET, GUC_UNIT_KB | GUC_NOT_IN_SAMPLE, nullptr, nullptr, nullptr);
}

void define_server_settings() {
  DefineCustomIntVariable(
      "pg_gpu.upkeep_share",
      "Sets the percentage of one core that keeping the cache current may take.",
      "With 0, nothing is loaded unless a query or a user asks for it.", &upkeep_percent,
      default_upkeep_percent, 0, 100, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable(
      "pg_gpu.max_cached_segments", "Sets the most segments of tables that can be cached.",
      "A segment is up to 4096 pages of one table, and takes 1.7 kB of shared memory.",
      &cached_segments, default_segments, 1, most_segments, PGC_POSTMASTER, 0, nullptr, nullptr,
      nullptr);
  DefineCustomStringVariable("pg_gpu.device", "Sets the device that runs offloaded queries.",
                             "auto is a CUDA GPU if there is one, or else the host's cores.",
                             &device, "auto", PGC_POSTMASTER, 0, check_device, nullptr, nullptr);
  DefineCustomIntVariable("pg_gpu.host_threads", "Sets the most threads of the host device.",
                          "0 is one for each core that the server may use.", &host_threads, 0, 0,
                          max_host_threads, PGC_POSTMASTER, 0, nullptr, nullptr, nullptr);
  define_memory_limit("pg_gpu.memory_limit",
                      "Sets the most memory that the engine allocates on its device.",
                      &memory_limit_mb);
  define_memory_limit("pg_gpu.host_memory_limit",
                      "Sets the most host memory for cached columns, spilled rows and results.",
                      &host_memory_limit_mb);
  define_path("pg_gpu.kernel_cache", "Sets the folder that keeps compiled kernels.", &kernel_cache,
              "pg_gpu_kernels");
  define_path("pg_gpu.host_compiler", "Sets the C++ compiler for the host device's kernels.",
              &host_compiler, "c++");
  DefineCustomBoolVariable("pg_gpu.host_optimize", "Optimizes the host device's kernels.",
                           "For tests: without it, kernels compile sooner and run slower.",
                           &host_optimize, true, PGC_POSTMASTER, GUC_NOT_IN_SAMPLE, nullptr,
                           nullptr, nullptr);
  DefineCustomBoolVariable("pg_gpu.host_mimic_gpu", "Makes the host device as careless as a GPU.",
                           "For tests: rows lose their order, downloads come late, and memory "
                           "holds rubbish.",
                           &host_mimic_gpu, false, PGC_POSTMASTER, GUC_NOT_IN_SAMPLE, nullptr,
                           nullptr, nullptr);
}

}  // namespace

void define_settings() {
  define_session_settings();
  define_server_settings();
  MarkGUCPrefixReserved("pg_gpu");
  machine::resources();  // Read once, for all backends.
}

Offload offload_setting() { return static_cast<Offload>(offload); }

Offload elimination_setting() { return static_cast<Offload>(elimination); }

Offload host_setting() { return static_cast<Offload>(use_host); }

protocol::Compile compile_setting() { return static_cast<protocol::Compile>(compile_mode); }

bool learn_setting() { return learn; }

bool trace_setting() { return trace; }

double verify_sample_rate() { return verified_share; }

std::uint64_t forced_piece_bytes() { return static_cast<std::uint64_t>(piece_size_kb) << 10; }

int max_cached_segments() { return cached_segments; }

double upkeep_share() { return upkeep_percent / 100.0; }

protocol::EngineSettings engine_settings() {
  return {
      .device = device,
      .host_threads = static_cast<std::uint32_t>(host_threads),
      .memory_limit = in_bytes(memory_limit_mb),
      .host_memory_limit = in_bytes(host_memory_limit_mb),
      .kernel_cache = is_absolute_path(kernel_cache) ? std::string(kernel_cache)
                                                     : std::string(DataDir) + '/' + kernel_cache,
      .host_compiler = host_compiler,
      .host_optimize = host_optimize,
      .host_mimic_gpu = host_mimic_gpu,
      .shared_buffers = static_cast<std::uint64_t>(NBuffers) * BLCKSZ,
  };
}

}  // namespace pg_gpu::postgres

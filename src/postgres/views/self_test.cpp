// gpu.self_test

#include <sys/stat.h>
#include <unistd.h>

#include <random>
#include <string>

#include "column/builder.h"
#include "machine/noexec.h"
#include "postgres/common/guard.h"
#include "postgres/common/result_rows.h"
#include "postgres/common/settings.h"
#include "postgres/engine_client/connection.h"

extern "C" {
#include "access/xlog.h"

PG_FUNCTION_INFO_V1(pg_gpu_self_test);
}

namespace pg_gpu::postgres {
namespace {

constexpr int engine_patience_ms = 10'000;
constexpr std::uint64_t least_megabytes = 64;
constexpr int least_kept_wal_mb = 64;

// Sums an expression of a shape that is most likely new, so that the compiler has to work too.
bool sums_right(protocol::Compile compile) {
  constexpr plan::Type integer{plan::Kind::int64};
  constexpr std::int64_t rows = 10'000;
  const plan::Expression number = plan::column(0, integer);
  plan::Expression value = number;
  std::int64_t factor = 1;
  for (std::uint32_t bits = std::random_device()(), i = 0; i < 16; ++i, bits >>= 1) {
    const bool adds = (bits & 1) != 0;
    value =
        plan::call(adds ? plan::Function::add : plan::Function::subtract, integer, {value, number});
    factor += adds ? 1 : -1;
  }
  column::ColumnBuilder numbers(integer);
  for (std::int64_t row = 1; row <= rows; ++row) numbers.append_integer(row);
  const plan::Aggregate sum{0, {}, {{plan::AggregateFunction::sum, integer, value, {}}}};

  Connection connection(engine_patience_ms);
  connection.request<protocol::InputsOpened>(
      protocol::OpenInputs{{{{integer}, std::nullopt, {}, {}}}});
  connection.send(protocol::AddRows{0, {rows, {numbers.finish()}}});
  const auto result = connection.request<protocol::Result>(
      protocol::Run{{{{plan::Scan{0}, rows}, {sum, 1}}, {}}, {}, false, compile});
  return result.rows.rows == 1 &&
         result.rows.columns.at(0).integer(0) == factor * rows * (rows + 1) / 2;
}

class SelfTest {
 public:
  explicit SelfTest(ResultRows rows) : rows_(rows) {}

  void run() {
    try {
      const protocol::DeviceStatus device = Connection(engine_patience_ms).device();
      check_device(device);
      check_memory(device);
      check_compiler(device);
      check_sum("query", protocol::Compile::off,
                "See the server's log, and what else is using the device.");
    } catch (const DeviceFailure& error) {
      report("device", false, error.failure.reason,
             "Install NVIDIA's driver, or set pg_gpu.device to auto; then restart the server.");
    }
    check_kernel_cache();
    report("WAL", wal_keep_size_mb >= least_kept_wal_mb,
           "wal_keep_size is " + std::to_string(wal_keep_size_mb) + " MB",
           "Set it to 64MB or more, or a checkpoint may empty the cache.");
  }

 private:
  void report(const char* part, bool is_well, const std::string& detail, const char* remedy) {
    call_postgres([&] { rows_.add(part, is_well, detail.c_str(), is_well ? nullptr : remedy); });
  }

  void check_device(const protocol::DeviceStatus& device) {
    const bool ignores_gpu = !device.why_no_gpu.empty() && access("/dev/nvidiactl", F_OK) == 0;
    report("device", !ignores_gpu,
           device.why_no_gpu.empty() ? device.name : device.name + ": " + device.why_no_gpu,
           "There is a GPU, which could not be used. Check that the driver is as new as the CUDA "
           "toolkit, and that the server's user may open /dev/nvidia*; then restart the server.");
  }

  void check_memory(const protocol::DeviceStatus& device) {
    const std::uint64_t on_device = device.memory_allowed >> 20;
    const std::uint64_t on_host = device.host_memory_allowed >> 20;
    const std::string detail = std::to_string(on_device) + " MB on the device, " +
                               std::to_string(on_host) + " MB on the host";
    if (device.memory_allowed < settings_.memory_limit ||
        device.host_memory_allowed < settings_.host_memory_limit) {
      return report("memory", false, detail + ", which is less than the settings ask for",
                    "Lower pg_gpu.memory_limit and pg_gpu.host_memory_limit to fit the device and "
                    "the server's cgroup, or give the cgroup more memory.");
    }
    report("memory", std::min(on_device, on_host) >= least_megabytes, detail,
           "Raise pg_gpu.memory_limit and pg_gpu.host_memory_limit to 64MB or more.");
  }

  void check_compiler(const protocol::DeviceStatus& device) {
    const char* remedy =
        device.kind == "host"
            ? "Queries are interpreted, which is slower. Check pg_gpu.host_compiler and "
              "pg_gpu.kernel_cache, and restart the server."
            : "Queries are interpreted, which is slower. Check that pg_gpu_nvrtc finds NVRTC, "
              "check "
              "pg_gpu.kernel_cache, and restart the server.";
    if (device.why_no_compiler.empty())
      return check_sum("compiler", protocol::Compile::always, remedy);
    report("compiler", false, device.why_no_compiler, remedy);
  }

  void check_sum(const char* part, protocol::Compile compile, const char* remedy) {
    try {
      const char* success =
          compile == protocol::Compile::off ? "its sum was right" : "a new kernel was compiled";
      const bool is_right = sums_right(compile);
      report(part, is_right, is_right ? success : "its sum was wrong",
             "Set pg_gpu.offload to off, test the hardware, and report this.");
    } catch (const DeviceFailure& error) {
      report(part, false, error.failure.reason, remedy);
    }
  }

  void check_kernel_cache() {
    const char* folder = settings_.kernel_cache.c_str();
    if (machine::is_noexec(folder)) {
      return report("kernel cache", false,
                    "its file system is mounted noexec, so the host's cores can only interpret",
                    "Set pg_gpu.kernel_cache to a folder on another file system, and restart the "
                    "server.");
    }
    struct stat status{};
    const bool is_own = stat(folder, &status) == 0 && status.st_uid == geteuid() &&
                        access(folder, W_OK) == 0 && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
    report(
        "kernel cache", is_own,
        is_own ? "only the server's user can write it" : "it is missing, or not the server's alone",
        "Let the server's user, and nobody else, write the folder of pg_gpu.kernel_cache.");
  }

  ResultRows rows_;
  protocol::EngineSettings settings_ = engine_settings();
};

}  // namespace

extern "C" Datum pg_gpu_self_test(PG_FUNCTION_ARGS) {
  const ResultRows rows = ResultRows::start(fcinfo);
  called_by_postgres([&] { SelfTest(rows).run(); });
  return 0;
}

}  // namespace pg_gpu::postgres

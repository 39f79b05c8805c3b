#include "engine/exec/launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "device/failure.h"
#include "engine/exec/batches.h"

namespace pg_gpu::engine {
namespace {

using device::RunFailure;
using kernel::u64;
using protocol::FailureKind;

void throw_on_faults(kernel::u32 faults) {
  if ((faults & kernel::division_by_zero) != 0) {
    throw RunFailure(FailureKind::data_error, "division by zero");
  }
  if ((faults & kernel::out_of_range) != 0) {
    throw RunFailure(FailureKind::data_error, "a value is out of range");
  }
  if ((faults & kernel::backend_error) != 0) {
    throw RunFailure(FailureKind::data_error, "an expression raises an error");
  }
  if ((faults & kernel::too_wide) != 0) {
    throw device::unrepresentable("a number is too large for the device");
  }
}

std::vector<u64> parameters_of(const kernel::Launch& launch, const codegen::Program& program) {
  std::vector<u64> words(sizeof(launch) / sizeof(u64));
  std::memcpy(words.data(), &launch, sizeof(launch));
  words.insert(words.end(), program.arguments.begin(), program.arguments.end());
  return words;
}

std::string summary(const Flow& flow, const codegen::Program& program, SinkTarget sink,
                    kernel::Status status) {
  std::uint32_t bytes = 0;
  for (const auto& [column, representations] : program.parts) {
    const codegen::ColumnLayout& layout = flow.source->layouts[column];
    bytes += (representations ? layout.representations : layout.values).width;
  }
  std::string text =
      fmt::format(" of {} to {} bytes",
                  program.prefiltered_bytes != 0 ? program.prefiltered_bytes : bytes, bytes);
  for (const codegen::Step& step : flow.pipeline.steps()) {
    if (const auto* probe = std::get_if<codegen::Probe>(&step)) {
      text += fmt::format(", probe {}", probe->table.rows);
    }
  }
  if (sink.groups != nullptr) return text + fmt::format(", group in {} places", sink.capacity);
  return status.produced == 0 ? text : text + fmt::format(", write {}", status.produced);
}

kernel::Status run(Context& context, const Flow& flow, const codegen::Program& program,
                   SinkTarget sink, const std::vector<Batch>& batches) {
  const auto kernel = context.kernel_for(program.source);
  device::Queue& queue = context.queue();
  RunMemory& memory = context.memory();
  std::vector<u64> counts(program.counters);
  const device::Buffer device_counts =
      counts.empty() ? device::Buffer() : memory.allocate_cleared(counts.size() * sizeof(u64));
  for (const Batch& batch : batches) {
    const auto* chunks = kernel::at_address<const void>(memory.place(batch.chunks));
    memory.upload_placed();
    const kernel::Launch launch{
        chunks,      batch.chunk_count, batch.tiles,   queue.status(), device_counts.data<u64>(),
        sink.groups, sink.capacity,     sink.row_limit};
    queue.launch(*kernel, parameters_of(launch, program), batch.tiles);
  }
  queue.download(counts.data(), device_counts.data(), device_counts.size());
  const kernel::Status status = queue.take_status();
  if (device::TracingQueue* trace = context.tracing())
    trace->annotate(summary(flow, program, sink, status));
  throw_on_faults(status.faults);
  for (std::size_t i = 0; i < counts.size(); ++i)
    context.operator_rows.at(flow.counted.at(i)) = counts[i];
  return status;
}

}  // namespace

kernel::Status launch(Context& context, const Flow& flow, const codegen::Program& program,
                      SinkTarget sink, std::uint64_t most_rows) {
  const std::vector<Batch> batches =
      cut_into_batches(flow, context, program.parts, flow.known_empty ? 0 : most_rows);
  if (batches.empty()) return {};
  const auto guess = [&] {
    context.kernels().compile_ahead(program.source);
    // One row has kernels of its own, and is what PostgreSQL expects when it knows nothing.
    const double fewest = flow.row_bound < 100 ? 1 : 2;
    const auto rows = static_cast<u64>(std::clamp(flow.estimated_rows, fewest, 0x1p31));
    return kernel::Status{0, 0, std::min<u64>(rows, sink.capacity), 0};
  };
  return context.learn([&] { return run(context, flow, program, sink, batches); }, guess);
}

}  // namespace pg_gpu::engine

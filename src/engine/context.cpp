#include "engine/context.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "device/failure.h"
#include "engine/batches.h"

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
  for (const auto& [column, spellings] : program.parts) {
    const codegen::ColumnLayout& layout = flow.source->layouts[column];
    bytes += (spellings ? layout.spellings : layout.values).width;
  }
  std::string text = fmt::format(" of {} bytes", bytes);
  for (const codegen::Step& step : flow.pipeline.steps()) {
    if (const auto* probe = std::get_if<codegen::Probe>(&step)) {
      text += fmt::format(", probe {}", probe->table.rows);
    }
  }
  if (sink.groups != nullptr) return text + fmt::format(", group in {} places", sink.capacity);
  return status.produced == 0 ? text : text + fmt::format(", write {}", status.produced);
}

}  // namespace

Context::Context(Engine& engine, device::Queue& queue, const protocol::Run& request,
                 Backend backend)
    : operator_rows(request.count_rows ? request.fragment.operators.size() : 0),
      engine_(engine),
      tracing_(queue),
      queue_(request.trace ? tracing_ : queue),
      request_(request),
      backend_(std::move(backend)) {}

device::Buffer Context::allocate_cleared(std::size_t bytes) {
  device::Buffer buffer = allocate(bytes);
  queue_.clear(buffer.data(), bytes);
  return buffer;
}

std::uint64_t Context::spare_bytes() {
  return engine_.device().budget(device::Lifetime::work).limit() / 16;
}

void Context::check_host_bytes(std::uint64_t bytes) const {
  if (bytes > engine_.host_memory_limit()) {
    throw device::out_of_memory("needs more memory than pg_gpu.host_memory_limit allows");
  }
}

void Context::reset_status() {
  queue_.clear(&queue_.status()->faults, sizeof(kernel::Status) - offsetof(kernel::Status, faults));
}

kernel::Status Context::read_status() {
  kernel::Status status{};
  queue_.download(&status, queue_.status(), sizeof(status));
  queue_.wait();
  return status;
}

std::shared_ptr<const device::Kernel> Context::kernel_for(const std::string& source) {
  if (request_.wait_for_compiler) return engine_.kernels().get(source);
  auto kernel = engine_.kernels().find(source);
  if (!kernel) throw RunFailure(FailureKind::compiling, "its kernels are being compiled");
  return kernel;
}

kernel::Status Context::launch(const Flow& flow, const codegen::Program& program, SinkTarget sink,
                               std::uint64_t most_rows) {
  const std::vector<Batch> batches =
      cut_into_batches(flow, *this, program.parts, flow.known_empty ? 0 : most_rows);
  if (batches.empty()) return {};
  const auto kernel = kernel_for(program.source);

  std::vector<u64> counts(program.counters);
  const device::Buffer device_counts =
      counts.empty() ? device::Buffer() : allocate_cleared(counts.size() * sizeof(u64));
  reset_status();
  for (const Batch& batch : batches) {
    const device::Buffer chunks = allocate(batch.chunks.size());
    queue_.upload(chunks.data(), batch.chunks.data(), batch.chunks.size());
    const kernel::Launch launch{
        chunks.data(), batch.chunk_count, batch.tiles,   queue_.status(), device_counts.data<u64>(),
        sink.groups,   sink.capacity,     sink.row_limit};
    queue_.launch(*kernel, parameters_of(launch, program), batch.tiles);
  }
  queue_.download(counts.data(), device_counts.data(), device_counts.size());
  const kernel::Status status = read_status();
  if (request_.trace) tracing_.annotate(summary(flow, program, sink, status));
  throw_on_faults(status.faults);
  for (std::size_t i = 0; i < counts.size(); ++i) operator_rows.at(flow.counted.at(i)) = counts[i];
  return status;
}

std::uint64_t Context::place(std::span<const std::byte> bytes) {
  const device::Buffer& buffer = placed_.emplace_back(allocate(bytes.size()));
  queue_.upload(buffer.data(), bytes.data(), bytes.size());
  return buffer.address();
}

DictionaryVersion::Codes Context::sorted_codes(const codegen::Dictionary& dictionary,
                                               plan::Collation collation) {
  if (!backend_.rank) collation = plan::bytewise;
  return static_cast<const DictionaryVersion&>(dictionary).sorted_codes(collation, [&] {
    return collation == plan::bytewise ? sort_by_bytes(dictionary)
                                       : sort_in_backend(dictionary, collation);
  });
}

std::vector<std::uint32_t> Context::sort_by_bytes(const codegen::Dictionary& dictionary) {
  std::vector<std::uint32_t> codes(dictionary.size());
  std::iota(codes.begin(), codes.end(), 0);
  std::uint16_t comparisons = 0;
  std::sort(codes.begin(), codes.end(), [&](std::uint32_t left, std::uint32_t right) {
    if (++comparisons == 0) queue_.wait();  // Which throws once the run is cancelled.
    return dictionary.text(left) < dictionary.text(right);
  });
  return codes;
}

std::vector<std::uint32_t> Context::sort_in_backend(const codegen::Dictionary& dictionary,
                                                    plan::Collation collation) {
  protocol::RankTexts question{collation, {}};
  question.texts.reserve(dictionary.size());
  for (std::uint32_t code = 0; code < dictionary.size(); ++code) {
    question.texts.emplace_back(dictionary.text(code));
  }
  const std::vector<std::uint32_t> ranks = backend_.rank(std::move(question));
  std::vector<std::uint32_t> codes(dictionary.size());
  for (std::uint32_t code = 0; code < codes.size(); ++code) codes.at(ranks.at(code)) = code;
  return codes;
}

bool Context::sorts_before(std::string_view left, std::string_view right,
                           plan::Collation collation) {
  if (!backend_.rank || collation == plan::bytewise) return left < right;
  return backend_.rank({collation, {std::string(left), std::string(right)}}).at(0) == 0;
}

}  // namespace pg_gpu::engine

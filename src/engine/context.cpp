#include "engine/context.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <numeric>

#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

using device::RunFailure;
using kernel::u64;
using protocol::FailureKind;
using Clock = device::CompilerPool::Clock;

Clock::time_point end_of_patience(const protocol::Run& request) {
  if (request.patience_ms == 0) return Clock::time_point::max();
  return Clock::now() + std::chrono::milliseconds(static_cast<std::int64_t>(request.patience_ms));
}

RunFailure not_compiled() { return {FailureKind::compiling, "its kernels are being compiled"}; }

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
  std::string text = fmt::format(" of {} to {} bytes",
                                 program.sieved_bytes != 0 ? program.sieved_bytes : bytes, bytes);
  for (const codegen::Step& step : flow.pipeline.steps()) {
    if (const auto* probe = std::get_if<codegen::Probe>(&step)) {
      text += fmt::format(", probe {}", probe->table.rows);
    }
  }
  if (sink.groups != nullptr) return text + fmt::format(", group in {} places", sink.capacity);
  return status.produced == 0 ? text : text + fmt::format(", write {}", status.produced);
}

}  // namespace

Context::Context(Engine& engine, Processor& processor, device::Queue& queue,
                 const protocol::Run& request, const Backend& backend, std::stop_token cancel,
                 Walk walk)
    : operator_rows(request.fragment.operators.size(),
                    request.count_rows ? 0 : protocol::unknown_rows),
      engine_(engine),
      processor_(processor),
      tracing_(queue),
      queue_(request.trace ? &tracing_ : &queue),
      request_(request),
      backend_(backend),
      cancel_(std::move(cancel)),
      patient_until_(end_of_patience(request)),
      walk_(std::move(walk)),
      device_bytes_(processor.device().budgets().device.limit()),
      host_bytes_(engine.device().budgets().host) {}

Context::Scope::Scope(Context& context)
    : context_(context), placed_(context.placed_.size()), kept_(context.kept_.size()) {
  context.upload_placed();
}

Context::Scope::~Scope() {
  context_.waiting_.clear();
  context_.room_to_place_ = {};
  context_.placed_.resize(placed_);
  context_.kept_.resize(kept_);
}

void Context::work_in_pieces(std::uint64_t device_bytes, std::uint64_t host_bytes) {
  device_bytes_ = device_bytes;
  most_piece_bytes_ = host_bytes;
  patient_until_ = Clock::time_point::max();
  // Keeps the run's own rows from being set aside in the room that its pieces need.
  host_bytes_.try_to_reach(std::min(host_bytes, engine_.device().budgets().host.available()));
}

device::Buffer Context::allocate_cleared(std::size_t bytes) {
  device::Buffer buffer = allocate(bytes);
  queue_->clear(buffer.data(), bytes);
  return buffer;
}

std::uint32_t Context::parallelism() const {
  constexpr std::uint32_t of_a_gpu = 4096;
  const std::uint32_t threads = processor_.device().host_threads();
  return threads != 0 ? threads : of_a_gpu;
}

void Context::check_host_bytes(std::uint64_t bytes) {
  if (most_piece_bytes_ != 0 ? bytes > most_piece_bytes_ : !host_bytes_.try_to_reach(bytes)) {
    throw device::out_of_memory("needs more memory than pg_gpu.host_memory_limit allows");
  }
}

void Context::guess_ahead() {
  constexpr int most_guesses = 16;
  if (!walk_ || !engine_.may_compile_ahead() || ++guesses_ > most_guesses) return;
  Context guessing(engine_, processor_, *queue_, request_, backend_, cancel_, nullptr);
  guessing.queue_ = &guessing.idle_;
  guessing.learnt_ = learnt_;
  try {
    walk_(guessing);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The real run may or may not get stuck too: that will show in time.
  }
  guessed_.splice(guessed_.end(), guessing.guessed_);
}

void Context::compile_ahead(const std::string& source) {
  device::KernelCache& kernels = processor_.kernels();
  if (!engine_.may_compile_ahead() || kernels.find(source)) return;
  guessed_.push_back(kernels.compile(source, device::CompilerPool::Urgency::guess));
}

std::shared_ptr<const device::Kernel> Context::kernel_for(const std::string& source) {
  device::KernelCache& kernels = processor_.kernels();
  if (auto kernel = kernels.find(source)) return kernel;
  if (!request_.wait_for_compiler && most_piece_bytes_ == 0) throw not_compiled();
  const auto started = Clock::now();
  backend_.report(protocol::Phase::compiling);
  const device::CompilerPool::Claim claim = kernels.compile(source, backend_.urgency);
  guess_ahead();
  const bool is_compiled = claim.wait(cancel_, patient_until_);
  backend_.report(protocol::Phase::running);
  if (!is_compiled) throw not_compiled();
  auto kernel = kernels.find(source);
  if (!kernel) throw std::runtime_error("a new kernel is gone from pg_gpu.kernel_cache");
  const std::chrono::duration<double, std::milli> waited = Clock::now() - started;
  ++compilations.waits;
  compilations.milliseconds += waited.count();
  return kernel;
}

kernel::Status Context::launch(const Flow& flow, const codegen::Program& program, SinkTarget sink,
                               std::uint64_t most_rows) {
  const std::vector<Batch> batches =
      cut_into_batches(flow, *this, program.parts, flow.known_empty ? 0 : most_rows);
  if (batches.empty()) return {};
  const auto guess = [&] {
    compile_ahead(program.source);
    // One row has kernels of its own, and is what PostgreSQL expects when it knows nothing.
    const double fewest = flow.row_bound < 100 ? 1 : 2;
    const auto rows = static_cast<u64>(std::clamp(flow.estimated_rows, fewest, 0x1p31));
    return kernel::Status{0, 0, std::min<u64>(rows, sink.capacity), 0};
  };
  return learn([&] { return run(flow, program, sink, batches); }, guess);
}

kernel::Status Context::run(const Flow& flow, const codegen::Program& program, SinkTarget sink,
                            const std::vector<Batch>& batches) {
  const auto kernel = kernel_for(program.source);
  std::vector<u64> counts(program.counters);
  const device::Buffer device_counts =
      counts.empty() ? device::Buffer() : allocate_cleared(counts.size() * sizeof(u64));
  for (const Batch& batch : batches) {
    const auto* chunks = kernel::at_address<const void>(place(batch.chunks));
    upload_placed();
    const kernel::Launch launch{
        chunks,      batch.chunk_count, batch.tiles,   queue_->status(), device_counts.data<u64>(),
        sink.groups, sink.capacity,     sink.row_limit};
    queue_->launch(*kernel, parameters_of(launch, program), batch.tiles);
  }
  queue_->download(counts.data(), device_counts.data(), device_counts.size());
  const kernel::Status status = queue_->take_status();
  if (request_.trace) tracing_.annotate(summary(flow, program, sink, status));
  throw_on_faults(status.faults);
  for (std::size_t i = 0; i < counts.size(); ++i) operator_rows.at(flow.counted.at(i)) = counts[i];
  return status;
}

void Context::for_each_row(const device::RowStep& step, std::uint32_t rows) {
  upload_placed();
  queue_->for_each_row(step, rows);
}

std::uint64_t Context::place(std::span<const std::byte> bytes) {
  constexpr std::size_t alignment = 16;
  constexpr std::size_t least_room = std::size_t{16} << 10;
  const std::size_t size = (bytes.size() / alignment + 1) * alignment;
  if (waiting_.size() + size > room_to_place_.size()) {
    upload_placed();
    room_to_place_ = placed_.emplace_back(allocate(std::max(size, least_room)));
  }
  const std::size_t offset = waiting_.size();
  waiting_.insert(waiting_.end(), bytes.begin(), bytes.end());
  waiting_.resize(offset + size);
  return room_to_place_.address() + offset;
}

void Context::upload_placed() {
  queue_->upload(room_to_place_.data(), waiting_.data(), waiting_.size());
  room_to_place_ = room_to_place_.slice(waiting_.size(), room_to_place_.size() - waiting_.size());
  waiting_.clear();
}

DictionaryVersion::Codes Context::sorted_codes(const codegen::Dictionary& dictionary,
                                               plan::Collation collation) {
  if (is_guessing()) {
    auto any_order = std::make_shared<std::vector<std::uint32_t>>(dictionary.size());
    std::iota(any_order->begin(), any_order->end(), 0);
    return any_order;
  }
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
    if (++comparisons == 0) queue_->wait();  // Which throws once the run is cancelled.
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
  if (!backend_.rank || is_guessing() || collation == plan::bytewise) return left < right;
  return backend_.rank({collation, {std::string(left), std::string(right)}}).at(0) == 0;
}

}  // namespace pg_gpu::engine

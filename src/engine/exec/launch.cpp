#include "engine/exec/launch.h"

#include <fmt/format.h>

#include <chrono>
#include <cstring>

#include "device/failure.h"
#include "engine/exec/batches.h"

namespace pg_gpu::engine {
namespace {

using device::RunFailure;
using kernel::u64;
using Clock = std::chrono::steady_clock;
using protocol::Compile;
using protocol::FailureKind;

void throw_on_faults(kernel::u32 faults) {
  if ((faults & kernel::in_doubt) != 0) throw Doubted();  // Which may have caused the others.
  if ((faults & kernel::division_by_zero) != 0) {
    throw RunFailure(FailureKind::data_error, "division by zero");
  }
  if ((faults & kernel::out_of_range) != 0) {
    throw RunFailure(FailureKind::data_error, "a value is out of range");
  }
  if ((faults & kernel::backend_error) != 0) {
    throw RunFailure(FailureKind::data_error, "an expression raises an error");
  }
  if ((faults & kernel::too_long) != 0) {
    throw device::unrepresentable("a long text is searched for another long one");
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
  for (const codegen::SourcePart& part : program.parts) bytes += part.width;
  std::uint32_t prefiltered = 0;
  for (const std::uint32_t part : parts_read_by(program, program.prefilter)) {
    prefiltered += program.parts[part].width;
  }
  std::string text =
      fmt::format(" of {} to {} bytes", prefiltered != 0 ? prefiltered : bytes, bytes);
  for (const codegen::Step& step : flow.pipeline.steps()) {
    if (const auto* probe = std::get_if<codegen::Probe>(&step)) {
      text += fmt::format(", probe {}", probe->table.rows);
    }
  }
  if (sink.groups != nullptr) return text + fmt::format(", group in {} places", sink.capacity);
  return status.produced == 0 ? text : text + fmt::format(", write {}", status.produced);
}

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void wait_for_kernel(Context& context, TieredCode& code, const codegen::Program& program) {
  if (code.find_kernel(program) || !code.can_compile()) return;
  const Clock::time_point started = Clock::now();
  context.backend().report(protocol::Phase::compiling);
  code.compile(program, context.cancel());
  context.backend().report(protocol::Phase::running);
  ++context.launches.compilations;
  context.launches.compiling_ms += milliseconds_since(started);
}

// Runs one pipeline's batches in the best tier that it has.
class Launcher {
 public:
  Launcher(Context& context, const codegen::Program& program)
      : context_(context), program_(program), code_(context.processor().code_for(program)) {
    if (context.request().compile == Compile::always) wait_for_kernel(context, *code_, program);
    if (kernel() == nullptr) bytecode_ = code_->assembly(program).place(program, context);
    started_ = Clock::now();
  }

  void launch(const kernel::Launch& launch) {
    context_.memory().upload_placed();
    const std::vector<u64> parameters = parameters_of(launch, program_);
    if (const device::Kernel* compiled = kernel()) {
      context_.queue().launch(*compiled, parameters);
    } else {
      context_.queue().interpret(*bytecode_, parameters, take_over_);
    }
  }

  // Whether the engine can go on to the next pipeline at once. An interpreter's time is measured.
  bool needs_no_wait() {
    if (bytecode_ || program_.may_report() || !context_.queue().ends_by_itself()) return false;
    context_.memory().keep(code_);
    return true;
  }

  // Once the queue has waited, if it has to. Returns a remark for a trace.
  const char* finish() {
    context_.launches.compiled += has_used_kernel_ ? 1 : 0;
    if (!bytecode_) return "";
    ++context_.launches.interpreted;
    compile_if_hot();
    const double taken_ms = milliseconds_since(started_);
    code_->count_launch(taken_ms);
    // A kernel takes about half the time, on either device.
    if (context_.request().compile == Compile::when_hot && code_->can_compile() &&
        !has_used_kernel_)
      context_.launches.forgone_ms += taken_ms / 2;
    return has_used_kernel_ ? ", taken over" : ", interpreted";
  }

 private:
  const device::Kernel* kernel() {
    if (context_.request().compile == Compile::off) return nullptr;
    const device::Kernel* found = code_->kernel();
    if (found != nullptr) has_used_kernel_ = true;
    return found;
  }

  // What has come only once may never come again, and must repay its compilation by itself.
  void compile_if_hot() {
    const protocol::Run& request = context_.request();
    const double hot_ms = code_->launches() == 0
                              ? request.compile_ms
                              : std::min(request.compile_ms, context_.processor().hot_ms());
    if (request.compile == Compile::when_hot &&
        code_->interpreted_ms() + milliseconds_since(started_) >= hot_ms) {
      code_->compile_in_background(program_);
    }
  }

  Context& context_;
  const codegen::Program& program_;
  const std::shared_ptr<TieredCode> code_;
  std::optional<kernel::Bytecode> bytecode_;
  Clock::time_point started_;
  std::atomic<bool> has_used_kernel_ = false;
  const device::TakeOver take_over_ = [this] {
    compile_if_hot();
    return kernel();
  };
};

}  // namespace

kernel::Status launch(Context& context, const Flow& flow, const codegen::Program& program,
                      SinkTarget sink, std::uint64_t most_rows) {
  const std::vector<Batch> batches =
      cut_into_batches(flow, context, program, flow.known_empty ? 0 : most_rows);
  if (batches.empty()) return {};
  Launcher launcher(context, program);
  device::Queue& queue = context.queue();
  RunMemory& memory = context.memory();
  std::vector<u64> counts(program.counters);
  const device::Buffer device_counts =
      counts.empty() ? device::Buffer() : memory.allocate_cleared(counts.size() * sizeof(u64));
  for (const Batch& batch : batches) {
    launcher.launch({kernel::at_address<const void>(memory.place(batch.chunks)), batch.chunk_count,
                     batch.tiles, queue.status(), device_counts.data<u64>(), sink.groups,
                     sink.capacity, sink.row_limit});
  }
  queue.download(counts.data(), device_counts.data(), device_counts.size());
  const kernel::Status status = launcher.needs_no_wait() ? kernel::Status{} : queue.take_status();
  const char* tier = launcher.finish();
  if (device::TracingQueue* trace = context.tracing())
    trace->annotate(summary(flow, program, sink, status) + tier);
  throw_on_faults(status.faults);
  for (std::size_t i = 0; i < counts.size(); ++i)
    context.operator_rows.at(flow.counted.at(i)) = counts[i];
  return status;
}

}  // namespace pg_gpu::engine

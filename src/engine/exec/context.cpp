#include "engine/exec/context.h"

#include <numeric>

#include "engine/exec/text_order.h"
#include "engine/jit/idle_queue.h"

namespace pg_gpu::engine {

Context::Context(Processor& processor, device::Queue& queue, device::MemoryBudget& host,
                 const protocol::Run& request, const Backend& backend, std::stop_token cancel,
                 Walk walk)
    : operator_rows(request.fragment.operators.size(),
                    request.count_rows ? 0 : protocol::unknown_rows),
      processor_(processor),
      host_(host),
      request_(request),
      backend_(backend),
      tracing_(queue),
      queue_(request.trace ? tracing_ : queue),
      memory_(queue_, processor.device().budgets().device.limit(), host),
      kernels_(processor, request, backend, std::move(cancel)),
      walk_(std::move(walk)) {}

std::uint32_t Context::parallelism() const {
  constexpr std::uint32_t of_a_gpu = 4096;
  const std::uint32_t threads = processor_.device().host_threads();
  return threads != 0 ? threads : of_a_gpu;
}

void Context::guess_ahead() {
  constexpr int most_guesses = 16;
  if (!walk_ || !processor_.may_compile_ahead() || ++guesses_ > most_guesses) return;
  IdleQueue idle;
  Context guessing(processor_, idle, host_, request_, backend_, {}, nullptr);
  guessing.is_guessing_ = true;
  guessing.learnt_ = learnt_;
  try {
    walk_(guessing);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The real run may or may not get stuck too: that will show in time.
  }
  kernels_.take_over(guessing.kernels_);
}

DictionaryVersion::Codes Context::sorted_codes(const codegen::Dictionary& dictionary,
                                               plan::Collation collation) {
  if (is_guessing_) {
    auto any_order = std::make_shared<std::vector<std::uint32_t>>(dictionary.size());
    std::iota(any_order->begin(), any_order->end(), 0);
    return any_order;
  }
  return engine::sorted_codes(static_cast<const DictionaryVersion&>(dictionary), collation,
                              backend_, queue_);
}

bool Context::sorts_before(std::string_view left, std::string_view right,
                           plan::Collation collation) {
  return engine::sorts_before(left, right, is_guessing_ ? plan::bytewise : collation, backend_);
}

}  // namespace pg_gpu::engine

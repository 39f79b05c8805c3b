#include "engine/exec/context.h"

#include "engine/exec/text_order.h"
#include "engine/exec/text_sorting.h"

namespace pg_gpu::engine {

Context::Context(Processor& processor, device::Queue& queue, device::MemoryBudget& host,
                 const protocol::Run& request, const Backend& backend, std::stop_token cancel)
    : operator_rows(request.fragment.operators.size(),
                    request.count_rows ? 0 : protocol::unknown_rows),
      processor_(processor),
      request_(request),
      backend_(backend),
      tracing_(queue),
      queue_(request.trace ? tracing_ : queue),
      memory_(queue_, processor.device().budgets().device.limit(), host),
      cancel_(std::move(cancel)) {}

std::uint32_t Context::parallelism() const {
  constexpr std::uint32_t of_a_gpu = 4096;
  const std::uint32_t threads = processor_.device().host_threads();
  return threads != 0 ? threads : of_a_gpu;
}

DictionaryVersion::Codes Context::sorted_codes(const codegen::Dictionary& dictionary,
                                               plan::Collation collation) {
  return sort_dictionary(*this, static_cast<const DictionaryVersion&>(dictionary), collation);
}

bool Context::sorts_before(std::string_view left, std::string_view right,
                           plan::Collation collation) {
  return engine::sorts_before(left, right, collation, backend_);
}

std::uint64_t Context::weights(plan::Collation collation) {
  if (const auto found = weights_.find(collation.locale); found != weights_.end())
    return found->second.address();
  const Weights map = weights_of(collation, backend_);
  if (!map) return 0;
  const device::Buffer copy = memory_.allocate(map->size());
  queue_.upload(copy.data(), map->data(), map->size());
  return (weights_[collation.locale] = copy).address();
}

}  // namespace pg_gpu::engine

#include "postgres/cache/scan/heap_view.h"

#include "postgres/common/device_failure.h"

namespace pg_gpu::postgres {

void FixedView::expect_pages(std::uint64_t pages) {
  started_ = std::chrono::steady_clock::now();
  pages_ = static_cast<double>(pages);
  pages_read_ = 0;
}

// The first pages meet cold caches and fresh memory, so they are not judged by themselves. And once
// much has been spent, it is cheaper to finish late than to begin the native plan.
void FixedView::turn_page() {
  const auto now = std::chrono::steady_clock::now();
  const auto [begun, length] = allowance_;
  const bool is_judged = now - started_ > length / 8 && now - begun < length / 3;
  if (is_judged && started_ - begun + (now - started_) * (pages_ / pages_read_) > length)
    throw missed_deadline();
  ++pages_read_;
}

}  // namespace pg_gpu::postgres

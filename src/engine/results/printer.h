#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "column/printing.h"
#include "device/device.h"

namespace pg_gpu::engine {

// Has a device print a batch of rows, a few megabytes at a time.
class Printer final : private column::Placer {
 public:
  explicit Printer(std::shared_ptr<device::Queue> queue) : queue_(std::move(queue)) {}
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;
  ~Printer() override { queue_->abandon(); }

  // Throws RunFailure if a row is very long, or a column has no form that kernels print.
  void load(const column::Batch& batch, const column::RowFormat& format);
  // At least that row.
  protocol::PrintedRows print_from(std::uint32_t first);

 private:
  std::uint64_t place(std::span<const std::byte> bytes) override;

  std::shared_ptr<device::Queue> queue_;
  std::vector<device::Buffer> placed_;
  kernel::RowPrinter printer_{};
  std::vector<std::uint32_t> sizes_;
};

}  // namespace pg_gpu::engine

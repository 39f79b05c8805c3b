#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "column/printing.h"
#include "device/device.h"

namespace pg_gpu::engine {

// Has a device print batches of rows. It holds none of the device's memory between them.
class Printer final : private column::Placer {
 public:
  Printer(device::Queue& queue, const column::RowFormat& format) : queue_(queue), format_(format) {}

  // The rows from `first` on, a few megabytes at a time. Throws RunFailure if one is very long, or
  // a column has no form that kernels print.
  void print(const column::Batch& batch, std::uint32_t first,
             const std::function<void(protocol::PrintedRows)>& use);

 private:
  std::uint64_t place(std::span<const std::byte> bytes) override;
  kernel::RowPrinter upload(const column::Batch& batch);
  std::vector<std::uint32_t> measure(const kernel::RowPrinter& printer, std::uint32_t rows);
  protocol::PrintedRows print_some(const kernel::RowPrinter& printer,
                                   std::span<const std::uint32_t> sizes, std::uint32_t first);

  device::Queue& queue_;
  const column::RowFormat& format_;
  std::vector<device::Buffer> placed_;
};

}  // namespace pg_gpu::engine

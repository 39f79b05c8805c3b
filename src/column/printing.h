#pragma once

// Describes a format and some columns to kernel::RowPrinter, for a device or for the host.

#include <cstddef>
#include <cstdint>
#include <span>

#include "column/column.h"
#include "column/row_format.h"
#include "kernels/printing/rows.h"

namespace pg_gpu::column {

// Puts bytes where the printer will find them.
class Placer {
 public:
  virtual ~Placer() = default;
  // The default leaves them where they are.
  virtual std::uint64_t place(std::span<const std::byte> bytes) {
    return reinterpret_cast<std::uint64_t>(bytes.data());
  }
};

// It has no columns yet.
kernel::RowPrinter printer_for(const RowFormat& format, Placer& placer);

// Not if the output is for another kind, or a numeric's scale is too large.
bool can_print(const Column& column, kernel::Output output);
// The printer's rows are the column's from `first` on.
kernel::PrintedColumn printed_column(const Column& column, const RowFormat::Field& field,
                                     std::uint64_t first, Placer& placer);

}  // namespace pg_gpu::column

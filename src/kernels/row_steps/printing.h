#pragma once

// Rows are first measured, so that each can then be printed straight into its place.

#include "kernels/printing/rows.h"

namespace pg_gpu::kernel {

struct MeasureRows {
  static constexpr const char* name = "measure";
  // One thread would take too long over a longer row, which gets this size instead.
  static constexpr u32 too_long = 1 << 18;

  RowPrinter printer;
  u32* sizes;

  KERNEL_CODE void operator()(u32 row) const {
    ByteCounter counter;
    if (printer.most_bytes(row) < too_long) {
      printer.print(counter, row);
    } else {
      counter.size = too_long;
    }
    sizes[row] = counter.size;
  }
};

struct PrintRows {
  static constexpr const char* name = "print";

  RowPrinter printer;
  const u32* offsets;
  u8* bytes;

  KERNEL_CODE void operator()(u32 row) const {
    ByteWriter writer{bytes + offsets[row]};
    printer.print(writer, row);
  }
};

}  // namespace pg_gpu::kernel

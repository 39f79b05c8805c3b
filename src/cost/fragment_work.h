#pragma once

#include <span>

#include "cost/model.h"
#include "plan/fragment.h"

namespace pg_gpu::cost {

// In bytes; what passes them crosses the bus, or is spilled.
struct DeviceRoom {
  double for_columns;
  double for_work;
};

// What the engine does for a fragment, by its estimated rows. `columns` are those of each input.
Work work_of(const plan::Fragment& fragment, std::span<const double> columns, DeviceRoom room);

}  // namespace pg_gpu::cost

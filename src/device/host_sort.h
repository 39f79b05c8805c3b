#pragma once

#include <functional>
#include <span>

#include "device/device.h"

namespace pg_gpu::device {

// The scratch memory that `sort_on_host` needs.
std::size_t bytes_to_sort(kernel::u32 rows);

// Fills `order` with the first of the rows, as `Queue::sort` does, on the threads of the current
// arena. `poll` is called now and then, and may throw.
void sort_on_host(std::span<const SortWord> key, kernel::u32 rows, std::span<kernel::u32> order,
                  void* scratch, const std::function<void()>& poll);

}  // namespace pg_gpu::device

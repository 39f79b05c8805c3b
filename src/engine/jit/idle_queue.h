#pragma once

#include "device/device.h"
#include "device/failure.h"

namespace pg_gpu::engine {

// Does nothing, for a run that only guesses its kernels.
class IdleQueue final : public device::Queue {
 public:
  // Each has an address of its own, since a kernel's text shows which of its arguments are equal.
  device::Buffer allocate(std::size_t bytes, device::Lifetime /*lifetime*/) override {
    auto* address = kernel::at_address<std::byte>(next_address_);
    next_address_ += device::in_whole_words(bytes);
    return {{std::shared_ptr<void>(), address}, bytes};
  }

  void clear(void* /*memory*/, std::size_t /*bytes*/) override {}
  void upload(void* /*target*/, const void* /*source*/, std::size_t /*bytes*/) override {}
  void download(void* /*target*/, const void* /*source*/, std::size_t /*bytes*/) override {
    throw device::cancelled();
  }
  void copy(const device::Buffer& /*target*/, const device::Buffer& /*source*/) override {}
  void launch(const device::Kernel& /*kernel*/, std::span<const kernel::u64> /*parameters*/,
              std::uint32_t /*tiles*/) override {}
  void for_each_row(const device::RowStep& /*step*/, std::uint32_t /*rows*/) override {}
  void combine(const kernel::Combination& /*step*/, solver::CostType /*type*/) override {}
  device::Buffer sort(std::span<const device::SortWord> /*key*/, std::uint32_t /*rows*/,
                      std::uint32_t /*wanted*/) override {
    return {};
  }
  void wait() override {}
  void abandon() noexcept override {}
  kernel::Status* status() override { return nullptr; }
  kernel::Status take_status() override { return {}; }
  void cancel() override {}
  void resume() override {}

 private:
  kernel::u64 next_address_ = 1 << 12;
};

}  // namespace pg_gpu::engine

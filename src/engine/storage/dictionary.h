#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "codegen/ir/layout.h"
#include "column/column.h"
#include "device/device.h"

namespace pg_gpu::engine {

class DictionaryTexts;

// A dictionary as it stood at one time.
class DictionaryVersion final : public codegen::Dictionary {
 public:
  using Codes = std::shared_ptr<const std::vector<std::uint32_t>>;

  DictionaryVersion(std::shared_ptr<const DictionaryTexts> index, device::Queue& queue,
                    device::Lifetime lifetime);
  DictionaryVersion(const DictionaryVersion& original, device::Queue& queue);

  // The same for the CPU co-processor, whose queue that is. There is one at a time.
  std::shared_ptr<const DictionaryVersion> twin(device::Queue& queue) const;

  std::uint32_t size() const override { return offsets_.size(); }
  std::optional<std::uint32_t> find(std::string_view text) const override;
  std::string_view text(std::uint32_t code) const override { return texts_.at(offsets_.at(code)); }
  std::uint64_t host_address(std::uint32_t code) const override;
  std::uint64_t address_table() const override { return device_addresses_.address(); }

  std::uint64_t offset(std::uint32_t code) const { return offsets_.at(code); }
  const device::Buffer& device_texts() const { return device_texts_; }
  std::uint64_t device_bytes() const { return device_texts_.size() + device_addresses_.size(); }
  std::uint32_t longest_text() const { return longest_text_; }

  // The order is kept from version to version. `extend` is called only if there are new texts, with
  // the order of the codes before those, and returns that of all.
  using Extend = std::function<std::vector<std::uint32_t>(const std::vector<std::uint32_t>&)>;
  Codes sorted_codes(plan::Collation collation, const Extend& extend) const;

 private:
  void upload(device::Queue& queue, device::Lifetime lifetime);

  std::shared_ptr<const DictionaryTexts> index_;
  column::TextPool texts_;
  std::vector<std::uint64_t> offsets_;
  std::uint32_t longest_text_ = 0;
  device::Buffer device_texts_;
  device::Buffer device_addresses_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const DictionaryVersion> twin_;
};

// The codes of one column's texts, in all its segments. It only grows, so a code never changes, and
// a run that holds a version can ignore what is added later.
class GrowingDictionary {
 public:
  // A `bounded` one refuses to grow past the point where codes cost more than they save.
  // Nor does it take more than about `most_memory` on the host, nor all such together more than
  // four times that.
  GrowingDictionary(device::Lifetime lifetime, bool bounded,
                    std::uint64_t most_memory = UINT64_MAX);

  // The code of each text, or nothing if there is no room for them.
  std::optional<std::vector<std::uint32_t>> add(std::span<const std::string_view> texts);
  // Has all codes that were given out.
  std::shared_ptr<const DictionaryVersion> current(device::Queue& queue);

  std::uint64_t device_bytes() const { return device_bytes_; }
  std::uint32_t size() const;
  bool is_newer_than(const GrowingDictionary& other) const { return serial_ > other.serial_; }

 private:
  device::Lifetime lifetime_;
  bool bounded_;
  std::uint64_t most_memory_;
  std::uint64_t serial_;
  std::shared_ptr<DictionaryTexts> index_;
  std::mutex version_mutex_;
  std::shared_ptr<const DictionaryVersion> version_;
  std::atomic<std::uint64_t> device_bytes_ = 0;
};

}  // namespace pg_gpu::engine

#include "engine/storage/dictionary.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>

namespace pg_gpu::engine {
namespace {

constexpr std::size_t bytes_beside_a_text = 96;
constexpr std::size_t most_texts = std::size_t{1} << 17;
constexpr std::size_t most_bytes = std::size_t{16} << 20;

// A few texts cost less than the plain column would, so there is always room for them.
constexpr std::size_t always_allowed = std::size_t{64} << 10;
constexpr std::uint64_t most_full_dictionaries = 4;

std::atomic<std::uint64_t> dictionaries_made = 0;
std::atomic<std::uint64_t> memory_of_limited = 0;  // Of all dictionaries that have a limit.

}  // namespace

// Shared by a dictionary and its versions, which so need no index of their own.
class DictionaryTexts {
 public:
  ~DictionaryTexts() { memory_of_limited -= memory; }

  bool try_to_grow(std::size_t text_bytes, std::uint64_t limit) {
    const std::uint64_t more = 2 * text_bytes + bytes_beside_a_text;
    if (memory + more > limit) return false;
    if (memory + more > always_allowed && memory_of_limited > most_full_dictionaries * limit) {
      return false;
    }
    memory += more;
    memory_of_limited += more;
    return true;
  }

  mutable std::mutex mutex;
  std::deque<std::string> texts;
  std::unordered_map<std::string_view, std::uint32_t> codes;
  mutable std::map<plan::Collation, DictionaryVersion::Codes> orders;  // Of the first codes.
  std::size_t bytes = 0;
  std::uint64_t memory = 0;  // On the host, with one version; counted only if it has a limit.
};

DictionaryVersion::DictionaryVersion(std::shared_ptr<const DictionaryTexts> index,
                                     device::Queue& queue, device::Lifetime lifetime)
    : index_(std::move(index)) {
  {
    const std::lock_guard lock(index_->mutex);
    for (const std::string& text : index_->texts) {
      offsets_.push_back(texts_.append(text));
      longest_text_ = std::max<std::uint32_t>(longest_text_, text.size());
    }
  }
  upload(queue, lifetime);
}

DictionaryVersion::DictionaryVersion(const DictionaryVersion& original, device::Queue& queue)
    : index_(original.index_),
      texts_(original.texts_),
      offsets_(original.offsets_),
      longest_text_(original.longest_text_) {
  upload(queue, device::Lifetime::work);
}

std::shared_ptr<const DictionaryVersion> DictionaryVersion::twin(device::Queue& queue) const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const DictionaryVersion> kept = twin_.lock();
  if (!kept) twin_ = kept = std::make_shared<const DictionaryVersion>(*this, queue);
  return kept;
}

void DictionaryVersion::upload(device::Queue& queue, device::Lifetime lifetime) {
  texts_.bytes.reserve(device::in_whole_words(texts_.bytes.size()));
  // One more, since kernels read the first address even where there is no text.
  std::vector<std::uint64_t> addresses(offsets_.size() + 1);
  device_texts_ = queue.allocate(texts_.bytes.size(), lifetime);
  device_addresses_ = queue.allocate(addresses.size() * sizeof(addresses[0]), lifetime);
  for (std::size_t i = 0; i < offsets_.size(); ++i)
    addresses[i] = device_texts_.address() + offsets_[i];
  queue.upload(device_texts_.data(), texts_.bytes.data(), texts_.bytes.size());
  queue.upload(device_addresses_.data(), addresses.data(), device_addresses_.size());
  queue.wait();
}

std::optional<std::uint32_t> DictionaryVersion::find(std::string_view text) const {
  const std::lock_guard lock(index_->mutex);
  const auto found = index_->codes.find(text);
  if (found == index_->codes.end() || found->second >= size()) return std::nullopt;
  return found->second;
}

std::uint64_t DictionaryVersion::host_address(std::uint32_t code) const {
  return reinterpret_cast<std::uint64_t>(texts_.bytes.data()) + offsets_.at(code);
}

DictionaryVersion::Codes DictionaryVersion::sorted_codes(plan::Collation collation,
                                                         const Extend& extend) const {
  std::unique_lock lock(index_->mutex);
  Codes& kept = index_->orders[collation];
  if (!kept) kept = std::make_shared<const std::vector<std::uint32_t>>();
  Codes known = kept;
  lock.unlock();  // Sorting may wait for a backend, which no other session should.
  if (known->size() == size()) return known;
  auto codes = std::make_shared<std::vector<std::uint32_t>>(known->size() < size() ? extend(*known)
                                                                                   : *known);
  std::erase_if(*codes, [&](std::uint32_t code) { return code >= size(); });
  lock.lock();
  if (kept->size() < codes->size()) kept = codes;
  return codes;
}

GrowingDictionary::GrowingDictionary(device::Lifetime lifetime, bool bounded,
                                     std::uint64_t most_memory)
    : lifetime_(lifetime),
      bounded_(bounded),
      most_memory_(most_memory),
      serial_(++dictionaries_made),
      index_(std::make_shared<DictionaryTexts>()) {}

std::optional<std::vector<std::uint32_t>> GrowingDictionary::add(
    std::span<const std::string_view> texts) {
  DictionaryTexts& index = *index_;
  const std::lock_guard lock(index.mutex);
  std::vector<std::uint32_t> codes;
  codes.reserve(texts.size());
  for (const std::string_view text : texts) {
    auto found = index.codes.find(text);
    if (found == index.codes.end()) {
      if (bounded_ &&
          (index.texts.size() == most_texts || index.bytes + text.size() > most_bytes)) {
        return std::nullopt;
      }
      if (most_memory_ != UINT64_MAX && !index.try_to_grow(text.size(), most_memory_)) {
        return std::nullopt;
      }
      index.bytes += text.size();
      const std::string& kept = index.texts.emplace_back(text);
      found = index.codes.emplace(kept, index.texts.size() - 1).first;
    }
    codes.push_back(found->second);
  }
  return codes;
}

std::uint32_t GrowingDictionary::size() const {
  const std::lock_guard lock(index_->mutex);
  return index_->texts.size();
}

std::shared_ptr<const DictionaryVersion> GrowingDictionary::current(device::Queue& queue) {
  const std::lock_guard lock(version_mutex_);
  if (!version_ || version_->size() != size()) {
    version_ = std::make_shared<const DictionaryVersion>(index_, queue, lifetime_);
    device_bytes_ = version_->device_bytes();
  }
  return version_;
}

}  // namespace pg_gpu::engine

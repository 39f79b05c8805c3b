#include "device/kernel_cache.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "device/files.h"

namespace pg_gpu::device {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_loaded = 2048;
constexpr std::size_t most_files = 8192;
constexpr std::uint64_t compilations_between_sweeps = 256;

// Both loaders ignore bytes after the end of a binary. The 1 is this format's version.
std::string trailer(std::string_view binary) {
  return fmt::format("pg_gpu 1 {:016x}", XXH3_64bits(binary.data(), binary.size()));
}

// A crash of the machine can leave a file short, and loading that could crash the engine.
bool is_whole(const fs::path& file) {
  const std::string bytes = read_file(file);
  const std::size_t size = bytes.size() - std::min(bytes.size(), trailer("").size());
  return bytes.substr(size) == trailer(std::string_view(bytes).substr(0, size));
}

template <typename Future>
bool is_ready(const Future& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

KernelCache::KernelCache(Device& device, fs::path folder, std::size_t compilers)
    : device_(device), folder_(std::move(folder)), compilers_(compilers) {
  const std::string identity = device.compiler_identity();
  compiler_hash_ = XXH3_64bits(identity.data(), identity.size());
}

std::shared_ptr<const Kernel> KernelCache::find(const std::string& source) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = loaded_.find(source); found != loaded_.end()) {
      return is_ready(found->second) ? found->second.get() : nullptr;
    }
  }
  return is_whole(file_of(source)) ? get(source) : nullptr;
}

std::shared_ptr<const Kernel> KernelCache::get(const std::string& source) {
  std::unique_lock lock(mutex_);
  std::optional<Promise> promise;
  if (!loaded_.contains(source)) promise = announce(source);
  const Pending pending = loaded_.at(source);
  lock.unlock();
  if (promise) fulfil(source, *std::move(promise));
  return pending.get();
}

bool KernelCache::prepare(const std::string& source) {
  const std::lock_guard lock(mutex_);
  std::erase_if(preparing_, is_ready<std::future<void>>);
  if (preparing_.size() >= compilers_ || loaded_.contains(source)) return false;
  try {
    preparing_.push_back(
        std::async(std::launch::async, &KernelCache::fulfil, this, source, announce(source)));
  } catch (const std::system_error&) {
    loaded_.erase(source);
    return false;
  }
  return true;
}

KernelCache::Promise KernelCache::announce(const std::string& source) {
  // Reloading from the folder is quick, so there is no need to choose with care.
  if (loaded_.size() >= most_loaded) loaded_.clear();
  Promise promise;
  loaded_.emplace(source, promise.get_future());
  return promise;
}

void KernelCache::fulfil(const std::string& source, Promise promise) {
  try {
    promise.set_value(load_or_compile(source));
  } catch (...) {
    const std::lock_guard lock(mutex_);
    loaded_.erase(source);
    promise.set_exception(std::current_exception());
  }
}

fs::path KernelCache::file_of(const std::string& source) const {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(source.data(), source.size(), compiler_hash_);
  return folder_ / fmt::format("{:016x}{:016x}.kernel", hash.high64, hash.low64);
}

std::shared_ptr<const Kernel> KernelCache::load_or_compile(const std::string& source) {
  const fs::path file = file_of(source);
  if (!is_whole(file)) {
    fs::create_directories(folder_);
    const std::uint64_t number = compilations_++;
    if (number % compilations_between_sweeps == 0) remove_old_files();
    const fs::path draft = folder_ / fmt::format("draft-{}-{}.kernel", getpid(), number);
    fs::remove(draft);
    device_.compile(source, draft);
    append_to_file(draft, trailer(read_file(draft)));
    fs::rename(draft, file);
  }
  return device_.load(file);
}

void KernelCache::remove_old_files() const {
  std::error_code ignored;  // Another server may be sweeping too.
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (entry.path().extension() != ".kernel") continue;
    files.emplace_back(entry.last_write_time(ignored), entry.path());
  }
  std::sort(files.begin(), files.end(), std::greater());
  for (std::size_t i = most_files; i < files.size(); ++i) fs::remove(files[i].second, ignored);
}

}  // namespace pg_gpu::device

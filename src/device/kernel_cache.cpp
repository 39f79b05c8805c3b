#include "device/kernel_cache.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "device/draft.h"
#include "device/files.h"

namespace pg_gpu::device {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

KernelCache::KernelCache(Device& device, fs::path folder)
    : device_(device), folder_(std::move(folder)) {
  const std::string identity = device.compiler_identity();
  compiler_hash_ = XXH3_64bits(identity.data(), identity.size());
}

std::unique_ptr<const Kernel> KernelCache::find(const std::string& source) {
  const fs::path file = file_of(source);
  return is_whole(file) ? device_.load(file) : nullptr;
}

std::unique_ptr<const Kernel> KernelCache::compile(const std::string& source, const Watch& watch) {
  if (auto kernel = find(source)) return kernel;
  write_file(source, watch);
  if (auto kernel = find(source)) return kernel;
  throw std::runtime_error("a new kernel is gone from pg_gpu.kernel_cache");
}

fs::path KernelCache::file_of(const std::string& source) const {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(source.data(), source.size(), compiler_hash_);
  return folder_ / fmt::format("{:016x}{:016x}.kernel", hash.high64, hash.low64);
}

void KernelCache::write_file(const std::string& source, const Watch& watch) {
  const fs::path file = file_of(source);
  fs::create_directories(folder_);
  const std::uint64_t number = compilations_++;
  if (number % compilations_between_sweeps == 0) {
    remove_old_files();
    remove_old_drafts();
  }
  const std::string binary = device_.compile(source, watch);
  const fs::path unfinished =
      fs::path(file).replace_extension(fmt::format("{}-{}.kernel", getpid(), number));
  try {
    append_to_file(unfinished, binary + trailer(binary));
    fs::rename(unfinished, file);
  } catch (...) {
    unlink(unfinished.c_str());
    throw;
  }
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

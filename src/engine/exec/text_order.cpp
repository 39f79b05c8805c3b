#include "engine/exec/text_order.h"

#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

using Numbers = std::vector<std::uint32_t>;

constexpr std::size_t most_locales_kept = 64;

}  // namespace

Weights weights_of(plan::Collation collation, const Backend& backend) {
  static std::mutex mutex;
  static std::map<std::uint64_t, Weights> known;
  if (collation.locale == 0 || !backend.weigh) return nullptr;
  std::unique_lock lock(mutex);
  if (const auto found = known.find(collation.locale); found != known.end()) return found->second;
  lock.unlock();
  std::string map = backend.weigh({collation});
  lock.lock();
  if (known.size() == most_locales_kept) known.clear();
  return known[collation.locale] =
             map.empty() ? nullptr : std::make_shared<const std::string>(std::move(map));
}

Numbers order_on_host(std::span<const std::string_view> texts, plan::Collation collation,
                      const Backend& backend, const std::stop_token& cancel) {
  Numbers order(texts.size());
  if (texts.size() <= 1) return order;
  if (backend.rank && collation != plan::bytewise) {
    const Numbers ranks = backend.rank({collation, {texts.begin(), texts.end()}});
    for (std::uint32_t i = 0; i < order.size(); ++i) order.at(ranks.at(i)) = i;
    return order;
  }
  std::iota(order.begin(), order.end(), 0);
  tbb::parallel_sort(order, [&](std::uint32_t left, std::uint32_t right) {
    if (cancel.stop_requested()) throw device::cancelled();
    return texts[left] < texts[right];
  });
  return order;
}

std::vector<bool> are_in_order(std::size_t pairs, const PairAt& pair_at, plan::Collation collation,
                               const Backend& backend) {
  // One long text may be in every pair.
  constexpr std::size_t most_bytes_at_once = 4 << 20;
  std::vector<bool> in_order;
  while (in_order.size() < pairs) {
    if (!backend.rank || collation == plan::bytewise) {
      const auto [first, second] = pair_at(in_order.size());
      in_order.push_back(first < second);
      continue;
    }
    protocol::RankTexts request{collation, {}, true};
    for (std::size_t i = in_order.size(), bytes = 0; i < pairs && bytes < most_bytes_at_once; ++i) {
      for (const std::string_view text : pair_at(i))
        bytes += sizeof(std::string) + request.texts.emplace_back(text).size();
    }
    const std::size_t count = request.texts.size();
    const std::vector<std::uint32_t> ranks = backend.rank(std::move(request));
    for (std::size_t i = 0; i < count; i += 2) in_order.push_back(ranks.at(i) < ranks.at(i + 1));
  }
  return in_order;
}

// A few things are placed first, and bound the others. Things often lie close together, as all
// names that begin with one doubtful character do, and most then need no comparison at all.
Numbers search_together(Bounds bounds, const ComeBefore& come_before) {
  auto& [least, most] = bounds;
  const std::size_t things = least.size();
  constexpr std::uint64_t thinning = 16;
  std::uint64_t stride = 1;
  while (stride * thinning * thinning < things) stride *= thinning;
  for (; stride != 0; stride /= thinning) {
    for (std::size_t i = 1; i < things; ++i) {
      least[i] = std::max(least[i], least[i - 1]);
      most[things - 1 - i] = std::min(most[things - 1 - i], most[things - i]);
    }
    for (;;) {
      std::vector<Probe> probes;
      for (std::uint64_t i = 0; i < things; i += stride) {
        if (least[i] < most[i])
          probes.push_back({std::midpoint(least[i], most[i]), static_cast<std::uint32_t>(i)});
      }
      if (probes.empty()) break;
      const std::vector<bool> is_earlier = come_before(probes);
      for (std::size_t i = 0; const auto [item, thing] : probes) {
        (is_earlier[i] ? least : most)[thing] = is_earlier[i] ? item + 1 : item;
        ++i;
      }
    }
  }
  // Another type's operator may be no order at all, and the places must ascend even so.
  std::ranges::sort(least);
  return std::move(least);
}

bool sorts_before(std::string_view left, std::string_view right, plan::Collation collation,
                  const Backend& backend) {
  if (!backend.rank || collation == plan::bytewise) return left < right;
  return backend.rank({collation, {std::string(left), std::string(right)}}).at(0) == 0;
}

}  // namespace pg_gpu::engine

#include "engine/exec/text_order.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "device/failure.h"
#include "kernels/characters.h"

namespace pg_gpu::engine {
namespace {

using kernel::CharacterMap;
using Codes = std::vector<std::uint32_t>;

// The backend sorts these sooner than it would weigh the characters.
constexpr std::size_t few_texts = 256;
constexpr std::size_t most_locales_kept = 64;

// A text with as many of its first weights as a number holds, which decide most comparisons.
struct Abbreviated {
  UInt128 weights = 0;
  std::uint32_t code = 0;
  bool is_doubtful = false;
};

Abbreviated abbreviate(std::uint32_t code, kernel::Text text, std::uint32_t first,
                       CharacterMap map) {
  Abbreviated result{0, code};
  kernel::Characters lead(text, first);
  for (int i = 0; i < 8; ++i) result.weights = result.weights << 16 | map[lead.take()];
  for (kernel::Characters all(text); all.are_left() && !result.is_doubtful;)
    result.is_doubtful = map[all.take()] == CharacterMap::doubtful;
  return result;
}

class Sorter {
 public:
  Sorter(const codegen::Dictionary& dictionary, plan::Collation collation, const Backend& backend,
         const std::stop_token& cancel)
      : dictionary_(dictionary), collation_(collation), backend_(backend), cancel_(cancel) {}

  Codes sorted(Codes codes) const {
    if (collation_ == plan::bytewise) {
      sort(codes, [&](std::uint32_t left, std::uint32_t right) { return precedes(left, right); });
      return codes;
    }
    const Weights weights = codes.size() > few_texts ? weights_of(collation_, backend_) : nullptr;
    if (!weights) return sorted_in_backend(codes);
    return sorted_by_weights(codes, {reinterpret_cast<std::uint64_t>(weights->data())});
  }

  // Of two sorted lists.
  Codes merged(const Codes& many, const Codes& few) const {
    if (many.size() < few.size()) return merged(few, many);
    Codes all;
    all.reserve(many.size() + few.size());
    std::size_t next = 0;
    const Codes places = places_among(many, few);
    for (std::size_t i = 0; i < few.size(); ++i) {
      while (next < places[i]) all.push_back(many[next++]);
      all.push_back(few[i]);
    }
    while (next < many.size()) all.push_back(many[next++]);
    return all;
  }

 private:
  kernel::Text text(std::uint32_t code) const {
    return kernel::text_at(dictionary_.host_address(code));
  }

  bool precedes(std::uint32_t left, std::uint32_t right) const {
    return dictionary_.text(left) < dictionary_.text(right);
  }

  template <typename Element, typename Less>
  void sort(std::vector<Element>& elements, const Less& less) const {
    tbb::parallel_sort(elements, [&](const Element& left, const Element& right) {
      if (cancel_.stop_requested()) throw device::cancelled();
      return less(left, right);
    });
  }

  Codes sorted_in_backend(const Codes& codes) const {
    if (codes.size() <= 1) return codes;
    protocol::RankTexts request{collation_, {}};
    request.texts.reserve(codes.size());
    for (const std::uint32_t code : codes) request.texts.emplace_back(dictionary_.text(code));
    const std::vector<std::uint32_t> ranks = backend_.rank(std::move(request));
    Codes order(codes.size());
    for (std::size_t i = 0; i < codes.size(); ++i) order.at(ranks.at(i)) = codes[i];
    return order;
  }

  // The bytes of the characters that all begin with.
  std::uint32_t common_prefix(const Codes& codes) const {
    const kernel::Text first = text(codes.front());
    std::uint32_t length = first.length;
    for (const std::uint32_t code : codes) length = common_bytes({first.bytes, length}, text(code));
    while (length < first.length && !kernel::starts_character(first[length])) --length;
    return length;
  }

  Codes sorted_by_weights(const Codes& codes, CharacterMap map) const {
    const std::uint32_t prefix = common_prefix(codes);
    std::vector<Abbreviated> texts(codes.size());
    tbb::parallel_for(std::size_t{0}, codes.size(), [&](std::size_t i) {
      texts[i] = abbreviate(codes[i], text(codes[i]), prefix, map);
    });
    Codes undecided;
    std::erase_if(texts, [&](const Abbreviated& each) {
      if (each.is_doubtful) undecided.push_back(each.code);
      return each.is_doubtful;
    });
    const auto less = [&](const Abbreviated& left, const Abbreviated& right) {
      if (left.weights != right.weights) return left.weights < right.weights;
      return compare_weights(text(left.code), text(right.code), map) == -1;
    };
    sort(texts, less);
    // Of texts that differ only in accents or case, the weights can place no more than one.
    Codes decided;
    for (std::size_t i = 0; i < texts.size(); ++i)
      (i == 0 || less(texts[i - 1], texts[i]) ? decided : undecided).push_back(texts[i].code);
    if (undecided.size() > codes.size() / texts_for_an_undecided) return sorted_in_backend(codes);
    return merged(decided, sorted_in_backend(undecided));
  }

  Codes places_among(const Codes& order, const Codes& sought) const {
    return search_together(order.size(), sought.size(), [&](const std::vector<Probe>& probes) {
      const auto pair_at = [&](std::size_t i) {
        return std::array{dictionary_.text(order[probes[i].item]),
                          dictionary_.text(sought[probes[i].thing])};
      };
      return are_in_order(probes.size(), pair_at, collation_, backend_);
    });
  }

  const codegen::Dictionary& dictionary_;
  plan::Collation collation_;
  const Backend& backend_;
  const std::stop_token& cancel_;
};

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

DictionaryVersion::Codes sorted_codes(const DictionaryVersion& dictionary,
                                      plan::Collation collation, const Backend& backend,
                                      const std::stop_token& cancel) {
  if (!backend.rank) collation = plan::bytewise;
  const Sorter sorter(dictionary, collation, backend, cancel);
  return dictionary.sorted_codes(collation, [&](const Codes& known) {
    // Placing a text in the backend costs as much as sorting many by their weights.
    const bool has_few_new = dictionary.size() - known.size() < known.size() / 32;
    const std::uint32_t first = has_few_new ? known.size() : 0;
    Codes codes(dictionary.size() - first);
    std::iota(codes.begin(), codes.end(), first);
    codes = sorter.sorted(std::move(codes));
    return has_few_new ? sorter.merged(known, codes) : codes;
  });
}

std::vector<bool> are_in_order(std::size_t pairs, const PairAt& pair_at, plan::Collation collation,
                               const Backend& backend) {
  // One long text may be in every pair.
  constexpr std::size_t most_bytes_at_once = 4 << 20;
  std::vector<bool> in_order;
  while (in_order.size() < pairs) {
    if (collation == plan::bytewise) {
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
Codes search_together(std::uint32_t items, std::uint32_t things, const ComeBefore& come_before) {
  constexpr std::uint64_t thinning = 16;
  std::uint64_t stride = 1;
  while (stride * thinning * thinning < things) stride *= thinning;
  Codes least(things, 0);
  Codes most(things, items);
  for (; stride != 0; stride /= thinning) {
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
    for (std::uint32_t i = 1; i < things; ++i) {
      least[i] = std::max(least[i], least[i - 1]);
      most[things - 1 - i] = std::min(most[things - 1 - i], most[things - i]);
    }
  }
  return least;
}

bool sorts_before(std::string_view left, std::string_view right, plan::Collation collation,
                  const Backend& backend) {
  if (!backend.rank || collation == plan::bytewise) return left < right;
  return backend.rank({collation, {std::string(left), std::string(right)}}).at(0) == 0;
}

}  // namespace pg_gpu::engine

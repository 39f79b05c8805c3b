#include "engine/exec/text_order.h"

#include <algorithm>
#include <numeric>

namespace pg_gpu::engine {
namespace {

std::vector<std::uint32_t> sort_by_bytes(const codegen::Dictionary& dictionary,
                                         device::Queue& queue) {
  std::vector<std::uint32_t> codes(dictionary.size());
  std::iota(codes.begin(), codes.end(), 0);
  std::uint16_t comparisons = 0;
  std::sort(codes.begin(), codes.end(), [&](std::uint32_t left, std::uint32_t right) {
    if (++comparisons == 0) queue.wait();  // Which throws once the run is cancelled.
    return dictionary.text(left) < dictionary.text(right);
  });
  return codes;
}

std::vector<std::uint32_t> sort_in_backend(const codegen::Dictionary& dictionary,
                                           plan::Collation collation, const Backend& backend) {
  protocol::RankTexts request{collation, {}};
  request.texts.reserve(dictionary.size());
  for (std::uint32_t code = 0; code < dictionary.size(); ++code) {
    request.texts.emplace_back(dictionary.text(code));
  }
  const std::vector<std::uint32_t> ranks = backend.rank(std::move(request));
  std::vector<std::uint32_t> codes(dictionary.size());
  for (std::uint32_t code = 0; code < codes.size(); ++code) codes.at(ranks.at(code)) = code;
  return codes;
}

}  // namespace

DictionaryVersion::Codes sorted_codes(const DictionaryVersion& dictionary,
                                      plan::Collation collation, const Backend& backend,
                                      device::Queue& queue) {
  if (!backend.rank) collation = plan::bytewise;
  return dictionary.sorted_codes(collation, [&] {
    return collation == plan::bytewise ? sort_by_bytes(dictionary, queue)
                                       : sort_in_backend(dictionary, collation, backend);
  });
}

bool sorts_before(std::string_view left, std::string_view right, plan::Collation collation,
                  const Backend& backend) {
  if (!backend.rank || collation == plan::bytewise) return left < right;
  return backend.rank({collation, {std::string(left), std::string(right)}}).at(0) == 0;
}

}  // namespace pg_gpu::engine

#pragma once

// What the engine asks the backend about the order of texts.

#include <array>
#include <memory>
#include <span>
#include <stop_token>

#include "engine/exec/backend.h"

namespace pg_gpu::engine {

// A kernel::CharacterMap; or null, if the collation has none.
using Weights = std::shared_ptr<const std::string>;
// Only the first call for a locale asks the backend, which takes about a tenth of a second.
Weights weights_of(plan::Collation collation, const Backend& backend);

// The numbers of distinct texts, in their order.
std::vector<std::uint32_t> order_on_host(std::span<const std::string_view> texts,
                                         plan::Collation collation, const Backend& backend,
                                         const std::stop_token& cancel);

// For so many pairs of texts that differ, whether the first comes first.
using PairAt = std::function<std::array<std::string_view, 2>(std::size_t)>;
std::vector<bool> are_in_order(std::size_t pairs, const PairAt& pair_at, plan::Collation collation,
                               const Backend& backend);

// Binary searches for sorted things among sorted items. They take their steps together, so that
// each step is one call of the backend. `come_before` says of each probe whether its item comes
// before its thing. Returns for each thing how many items do, which must lie within its bounds.
struct Bounds {
  std::vector<std::uint32_t> least;
  std::vector<std::uint32_t> most;
};
struct Probe {
  std::uint32_t item;
  std::uint32_t thing;
};
using ComeBefore = std::function<std::vector<bool>(const std::vector<Probe>&)>;
std::vector<std::uint32_t> search_together(Bounds bounds, const ComeBefore& come_before);

// Of two texts that differ.
bool sorts_before(std::string_view left, std::string_view right, plan::Collation collation,
                  const Backend& backend);

}  // namespace pg_gpu::engine

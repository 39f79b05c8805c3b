#pragma once

// The field's text formats, as rows. Variables and values are numbers from 0. Functions with the
// same variables are added up, and a variable that is in none gets one of zeros. Both readers throw
// ProblemError, which names the line.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "solver/constraints.h"

namespace pg_gpu::solver {

using Numbers = std::span<const std::uint32_t>;
using RowSink = std::function<void(Numbers variables, Numbers values, Utility utility)>;

// A short text can stand for very many.
inline constexpr std::uint64_t most_rows_read = std::uint64_t{1} << 24;

// Returns the upper bound on the total, if there is one that the rows can add up to.
using Reader = std::optional<Utility>(std::string_view text, const RowSink& sink);

// Each row has a cost, to be minimised. One that reaches the upper bound is left out.
std::optional<Utility> read_wcsp(std::string_view text, const RowSink& sink);

// Each row has the natural logarithm of an entry, to be maximised. A zero is left out.
std::optional<Utility> read_uai(std::string_view text, const RowSink& sink);

}  // namespace pg_gpu::solver

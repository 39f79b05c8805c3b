#pragma once

#include <string>
#include <variant>

#include "plan/type.h"
#include "solver/constraints.h"

namespace pg_gpu::solver {

// Exact if all utilities are whole numbers that a bigint can hold.
using Total = std::variant<Int128, double>;

bool is_bigint(Utility utility);
Total as_total(Utility utility);
bool is_below(Total total, Utility bound);
// As numeric reads it. Only an integer of over 64 bits is rounded.
std::string text_of(Total total);

}  // namespace pg_gpu::solver

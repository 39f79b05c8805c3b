#include "solver/total.h"

#include <array>
#include <charconv>
#include <cmath>

namespace pg_gpu::solver {

bool is_bigint(Utility utility) {
  return utility == std::trunc(utility) && utility >= -0x1p63L && utility < 0x1p63L;
}

Total as_total(Utility utility) {
  if (is_bigint(utility)) return static_cast<Int128>(utility);
  return static_cast<double>(utility);
}

bool is_below(Total total, Utility bound) {
  if (const double* rounded = std::get_if<double>(&total)) {
    return *rounded < static_cast<double>(bound);
  }
  return static_cast<Utility>(std::get<Int128>(total)) < bound;
}

std::string text_of(Total total) {
  std::array<char, 48> digits{};
  if (const Int128* whole = std::get_if<Int128>(&total)) {
    std::to_chars(digits.begin(), digits.end(), static_cast<Utility>(*whole),
                  std::chars_format::fixed);
  } else {
    std::to_chars(digits.begin(), digits.end(), std::get<double>(total));
  }
  return digits.data();
}

}  // namespace pg_gpu::solver

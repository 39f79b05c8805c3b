#include "codegen/ir/term.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace pg_gpu::codegen {

const char* name_of(Word word) {
  constexpr std::array names{"bool", "i32", "i64", "i128", "f32", "f64"};
  return names.at(static_cast<std::size_t>(word));
}

Bounds hull(Bounds left, Bounds right) {
  return {std::min(left.min, right.min), std::max(left.max, right.max)};
}

Bounds clamp(Bounds bounds, Bounds limits) {
  return {std::clamp(bounds.min, limits.min, limits.max),
          std::clamp(bounds.max, limits.min, limits.max)};
}

Word word_for(Bounds bounds) {
  if (bounds_of<std::int32_t>.contains(bounds)) return Word::i32;
  return bounds_of<std::int64_t>.contains(bounds) ? Word::i64 : Word::i128;
}

int bit_length(UInt128 value) {
  int bits = 0;
  for (; value != 0; value >>= 1) ++bits;
  return bits;
}

std::string Term::as(Word wanted) const {
  return wanted == word ? text : fmt::format("{}({})", name_of(wanted), text);
}

Term literal(Int128 value) {
  const Bounds bounds{value, value};
  const Word word = word_for(bounds);
  const auto low = static_cast<std::uint64_t>(value);
  const auto high = static_cast<std::uint64_t>(value >> 64);
  if (word == Word::i128) return {fmt::format("wide({}ULL, {}ULL)", low, high), word, bounds};
  if (word == Word::i32 && value >= 0) return {std::to_string(low), word, bounds};
  return {fmt::format("{}({}ULL)", name_of(word), low), word, bounds};
}

Flag negation(const Flag& flag) {
  if (flag == always) return never;
  if (flag == never) return always;
  return flag.starts_with('!') ? flag.substr(1) : '!' + flag;
}

}  // namespace pg_gpu::codegen

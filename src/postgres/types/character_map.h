#pragma once

// Writes a kernel::CharacterMap, which travels as the bytes of a string.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "kernels/characters.h"

namespace pg_gpu::postgres {

// For each code point up to CharacterMap::mapped, which stands for all the others.
using CharacterEntries = std::vector<std::uint16_t>;

inline constexpr std::uint16_t doubtful = kernel::CharacterMap::doubtful;

struct CharacterRange {
  char32_t first;
  char32_t last;
};

CharacterEntries all_doubtful();
std::string in_utf8(char32_t character);
// Throws PostgresError.
std::vector<std::uint32_t> code_points_of(const std::string& text);

// The width is that of a row of an automaton's transitions.
std::string encode_map(const CharacterEntries& entries, std::uint16_t width = 0,
                       std::span<const std::uint16_t> appendix = {});

}  // namespace pg_gpu::postgres

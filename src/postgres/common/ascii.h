#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace pg_gpu::postgres {

// For shared memory, whose texts are shown in databases of any encoding. It ends in a zero.
template <std::size_t size>
void store_as_ascii(std::array<char, size>& target, std::string_view text) {
  target = {};
  std::ranges::replace_copy_if(
      text.substr(0, size - 1), target.begin(), [](char byte) { return (byte & 0x80) != 0; }, '?');
}

}  // namespace pg_gpu::postgres

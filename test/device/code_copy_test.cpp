#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/numbers.h"
#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using device::Lifetime;

// The low bits of each code, end to end.
std::vector<std::uint8_t> laid_out(const std::vector<UInt128>& codes, int bits) {
  std::vector<std::uint8_t> bytes(codes.size() * bits / 8);
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit)
    bytes[bit / 8] |= static_cast<int>(codes[bit / bits] >> bit % bits & 1) << bit % 8;
  return bytes;
}

TEST(CodeCopy, KeepsEveryCodeAtAnyGreaterNumberOfBitsAndLowerBase) {
  const auto queue = shared_engine().engine().device().make_queue();
  constexpr std::uint32_t rows = 8192;
  constexpr std::uint32_t stretch = 41;  // More of them than fit one launch.
  constexpr std::array<std::uint8_t, 11> sizes{0, 3, 8, 11, 16, 23, 32, 33, 47, 64, 128};
  for (const std::uint8_t from : sizes) {
    std::vector<UInt128> codes(rows, 1);
    for (std::uint32_t row = 0; from != 0 && row < rows; ++row)
      codes[row] = row % 7 == 0 ? 0 : kernel::mix(0, row) >> (65 - std::min<int>(from, 64));
    const std::vector<std::uint8_t> old = laid_out(codes, from);
    const device::Buffer source = queue->allocate(old.size(), Lifetime::work);
    queue->upload(source.data(), old.data(), old.size());
    for (UInt128& code : codes) code += code == 0 ? 0 : 3;
    std::ranges::rotate(codes, codes.begin() + rows / 2);
    for (const std::uint8_t to : sizes) {
      if (to == 0 || to < from) continue;
      std::vector<std::uint8_t> fresh(std::size_t{rows} * to / 8);
      const device::Buffer target = queue->allocate(fresh.size(), Lifetime::work);
      queue->fill(target.data(), target.size(), 0xA5);
      std::vector<kernel::CodeCopy> copies{
          {3, source.data(), target.data(), rows / 2, 0, rows / 2, from, to}};
      for (std::uint32_t row = 0; row < rows / 2; row += stretch) {
        copies.push_back({3, source.data(), target.data(), row, rows / 2 + row,
                          std::min(stretch, rows / 2 - row), from, to});
      }
      queue->copy_codes(copies);
      queue->download(fresh.data(), target.data(), target.size());
      queue->wait();
      ASSERT_EQ(fresh, laid_out(codes, to)) << +from << " to " << +to << " bits";
    }
  }
}

}  // namespace
}  // namespace pg_gpu::support

#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <vector>

#include "column/packed.h"
#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using column::Packed;
using device::Lifetime;

TEST(CodeCopy, KeepsEveryValueAtAnyGreaterWidthAndLowerBase) {
  const auto queue = shared_engine().engine().device().make_queue();
  constexpr std::uint32_t rows = 20'000;
  constexpr std::uint32_t stretch = 101;  // More of them than fit one launch.
  constexpr std::array<std::uint8_t, 6> widths{0, 1, 2, 4, 8, 16};
  for (const std::uint8_t from : widths) {
    std::vector<std::optional<Int128>> values(rows, 50);
    for (std::uint32_t row = 0; from != 0 && row < rows; ++row)
      values[row] = row % 7 == 0 ? std::nullopt : std::optional<Int128>(50 + row % 200);
    const Packed old = column::pack(values, {50, from != 0 ? 249 : 50, from != 0}, from);
    const device::Buffer source = queue->allocate(old.codes.size(), Lifetime::work);
    queue->upload(source.data(), old.codes.data(), old.codes.size());
    for (const std::uint8_t to : widths) {
      if (to == 0 || to < from) continue;
      const device::Buffer target = queue->allocate(std::size_t{rows} * to, Lifetime::work);
      std::vector<kernel::CodeCopy> copies;
      for (std::size_t row = 0; row < rows; row += copies.back().rows) {
        const auto count = static_cast<std::uint32_t>(row < rows / 2 ? stretch : rows - row);
        copies.push_back(
            {3, source.data() + row * from, target.data() + row * to, count, from, to});
      }
      queue->copy_codes(copies);
      Packed fresh{{47, 249, true}, to, std::vector<std::byte>(target.size())};
      queue->download(fresh.codes.data(), target.data(), target.size());
      queue->wait();
      for (std::uint32_t row = 0; row < rows; ++row)
        ASSERT_EQ(fresh[row], values[row]) << +from << " to " << +to << " bytes, row " << row;
    }
  }
}

}  // namespace
}  // namespace pg_gpu::support

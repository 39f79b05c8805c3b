#include "engine/results/printer.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "device/failure.h"
#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using kernel::Output;
using plan::Kind;

const column::RowFormat csv{
    kernel::RowLayout::csv,
    {{0, Output::integer}, {1, Output::numeric}, {2, Output::floating}, {3, Output::bytes}},
    ',',
    '"',
    '"'};

// Each text ends in a quote, which must be doubled.
MadeTable table_of(std::int64_t rows, std::size_t text_bytes) {
  const auto quoted = [=](std::int64_t row) -> plan::Value {
    if (row % 3 == 0) return plan::Null{};
    return std::string(text_bytes + row % 9, 'x') + '"';
  };
  return {rows,
          {{{Kind::int64}, [](std::int64_t row) { return -row; }},
           {{Kind::numeric}, [](std::int64_t row) { return plan::Decimal{row, 3}; }},
           {{Kind::float64}, [](std::int64_t row) { return static_cast<double>(row) / 7; }},
           {{Kind::text}, quoted}}};
}

std::string csv_line(std::int64_t row, std::size_t text_bytes) {
  const std::string field = '"' + std::string(text_bytes + row % 9, 'x') + R"(""")";
  return fmt::format("{},{}.{:03},{},{}\n", -row, row / 1000, row % 1000,
                     static_cast<double>(row) / 7, row % 3 == 0 ? "" : field);
}

protocol::PrintedRows printed(std::int64_t rows, std::size_t text_bytes) {
  return engine::print_leading_rows(*shared_engine().engine().processor().borrow_queue(),
                                    table_of(rows, text_bytes).batch(0, rows), csv);
}

TEST(Printer, PrintsAsManyRowsAsFitAMessage) {
  constexpr std::int64_t rows = 5000;
  for (const std::size_t text_bytes : {0, 250, 2000}) {
    const auto [bytes, sizes] = printed(rows, text_bytes);
    EXPECT_EQ(sizes.size() == rows, text_bytes < 2000);
    ASSERT_GT(sizes.size(), 1000);
    std::size_t offset = 0;
    for (std::int64_t row = 0; row < std::ssize(sizes); offset += sizes[row++])
      ASSERT_EQ(bytes.substr(offset, sizes[row]), csv_line(row, text_bytes));
    EXPECT_EQ(offset, bytes.size());
  }
}

TEST(Printer, RefusesAVeryLongRowOrManyLongOnes) {
  EXPECT_EQ(printed(2, 100'000).sizes.size(), 2);
  EXPECT_THROW(printed(2, 200'000), device::RunFailure);
  EXPECT_THROW(printed(100, 20'000), device::RunFailure);
}

}  // namespace
}  // namespace pg_gpu::support

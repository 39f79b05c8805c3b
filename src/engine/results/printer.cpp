#include "engine/results/printer.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "column/printing.h"
#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

using device::Buffer;
using device::Lifetime;
using kernel::u32;

constexpr u32 bytes_at_once = 2 << 20;

// Its buffers go with it, once no work is left that uses them.
class Printer final : private column::Placer {
 public:
  explicit Printer(device::Queue& queue) : queue_(queue) {}
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;
  ~Printer() override { queue_.abandon(); }

  void load(const column::Batch& batch, const column::RowFormat& format) {
    std::vector<kernel::PrintedColumn> columns;
    for (const column::RowFormat::Field& field : format.fields) {
      const column::Column& column = batch.columns.at(field.column);
      if (!column::can_print(column, field.output))
        throw device::unrepresentable("a numeric has too many digits");
      columns.push_back(column::printed_column(column, field, 0, *this));
    }
    printer_ = column::printer_for(format, *this);
    printer_.columns =
        kernel::at_address<const kernel::PrintedColumn>(place(std::as_bytes(std::span(columns))));
  }

  std::vector<u32> measure(u32 rows) {
    std::vector<u32> sizes(rows);
    const Buffer measured = allocate(rows * sizeof(u32));
    queue_.for_each_row(kernel::MeasureRows{printer_, measured.data<u32>()}, rows);
    queue_.download(sizes.data(), measured.data(), measured.size());
    queue_.wait();
    return sizes;
  }

  std::string print(std::span<const u32> offsets, u32 total) {
    const auto* places = kernel::at_address<const u32>(place(std::as_bytes(offsets)));
    const Buffer printed = allocate(total);
    queue_.for_each_row(kernel::PrintRows{printer_, places, printed.data<kernel::u8>()},
                        offsets.size());
    std::string bytes;
    queue_.download_into(bytes, printed);
    queue_.wait();
    return bytes;
  }

 private:
  Buffer allocate(std::size_t bytes) {
    return buffers_.emplace_back(queue_.allocate(bytes, Lifetime::work));
  }

  std::uint64_t place(std::span<const std::byte> bytes) override {
    const Buffer buffer = allocate(bytes.size());
    queue_.upload(buffer.data(), bytes.data(), bytes.size());
    return buffer.address();
  }

  device::Queue& queue_;
  std::vector<Buffer> buffers_;
  kernel::RowPrinter printer_{};
};

bool are_too_long(const std::vector<u32>& sizes) {
  constexpr std::uint64_t most_average_bytes = 4 << 10;
  constexpr std::uint64_t slack_bytes = 128 << 10;  // For a long row among few others.
  return std::ranges::count(sizes, kernel::MeasureRows::too_long) != 0 ||
         std::reduce(sizes.begin(), sizes.end(), std::uint64_t{0}) >
             slack_bytes + most_average_bytes * sizes.size();
}

}  // namespace

protocol::PrintedRows print_leading_rows(device::Queue& queue, const column::Batch& batch,
                                         const column::RowFormat& format) {
  Printer printer(queue);
  printer.load(batch, format);
  std::vector<u32> sizes = printer.measure(batch.rows);
  if (are_too_long(sizes)) throw device::unrepresentable("its rows are too long");
  std::vector<u32> offsets;
  offsets.reserve(sizes.size());
  u32 total = 0;
  for (u32 row = 0; row < sizes.size() && total < bytes_at_once; total += sizes[row++])
    offsets.push_back(total);
  sizes.resize(offsets.size());
  return {printer.print(offsets, total), std::move(sizes)};
}

}  // namespace pg_gpu::engine

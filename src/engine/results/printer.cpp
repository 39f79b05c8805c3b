#include "engine/results/printer.h"

#include <algorithm>

#include "device/failure.h"

namespace pg_gpu::engine {

using kernel::u32;

void Printer::print(const column::Batch& batch, std::uint32_t first,
                    const std::function<void(protocol::PrintedRows)>& use) {
  const kernel::RowPrinter printer = upload(batch);
  const std::vector<u32> sizes = measure(printer, batch.rows);
  if (std::ranges::count(sizes, kernel::MeasureRows::too_long) != 0)
    throw device::unrepresentable("a row is too long");
  while (first < sizes.size()) {
    protocol::PrintedRows printed = print_some(printer, sizes, first);
    first += printed.sizes.size();
    if (first == sizes.size()) placed_.clear();  // A slow client may keep `use` waiting.
    use(std::move(printed));
  }
}

std::uint64_t Printer::place(std::span<const std::byte> bytes) {
  const device::Buffer& buffer =
      placed_.emplace_back(queue_.allocate(bytes.size(), device::Lifetime::work));
  queue_.upload(buffer.data(), bytes.data(), bytes.size());
  return buffer.address();
}

kernel::RowPrinter Printer::upload(const column::Batch& batch) {
  placed_.clear();
  std::vector<kernel::PrintedColumn> columns;
  for (const column::RowFormat::Field& field : format_.fields) {
    const column::Column& column = batch.columns.at(field.column);
    if (!column::can_print(column, field.output))
      throw device::unrepresentable("a numeric has too many digits");
    columns.push_back(column::printed_column(column, field, 0, *this));
  }
  kernel::RowPrinter printer = column::printer_for(format_, *this);
  printer.columns =
      kernel::at_address<const kernel::PrintedColumn>(place(std::as_bytes(std::span(columns))));
  return printer;
}

std::vector<u32> Printer::measure(const kernel::RowPrinter& printer, std::uint32_t rows) {
  std::vector<u32> sizes(rows);
  const device::Buffer buffer = queue_.allocate(rows * sizeof(u32), device::Lifetime::work);
  queue_.for_each_row(kernel::MeasureRows{printer, buffer.data<u32>()}, rows);
  queue_.download(sizes.data(), buffer.data(), buffer.size());
  queue_.wait();
  return sizes;
}

protocol::PrintedRows Printer::print_some(const kernel::RowPrinter& printer,
                                          std::span<const u32> sizes, std::uint32_t first) {
  constexpr u32 bytes_at_once = 2 << 20;
  std::vector<u32> offsets;
  offsets.reserve(sizes.size() - first);
  u32 total = 0;
  for (u32 row = first; row < sizes.size() && total < bytes_at_once; total += sizes[row++])
    offsets.push_back(total);
  sizes = sizes.subspan(first, offsets.size());

  const device::Buffer places = queue_.allocate(sizes.size_bytes(), device::Lifetime::work);
  const device::Buffer bytes = queue_.allocate(total, device::Lifetime::work);
  queue_.upload(places.data(), offsets.data(), places.size());
  queue_.for_each_row(
      kernel::PrintRows{printer, first, places.data<u32>(), bytes.data<kernel::u8>()},
      sizes.size());
  protocol::PrintedRows printed{std::string(total, 0), {sizes.begin(), sizes.end()}};
  queue_.download(printed.bytes.data(), bytes.data(), total);
  queue_.wait();
  return printed;
}

}  // namespace pg_gpu::engine

#include "engine/results/printer.h"

#include <algorithm>

#include "device/failure.h"

namespace pg_gpu::engine {

using device::Lifetime;
using kernel::u32;

std::uint64_t Printer::place(std::span<const std::byte> bytes) {
  const device::Buffer& buffer =
      placed_.emplace_back(queue_->allocate(bytes.size(), Lifetime::work));
  queue_->upload(buffer.data(), bytes.data(), bytes.size());
  return buffer.address();
}

void Printer::load(const column::Batch& batch, const column::RowFormat& format) {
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

  sizes_.resize(batch.rows);
  const device::Buffer sizes = queue_->allocate(batch.rows * sizeof(u32), Lifetime::work);
  queue_->for_each_row(kernel::MeasureRows{printer_, sizes.data<u32>()}, batch.rows);
  queue_->download(sizes_.data(), sizes.data(), sizes.size());
  queue_->wait();
  if (std::ranges::count(sizes_, kernel::MeasureRows::too_long) != 0)
    throw device::unrepresentable("a row is too long");
}

protocol::PrintedRows Printer::print_from(std::uint32_t first) {
  constexpr u32 bytes_at_once = 2 << 20;
  std::vector<u32> offsets;
  offsets.reserve(sizes_.size() - first);
  u32 total = 0;
  for (u32 row = first; row < sizes_.size() && total < bytes_at_once; total += sizes_[row++])
    offsets.push_back(total);
  const auto sizes = std::span(sizes_).subspan(first, offsets.size());

  const device::Buffer places = queue_->allocate(sizes.size_bytes(), Lifetime::work);
  const device::Buffer bytes = queue_->allocate(total, Lifetime::work);
  queue_->upload(places.data(), offsets.data(), places.size());
  queue_->for_each_row(
      kernel::PrintRows{printer_, first, places.data<u32>(), bytes.data<kernel::u8>()},
      sizes.size());
  protocol::PrintedRows printed{{}, {sizes.begin(), sizes.end()}};
  queue_->download_into(printed.bytes, bytes);
  queue_->wait();
  return printed;
}

}  // namespace pg_gpu::engine

#include "postgres/output/backend_printer.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "column/printing.h"
#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/scratch_memory.h"
#include "postgres/types/datum.h"

extern "C" {
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

using kernel::Output;

// What functions make of so many stays in a core's cache.
constexpr std::size_t values_at_once = 512;
constexpr std::size_t much_memory = 1 << 20;
constexpr int bytes_written_at_once = 128 << 10;

// Prints a column by its type's output or send function.
class FunctionCaller {
 public:
  FunctionCaller(Oid type, bool is_binary) : is_binary_(is_binary) {
    const Oid function = output_function_of(type, is_binary);
    call_postgres([&] { fmgr_info(function, &function_); });
  }

  // Into the current memory context. Returns for how many rows: at least one, but fewer than it is
  // asked for once they have taken much memory.
  std::size_t call(const column::Column& column, std::size_t first, std::size_t rows) {
    texts_.resize(rows);
    return call_postgres([&] {
      std::size_t count = 0;
      for (std::size_t bytes = 0; count < rows && bytes < much_memory; ++count) {
        const auto value = called_by_postgres([&] { return to_datum(column, first + count); });
        texts_[count] = value ? printed(*value) : kernel::Text{};
        bytes += texts_[count].length;
      }
      return count;
    });
  }

  const kernel::Text* texts() const { return texts_.data(); }

 private:
  // A function might use the same buffer for its next value.
  static kernel::Text copy(std::string_view bytes) {
    auto* own = static_cast<char*>(palloc(bytes.size()));
    bytes.copy(own, bytes.size());
    return {reinterpret_cast<const kernel::u8*>(own), static_cast<kernel::u32>(bytes.size())};
  }

  kernel::Text printed(Datum value) {
    if (!is_binary_) return copy(OutputFunctionCall(&function_, value));
    const bytea* sent = SendFunctionCall(&function_, value);
    return copy({VARDATA(sent), VARSIZE(sent) - VARHDRSZ});
  }

  bool is_binary_;
  FmgrInfo function_{};
  std::vector<kernel::Text> texts_;
};

class BackendPrinter {
 public:
  BackendPrinter(std::span<const OutputColumn> columns, const column::RowFormat& format,
                 Destination& destination)
      : format_(format),
        destination_(destination),
        columns_(columns.size()),
        printer_(column::printer_for(format, placer_)),
        bytes_(call_postgres([] { return makeStringInfo(); })) {
    printer_.columns = columns_.data();
    for (std::size_t field = 0; field < columns.size(); ++field)
      callers_.emplace_back(columns[field].type, destination.is_binary(field));
  }

  // Returns how many of them: at least one.
  std::size_t print(column::Stretch stretch) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const column::RowFormat::Field& field = format_.fields[i];
      const column::Column& column = stretch.batch->columns[field.column];
      if (column::can_print(column, field.output)) {
        columns_[i] = column::printed_column(column, field, stretch.first, placer_);
      } else {
        stretch.rows = callers_[i].call(column, stretch.first, stretch.rows);
        columns_[i] = {};
        columns_[i].output = Output::given;
        columns_[i].forces_quotes = field.forces_quotes;
        columns_[i].given = callers_[i].texts();
      }
    }
    for (kernel::u32 row = 0; row < stretch.rows; ++row) append(row);
    return stretch.rows;
  }

  void flush() {
    check_for_interrupts();
    if (sizes_.empty()) return;
    call_postgres(
        [&] { destination_.write({bytes_->data, static_cast<std::size_t>(bytes_->len)}, sizes_); });
    bytes_->len = 0;
    sizes_.clear();
  }

 private:
  void append(kernel::u32 row) {
    std::uint64_t room = printer_.most_bytes(row);
    if (room > much_memory) {
      // It may be near the most that PostgreSQL allows of a row.
      flush();
      kernel::ByteCounter counter;
      printer_.print(counter, row);
      room = std::min<std::uint64_t>(counter.size, INT_MAX);
    }
    if (room >= static_cast<std::uint64_t>(bytes_->maxlen - bytes_->len))
      call_postgres([&] { enlargeStringInfo(bytes_, static_cast<int>(room)); });
    const kernel::ByteWriter start{reinterpret_cast<kernel::u8*>(bytes_->data + bytes_->len)};
    kernel::ByteWriter writer = start;
    printer_.print(writer, row);
    bytes_->len += static_cast<int>(sizes_.emplace_back(writer.since(start)));
    if (bytes_->len >= bytes_written_at_once) flush();
  }

  const column::RowFormat& format_;
  Destination& destination_;
  column::Placer placer_;
  std::vector<FunctionCaller> callers_;
  std::vector<kernel::PrintedColumn> columns_;
  kernel::RowPrinter printer_;
  StringInfo bytes_;
  std::vector<std::uint32_t> sizes_;
};

}  // namespace

Oid output_function_of(Oid type, bool is_binary) {
  return call_postgres([&] {
    Oid function = InvalidOid;
    bool is_varlena = false;
    (is_binary ? getTypeBinaryOutputInfo : getTypeOutputInfo)(type, &function, &is_varlena);
    return function;
  });
}

void print_in_backend(ResultStore& result, std::span<const OutputColumn> columns,
                      const column::RowFormat& format, Destination& destination) {
  const std::size_t most_rows = values_at_once / (columns.size() + 1) + 1;
  column::Stretch stretch = result.next(most_rows);
  if (stretch.rows == 0) return;
  BackendPrinter printer(columns, format, destination);
  ScratchMemory memory;
  while (stretch.rows != 0) {
    const std::size_t count = printer.print(stretch);
    memory.reset();
    check_for_interrupts();
    stretch = count < stretch.rows
                  ? column::Stretch{stretch.batch, stretch.first + count, stretch.rows - count}
                  : result.next(most_rows);
  }
  printer.flush();
}

}  // namespace pg_gpu::postgres

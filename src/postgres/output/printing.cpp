#include "postgres/output/printing.h"

#include <algorithm>

#include "postgres/common/guard.h"
#include "postgres/common/settings.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/output/device_printer.h"
#include "postgres/types/datum.h"
#include "postgres/types/time_zone.h"

extern "C" {
#include "miscadmin.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
}

namespace pg_gpu::postgres {
namespace {

using kernel::Output;

// Under the session's settings.
Output output_of(const OutputColumn& column, bool is_binary) {
  const auto only_if = [](bool holds, Output output) { return holds ? output : Output::given; };
  const bool is_iso = DateStyle == USE_ISO_DATES;
  switch (output_function_of(column.type, is_binary)) {
    case F_BOOLOUT: return Output::boolean;
    case F_INT2OUT:
    case F_INT4OUT:
    case F_INT8OUT: return Output::integer;
    case F_NUMERIC_OUT: return Output::numeric;
    case F_FLOAT4OUT:
    case F_FLOAT8OUT: return only_if(extra_float_digits > 0, Output::floating);
    case F_DATE_OUT: return only_if(is_iso, Output::date);
    case F_TIME_OUT: return Output::time;
    case F_TIMESTAMP_OUT: return only_if(is_iso, Output::timestamp);
    case F_TIMESTAMPTZ_OUT: return only_if(is_iso && session_zone(), Output::timestamptz);
    case F_UUID_OUT: return Output::uuid;
    case F_BYTEAOUT: return only_if(bytea_output == BYTEA_OUTPUT_HEX, Output::hex);
    case F_NUMERIC_SEND: return Output::binary_numeric;
    case F_BOOLSEND:
    case F_CASH_SEND:
    case F_DATE_SEND:
    case F_FLOAT4SEND:
    case F_FLOAT8SEND:
    case F_INT2SEND:
    case F_INT4SEND:
    case F_INT8SEND:
    case F_TIME_SEND:
    case F_TIMESTAMP_SEND:
    case F_TIMESTAMPTZ_SEND: return Output::big_endian;
    case F_BYTEASEND:
    case F_UUID_SEND: return Output::bytes;
    case F_BPCHAROUT:
    case F_BPCHARSEND:
    case F_TEXTOUT:
    case F_TEXTSEND:
    case F_VARCHAROUT:
    case F_VARCHARSEND:
      // Nobody has looked for zero bytes in an opaque one.
      return only_if(!device_type(column.type, column.modifier).value().is_opaque(), Output::bytes);
    default: return Output::given;
  }
}

column::RowFormat format_for(std::span<const OutputColumn> columns,
                             const Destination& destination) {
  column::RowFormat format = destination.format();
  for (std::size_t field = 0; field < columns.size(); ++field) {
    const Output output = output_of(columns[field], destination.is_binary(field));
    format.fields.push_back({columns[field].column, output, destination.forces_quotes(field)});
    if (output == Output::timestamptz) format.zone = session_zone().value();
  }
  return format;
}

// By a sample of the batch that has the next row. A coded text counts for each row that has it.
std::uint64_t text_bytes_of_a_row(ResultStore& result, const column::RowFormat& format) {
  constexpr std::uint64_t sample_rows = 256;
  const column::Batch& batch = result.next_batch();
  std::uint64_t bytes = 0;
  for (const column::RowFormat::Field& field : format.fields) {
    const column::Column& column = batch.columns.at(field.column);
    for (std::uint64_t i = 0; i < sample_rows && field.output >= Output::bytes; ++i) {
      const std::string_view text = column.text(i * batch.rows / sample_rows).value_or("");
      bytes += std::max<std::size_t>(text.size(), column.type.padded_length);
    }
  }
  return bytes / sample_rows;
}

// The rows must go to the device and back, which pays if there is more to do than to copy them.
bool device_pays(ResultStore& result, const column::RowFormat& format) {
  constexpr std::uint64_t least_values = 100'000;
  constexpr std::uint64_t most_bytes_for_a_number = 32;
  constexpr std::uint64_t most_bytes_of_a_row = 1024;
  // The host device takes twice the backend's time for it, and gains only by its threads.
  constexpr std::uint32_t least_host_threads = 8;
  if (forced_piece_bytes() != 0) return true;
  if (result.rows() * format.fields.size() < least_values) return false;
  const auto device = known_device();
  if (!device || (device->kind == "host" && device->threads < least_host_threads)) return false;
  const std::uint64_t numbers = std::ranges::count_if(
      format.fields, [](const auto& field) { return field.output < Output::bytes; });
  const std::uint64_t row_bytes = text_bytes_of_a_row(result, format);
  if (row_bytes > most_bytes_of_a_row) return false;
  if (result.stored().runs.size() > 1) return result.rows() >= least_values;
  return result.rows() * numbers >= least_values && row_bytes <= numbers * most_bytes_for_a_number;
}

}  // namespace

bool is_printed_quickly(Oid type) { return output_of({0, type, -1}, false) < Output::bytes; }

std::uint64_t print_remaining_rows(ResultStore& result, std::span<const OutputColumn> columns,
                                   Destination& destination, bool may_use_device) {
  const std::uint64_t rows = result.rows() - result.position();
  if (rows == 0) return 0;
  const column::RowFormat format = format_for(columns, destination);
  if (may_use_device && device_can_print(result, format) && device_pays(result, format))
    print_on_device(result, format, destination);
  print_in_backend(result, columns, format, destination);
  return rows;
}

}  // namespace pg_gpu::postgres

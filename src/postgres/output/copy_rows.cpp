#include "postgres/output/copy_rows.h"

#include <array>

#include "postgres/common/nodes.h"

extern "C" {
#include "commands/copy.h"
#include "commands/progress.h"
#include "mb/pg_wchar.h"
#include "utils/backend_progress.h"
#include "utils/memutils.h"
}

namespace pg_gpu::postgres {

// These two are private to PostgreSQL's copyto.c, which offers no way to add rows but one slot at a
// time. `can_stand_in` checks the layout, by two pointers whose values it knows.
struct CopyState {
  enum Destination : int { file, client };  // NOLINT(performance-enum-size): as in C.

#if PG_VERSION_NUM >= 180000
  const void* routine;
#endif
  Destination destination;
  FILE* stream;
  StringInfo row;
  int encoding;
  bool transcodes;
  bool embeds_ascii;
  Relation table;
  QueryDesc* query;
  List* columns;
  char* file_name;
  bool is_program;
#if PG_VERSION_NUM >= 190000
  bool has_json_row;
  StringInfo json_row;
  TupleDesc json_description;
  Datum* json_values;
  bool* json_nulls;
#endif
#if PG_VERSION_NUM >= 160000
  void* callback;
#endif
  CopyFormatOptions options;
  Node* condition;
#if PG_VERSION_NUM >= 190000
  List* partitions;
#endif
  MemoryContext memory;
  FmgrInfo* functions;
  MemoryContext row_memory;
  uint64 bytes;
};

struct CopyReceiver {
  DestReceiver methods;
  CopyState* state;
  uint64 rows;
};

namespace {

enum class Format : std::uint8_t { text, csv, binary, other };

Format format_of(const CopyFormatOptions& options) {
#if PG_VERSION_NUM >= 190000
  switch (options.format) {
    case COPY_FORMAT_TEXT: return Format::text;
    case COPY_FORMAT_CSV: return Format::csv;
    case COPY_FORMAT_BINARY: return Format::binary;
    default: return Format::other;
  }
#else
  if (options.binary) return Format::binary;
  return options.csv_mode ? Format::csv : Format::text;
#endif
}

}  // namespace

bool CopyRows::can_stand_in(const QueryDesc& query) {
  if (query.dest->mydest != DestCopyOut ||
      query.dest->receiveSlot != CreateCopyDestReceiver()->receiveSlot) {
    return false;
  }
  const CopyState& state = *as<CopyReceiver>(query.dest)->state;
  return state.query == &query &&
         state.memory == MemoryContextGetParent(query.estate->es_query_cxt) &&
         format_of(state.options) != Format::other &&
         (state.destination == CopyState::client ||
          (state.destination == CopyState::file && !state.is_program)) &&
         (state.encoding == GetDatabaseEncoding() || state.encoding == PG_SQL_ASCII) &&
         client_needs_no_conversion();
}

CopyRows::CopyRows(DestReceiver* own) : own_(*as<CopyReceiver>(own)) {}

column::RowFormat CopyRows::format() const {
  const CopyFormatOptions& options = own_.state->options;
  if (format_of(options) == Format::binary) return {};
  column::RowFormat format{.layout = kernel::RowLayout::text,
                           .delimiter = options.delim[0],
                           .null = std::string(options.null_print, options.null_print_len)};
  if (format_of(options) == Format::csv) {
    format.layout = kernel::RowLayout::csv;
    format.quote = options.quote[0];
    format.escape = options.escape[0];
  }
  return format;
}

bool CopyRows::is_binary(std::size_t /*field*/) const {
  return format_of(own_.state->options) == Format::binary;
}

bool CopyRows::forces_quotes(std::size_t field) const {
  return own_.state->options.force_quote_flags[field];
}

void CopyRows::write(std::string_view rows, std::span<const std::uint32_t> sizes) {
  CopyState& state = *own_.state;
  if (state.destination == CopyState::client) {
    send_to_client('d', rows, sizes);
  } else if (fwrite(rows.data(), rows.size(), 1, state.stream) != 1 || ferror(state.stream) != 0) {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not write to COPY file: %m"));
  }
  constexpr std::array<int, 2> counters{PROGRESS_COPY_BYTES_PROCESSED,
                                        PROGRESS_COPY_TUPLES_PROCESSED};
  const std::array values{static_cast<int64>(state.bytes += rows.size()),
                          static_cast<int64>(own_.rows += sizes.size())};
  pgstat_progress_update_multi_param(counters.size(), counters.data(), values.data());
}

}  // namespace pg_gpu::postgres

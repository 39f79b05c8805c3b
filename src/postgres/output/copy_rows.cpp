#include "postgres/output/copy_rows.h"

#include <algorithm>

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
#if PG_VERSION_NUM >= 160000
  void* callback;
#endif
  CopyFormatOptions options;
  Node* condition;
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

constexpr int bytes_at_once = 256 << 10;

// The letters that stand for the control characters from \b on.
constexpr std::string_view letters = "btnvfr";

std::string_view since(StringInfo out, int start) {
  return {out->data + start, out->data + out->len};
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
         (state.destination == CopyState::client ||
          (state.destination == CopyState::file && !state.is_program)) &&
         (state.encoding == GetDatabaseEncoding() || state.encoding == PG_SQL_ASCII) &&
         client_needs_no_conversion();
}

CopyRows::CopyRows(DestReceiver* own) : own_(*as<CopyReceiver>(own)) {
  const CopyFormatOptions& options = own_.state->options;
  const auto note = [&](char byte) { is_special_[static_cast<unsigned char>(byte)] = true; };
  if (options.binary) return;
  for (const char byte : {options.delim[0], '\n', '\r', options.csv_mode ? options.quote[0] : '\\'})
    note(byte);
  if (!options.csv_mode) std::ranges::for_each(std::string_view("\b\t\v\f"), note);
}

bool CopyRows::is_binary(std::size_t /*field*/) const { return own_.state->options.binary; }

std::string_view CopyRows::take_back(int start) {
  plain_->len = 0;
  append_bytes(plain_, since(out_, start));
  out_->len = start;
  return since(plain_, 0);
}

void CopyRows::escape(int start) {
  for (const char byte : take_back(start)) {
    const bool is_special = is_special_[static_cast<unsigned char>(byte)];
    if (is_special) *reserve(out_, 1) = '\\';
    *reserve(out_, 1) = byte >= '\b' && byte <= '\r' ? letters[byte - '\b'] : byte;
  }
}

void CopyRows::quote(int start) {
  const char mark = own_.state->options.quote[0];
  const char escape_mark = own_.state->options.escape[0];
  const std::string_view value = take_back(start);
  *reserve(out_, 1) = mark;
  for (const char byte : value) {
    if (byte == mark || byte == escape_mark) *reserve(out_, 1) = escape_mark;
    *reserve(out_, 1) = byte;
  }
  *reserve(out_, 1) = mark;
}

void CopyRows::append_line(std::span<Field> fields, column::Row row) {
  const CopyFormatOptions& options = own_.state->options;
  const std::string_view null(options.null_print, options.null_print_len);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (i != 0) *reserve(out_, 1) = options.delim[0];
    const int start = out_->len;
    if (!fields[i].output.append(out_, row.batch->columns[fields[i].column], row.number)) {
      append_bytes(out_, null);
      continue;
    }
    const std::string_view value = since(out_, start);
    const bool has_special = std::ranges::any_of(
        value, [&](char byte) { return is_special_[static_cast<unsigned char>(byte)]; });
    if (!options.csv_mode) {
      if (has_special) escape(start);
    } else if (has_special || options.force_quote_flags[i] || value == null ||
               (fields.size() == 1 && value == "\\.")) {
      quote(start);
    }
  }
  *reserve(out_, 1) = '\n';
}

void CopyRows::add(std::span<Field> fields, column::Row row) {
  CopyState& state = *own_.state;
  state.options.binary ? append_counted(out_, fields, row) : append_line(fields, row);
  ++own_.rows;
  // A client expects a message for each row.
  if (state.destination == CopyState::client || out_->len >= bytes_at_once) finish();
}

void CopyRows::finish() {
  CopyState& state = *own_.state;
  if (out_->len == 0) return;
  if (state.destination == CopyState::client) {
    sender_.send('d', *out_);
  } else if (fwrite(out_->data, out_->len, 1, state.stream) != 1 || ferror(state.stream) != 0) {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not write to COPY file: %m"));
  }
  state.bytes += std::exchange(out_->len, 0);
  constexpr std::array<int, 2> counters{PROGRESS_COPY_BYTES_PROCESSED,
                                        PROGRESS_COPY_TUPLES_PROCESSED};
  const std::array values{static_cast<int64>(state.bytes), static_cast<int64>(own_.rows)};
  pgstat_progress_update_multi_param(counters.size(), counters.data(), values.data());
}

}  // namespace pg_gpu::postgres

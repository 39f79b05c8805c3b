#include "postgres/output/copy_rows.h"

#include <algorithm>
#include <cctype>
#include <utility>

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

// The value may move, so its old bytes are `copy`'s.
std::string_view take_bytes(const Printed& value, Printed& copy) {
  copy = value;
  return {value.bytes == value.own.data() ? copy.own.data() : value.bytes, value.view().size()};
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
  const auto note = [&](char byte) {
    is_special_[static_cast<unsigned char>(byte)] = true;
    if (std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
        ValueOutput::signs_of_numbers.find(byte) != std::string_view::npos)
      numbers_are_plain_ = false;
  };
  if (options.binary) return;
  for (const char byte : {options.delim[0], '\n', '\r', options.csv_mode ? options.quote[0] : '\\'})
    note(byte);
  if (!options.csv_mode) std::ranges::for_each(std::string_view("\b\t\v\f"), note);
}

bool CopyRows::is_binary(std::size_t /*field*/) const { return own_.state->options.binary; }

void CopyRows::escape(Printed& value) const {
  Printed copy;
  const std::string_view plain = take_bytes(value, copy);
  char* next = value.allocate(
      plain.size() + std::ranges::count_if(plain, [&](char byte) { return is_special(byte); }));
  for (const char byte : plain) {
    if (is_special(byte)) *next++ = '\\';
    *next++ = byte >= '\b' && byte <= '\r' ? letters[byte - '\b'] : byte;
  }
}

void CopyRows::quote(Printed& value) const {
  const char mark = own_.state->options.quote[0];
  const char escape_mark = own_.state->options.escape[0];
  const auto is_escaped = [&](char byte) { return byte == mark || byte == escape_mark; };
  Printed copy;
  const std::string_view plain = take_bytes(value, copy);
  char* next = value.allocate(plain.size() + 2 + std::ranges::count_if(plain, is_escaped));
  *next++ = mark;
  for (const char byte : plain) {
    if (is_escaped(byte)) *next++ = escape_mark;
    *next++ = byte;
  }
  *next = mark;
}

void CopyRows::encode(std::span<const Field> fields, std::size_t field, std::size_t rows) const {
  const CopyFormatOptions& options = own_.state->options;
  const std::string_view null(options.null_print, options.null_print_len);
  const bool is_plain = numbers_are_plain_ && fields[field].output.prints_numbers();
  for (Printed& value : std::span(fields[field].values, rows)) {
    if (value.length == Printed::null_length) {
      value.assign(null);
      continue;
    }
    const bool has_special =
        !is_plain && std::ranges::any_of(value.view(), [&](char byte) { return is_special(byte); });
    if (!options.csv_mode) {
      if (has_special) escape(value);
    } else if (has_special || options.force_quote_flags[field] || value.view() == null ||
               (fields.size() == 1 && value.view() == "\\.")) {
      quote(value);
    }
  }
}

void CopyRows::append_line(std::span<const Field> fields, std::size_t row) {
  const char delimiter = own_.state->options.delim[0];
  char* next = room_for_row(out_, fields, row, 1);
  for (const Field& field : fields) {
    next = field.values[row].copy_to(next);
    *next++ = delimiter;
  }
  if (!fields.empty()) --next;
  *next++ = '\n';
  out_->len = static_cast<int>(next - out_->data);
}

void CopyRows::add(std::span<const Field> fields, std::size_t rows) {
  const CopyState& state = *own_.state;
  for (std::size_t field = 0; field < fields.size() && !state.options.binary; ++field)
    encode(fields, field, rows);
  for (std::size_t row = 0; row < rows; ++row) {
    state.options.binary ? append_counted(out_, fields, row) : append_line(fields, row);
    ++own_.rows;
    // A client expects a message for each row.
    if (state.destination == CopyState::client) {
      sender_.send('d', *out_);
      own_.state->bytes += std::exchange(out_->len, 0);
    } else if (out_->len >= bytes_at_once) {
      flush();
    }
  }
  report_progress();
}

void CopyRows::finish() {
  if (out_->len != 0) flush();
  report_progress();
}

void CopyRows::flush() {
  CopyState& state = *own_.state;
  if (fwrite(out_->data, out_->len, 1, state.stream) != 1 || ferror(state.stream) != 0)
    ereport(ERROR, errcode_for_file_access(), errmsg("could not write to COPY file: %m"));
  state.bytes += std::exchange(out_->len, 0);
}

void CopyRows::report_progress() const {
  constexpr std::array<int, 2> counters{PROGRESS_COPY_BYTES_PROCESSED,
                                        PROGRESS_COPY_TUPLES_PROCESSED};
  const std::array values{static_cast<int64>(own_.state->bytes), static_cast<int64>(own_.rows)};
  pgstat_progress_update_multi_param(counters.size(), counters.data(), values.data());
}

}  // namespace pg_gpu::postgres

#include "postgres/solver/reading.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdlib>

#include "postgres/common/scratch_memory.h"
#include "solver/error.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_type_d.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr long rows_at_once = 10'000;

bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }

solver::Utility utility_of(Datum value, Oid type) {
  switch (type) {
    case INT2OID: return DatumGetInt16(value);
    case INT4OID: return DatumGetInt32(value);
    case INT8OID: return DatumGetInt64(value);
    case FLOAT4OID: return DatumGetFloat4(value);
    case FLOAT8OID: return DatumGetFloat8(value);
    case NUMERICOID: return utility_of_numeric(value);
    default: throw solver::malformed("the column \"utility\" must be of a type of numbers");
  }
}

void add_row(HeapTuple row, TupleDesc columns, Oid type, solver::Constraints& constraints) {
  std::array<Datum, 4> values{};
  std::array<bool, 4> nulls{};
  heap_deform_tuple(row, columns, values.data(), nulls.data());
  for (int i = 0; i < 3; ++i) {
    if (!nulls[i]) continue;
    throw solver::malformed(std::string("a row has NULL in its column \"") +
                            NameStr(TupleDescAttr(columns, i)->attname) + '"');
  }
  constraints.add_row(DatumGetInt64(values[3]), texts_of(values[0], "variables"),
                      texts_of(values[1], "assignment"), utility_of(values[2], type));
}

// The query yields the three columns and each row's source. Returns the type of the utilities.
Oid read_rows(const char* query, std::optional<Datum> messages, solver::Constraints& constraints) {
  Portal cursor = call_postgres([&] {
    Oid type = JSONBOID;
    Datum argument = messages.value_or(0);
    SPI_connect();
    return SPI_cursor_open_with_args(nullptr, query, messages ? 1 : 0, &type, &argument, nullptr,
                                     true, CURSOR_OPT_NO_SCROLL);
  });
  const Oid type =
      call_postgres([&] { return getBaseType(TupleDescAttr(cursor->tupDesc, 2)->atttypid); });
  do {
    call_postgres([&] { SPI_cursor_fetch(cursor, true, rows_at_once); });
    const ScratchMemory memory;
    for (std::uint64_t i = 0; i < SPI_processed; ++i) {
      add_row(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, type, constraints);
    }
    call_postgres([] { SPI_freetuptable(SPI_tuptable); });
  } while (SPI_processed == rows_at_once);
  call_postgres([&] {
    SPI_cursor_close(cursor);
    SPI_finish();
  });
  return type;
}

}  // namespace

bool read_problem(Oid relation, solver::Constraints& constraints) {
  const char* query = call_postgres([&] {
    const char* name = get_rel_name(relation);
    if (name == nullptr) {
      ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
              errmsg("relation with OID %u does not exist", relation));
    }
    return psprintf(
        "SELECT variables::pg_catalog.text[], assignment::pg_catalog.text[], utility, 0::bigint "
        "FROM %s",
        quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)), name));
  });
  return is_integer(read_rows(query, std::nullopt, constraints));
}

void read_messages(Datum messages, solver::Constraints& constraints) {
  read_rows(
      "SELECT variables, assignment, utility, number"
      " FROM pg_catalog.jsonb_array_elements($1) WITH ORDINALITY AS message (rows, number),"
      " pg_catalog.jsonb_to_recordset(rows)"
      " AS (variables pg_catalog.text[], assignment pg_catalog.text[], utility numeric)",
      messages, constraints);
}

solver::Utility utility_of_numeric(Datum numeric) {
  const char* digits =
      call_postgres([&] { return DatumGetCString(DirectFunctionCall1(numeric_out, numeric)); });
  errno = 0;
  const solver::Utility utility = std::strtold(digits, nullptr);
  if (errno == ERANGE && std::isinf(utility)) {
    throw solver::ProblemError(solver::ProblemError::Kind::overflow,
                               "a utility is more than double precision holds");
  }
  return utility;
}

std::vector<std::string_view> texts_of(Datum array, const char* column) {
  Datum* elements = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  const int dimensions = call_postgres([&] {
    ArrayType* whole = DatumGetArrayTypeP(array);
    deconstruct_array(whole, TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);
    return ARR_NDIM(whole);
  });
  if (dimensions > 1 || std::find(nulls, nulls + count, true) != nulls + count) {
    throw solver::malformed(std::string("an array in \"") + column +
                            "\" holds a NULL, or has several dimensions");
  }
  std::vector<std::string_view> texts(count);
  for (int i = 0; i < count; ++i) {
    const auto* text = static_cast<const char*>(DatumGetPointer(elements[i]));
    texts[i] = {VARDATA_ANY(text), VARSIZE_ANY_EXHDR(text)};
  }
  return texts;
}

}  // namespace pg_gpu::postgres

#pragma once

#include <array>
#include <optional>
#include <type_traits>
#include <utility>

#include "postgres/common/postgres.h"

extern "C" {
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"
}

namespace pg_gpu::postgres {

// The result of a set-returning function. It raises errors, and has no destructor.
class ResultRows {
 public:
  explicit ResultRows(FunctionCallInfo call)
      : result_(*reinterpret_cast<ReturnSetInfo*>(call->resultinfo)) {}

  // Before any other use.
  static ResultRows start(FunctionCallInfo call) {
    InitMaterializedSRF(call, 0);
    return ResultRows(call);
  }

  // Of numbers, booleans, C strings and NullableDatums. A null pointer or an empty optional is
  // NULL. The function may lack the last columns.
  template <typename... Values>
  void add(const Values&... row) const {
    if (std::cmp_greater(result_.setDesc->natts, sizeof...(row))) {
      elog(ERROR, "a function's definition does not match the loaded version of pg_gpu");
    }
    const std::array<NullableDatum, sizeof...(row)> all{datum_of(row)...};
    std::array<Datum, all.size()> values{};
    std::array<bool, all.size()> nulls{};
    for (std::size_t i = 0; i < all.size(); ++i) {
      values[i] = all[i].value;
      nulls[i] = all[i].isnull;
    }
    tuplestore_putvalues(result_.setResult, result_.setDesc, values.data(), nulls.data());
  }

 private:
  static NullableDatum datum_of(NullableDatum value) { return value; }
  static NullableDatum datum_of(double value) { return {Float8GetDatum(value), false}; }
  static NullableDatum datum_of(const char* text) {
    return {text == nullptr ? 0 : CStringGetTextDatum(text), text == nullptr};
  }
  template <typename Integer>
    requires std::is_integral_v<Integer>
  static NullableDatum datum_of(Integer value) {
    return {static_cast<Datum>(value), false};
  }
  template <typename Value>
  static NullableDatum datum_of(const std::optional<Value>& value) {
    return value ? datum_of(*value) : NullableDatum{0, true};
  }

  const ReturnSetInfo& result_;
};

}  // namespace pg_gpu::postgres

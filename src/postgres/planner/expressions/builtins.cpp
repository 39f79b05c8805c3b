#include "postgres/planner/expressions/builtins.h"

#include <array>
#include <initializer_list>
#include <unordered_map>

#include "postgres/common/guard.h"
#include "postgres/types/collation.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::Function;
using FunctionTable = std::unordered_map<Oid, Builtin>;

// clang-format off
#define COMPARISONS(prefix, suffix) \
  {F_##prefix##EQ##suffix, F_##prefix##NE##suffix, F_##prefix##LT##suffix, \
   F_##prefix##LE##suffix, F_##prefix##GT##suffix, F_##prefix##GE##suffix}
#define ARITHMETIC(type) {F_##type##PL, F_##type##MI, F_##type##MUL, F_##type##DIV}

constexpr std::array comparison_functions{
    Function::equal, Function::not_equal, Function::less,
    Function::less_equal, Function::greater, Function::greater_equal};
constexpr std::array arithmetic_functions{
    Function::add, Function::subtract, Function::multiply, Function::divide};

constexpr std::initializer_list<std::array<Oid, 6>> comparisons{
    COMPARISONS(BOOL, ),
    COMPARISONS(INT2, ), COMPARISONS(INT24, ), COMPARISONS(INT28, ),
    COMPARISONS(INT4, ), COMPARISONS(INT42, ), COMPARISONS(INT48, ),
    COMPARISONS(INT8, ), COMPARISONS(INT82, ), COMPARISONS(INT84, ),
    COMPARISONS(FLOAT4, ), COMPARISONS(FLOAT48, ), COMPARISONS(FLOAT8, ), COMPARISONS(FLOAT84, ),
    COMPARISONS(NUMERIC_, ), COMPARISONS(INTERVAL_, ), COMPARISONS(TIME_, ), COMPARISONS(CASH_, ),
    COMPARISONS(DATE_, ), COMPARISONS(DATE_, _TIMESTAMP),
    COMPARISONS(TIMESTAMP_, ), COMPARISONS(TIMESTAMP_, _DATE), COMPARISONS(TIMESTAMPTZ_, ),
    {F_TEXTEQ, F_TEXTNE, F_TEXT_LT, F_TEXT_LE, F_TEXT_GT, F_TEXT_GE}};

constexpr std::initializer_list<std::array<Oid, 6>> zoned_comparisons{
    COMPARISONS(DATE_, _TIMESTAMPTZ), COMPARISONS(TIMESTAMP_, _TIMESTAMPTZ),
    COMPARISONS(TIMESTAMPTZ_, _DATE), COMPARISONS(TIMESTAMPTZ_, _TIMESTAMP)};
constexpr std::array<Oid, 6> padded_comparisons COMPARISONS(BPCHAR, );

constexpr std::initializer_list<std::array<Oid, 6>> opaque_comparisons{
    COMPARISONS(UUID_, ), COMPARISONS(BYTEA, ), COMPARISONS(MACADDR_, ), COMPARISONS(TID, )};

constexpr std::initializer_list<std::array<Oid, 4>> arithmetic{
    ARITHMETIC(INT2), ARITHMETIC(INT24), ARITHMETIC(INT28),
    ARITHMETIC(INT4), ARITHMETIC(INT42), ARITHMETIC(INT48),
    ARITHMETIC(INT8), ARITHMETIC(INT82), ARITHMETIC(INT84),
    ARITHMETIC(FLOAT4), ARITHMETIC(FLOAT48), ARITHMETIC(FLOAT8), ARITHMETIC(FLOAT84)};

#undef COMPARISONS
#undef ARITHMETIC
// clang-format on

FunctionTable make_function_table() {
  FunctionTable table;
  const auto add = [&](Builtin builtin, std::initializer_list<Oid> functions) {
    for (const Oid function : functions) table.emplace(function, builtin);
  };

  for (std::size_t i = 0; i < comparison_functions.size(); ++i) {
    for (const auto& family : comparisons) add({comparison_functions[i]}, {family[i]});
    for (const auto& family : opaque_comparisons) {
      add({.function = comparison_functions[i], .opaque = true}, {family[i]});
    }
    for (const auto& family : zoned_comparisons) {
      add({.function = comparison_functions[i], .zoned = true}, {family[i]});
    }
    add({.function = comparison_functions[i], .blank_padded = true}, {padded_comparisons[i]});
  }
  add({.function = Function::equal, .opaque = true}, {F_ENUM_EQ, F_OIDEQ, F_CHAREQ, F_NETWORK_EQ});
  add({.function = Function::not_equal, .opaque = true},
      {F_ENUM_NE, F_OIDNE, F_CHARNE, F_NETWORK_NE});
  add({Function::like}, {F_TEXTLIKE, F_BPCHARLIKE});
  add({.function = Function::like, .negated = true}, {F_TEXTNLIKE, F_BPCHARNLIKE});

  for (std::size_t i = 0; i < arithmetic_functions.size(); ++i) {
    for (const auto& family : arithmetic) add({arithmetic_functions[i]}, {family[i]});
  }
  add({Function::add},
      {F_NUMERIC_ADD, F_DATE_PLI, F_INTERVAL_PL, F_TIMESTAMP_PL_INTERVAL, F_CASH_PL});
  add({Function::subtract}, {F_NUMERIC_SUB, F_DATE_MII, F_DATE_MI, F_INTERVAL_MI, F_TIMESTAMP_MI,
                             F_TIMESTAMPTZ_MI, F_TIMESTAMP_MI_INTERVAL, F_CASH_MI});
  add({Function::multiply}, {F_NUMERIC_MUL, F_CASH_MUL_INT2, F_CASH_MUL_INT4, F_CASH_MUL_INT8,
                             F_INT2_MUL_CASH, F_INT4_MUL_CASH, F_INT8_MUL_CASH});
  add({Function::divide}, {F_NUMERIC_DIV});
  add({Function::modulo}, {F_INT2MOD, F_INT4MOD, F_INT8MOD, F_NUMERIC_MOD, F_MOD_INT2_INT2,
                           F_MOD_INT4_INT4, F_MOD_INT8_INT8, F_MOD_NUMERIC_NUMERIC});
  add({Function::negate},
      {F_INT2UM, F_INT4UM, F_INT8UM, F_FLOAT4UM, F_FLOAT8UM, F_NUMERIC_UMINUS, F_INTERVAL_UM});
  add({Function::square_root}, {F_DSQRT, F_SQRT_FLOAT8});
  const auto round = [&](plan::Rounding rounding, std::initializer_list<Oid> functions) {
    add({.function = Function::round, .rounding = rounding}, functions);
  };
  round(plan::Rounding::nearest, {F_ROUND_NUMERIC, F_ROUND_NUMERIC_INT4, F_ROUND_FLOAT8});
  round(plan::Rounding::towards_zero, {F_TRUNC_NUMERIC, F_TRUNC_NUMERIC_INT4, F_TRUNC_FLOAT8});
  round(plan::Rounding::down, {F_FLOOR_NUMERIC, F_FLOOR_FLOAT8});
  round(plan::Rounding::up, {F_CEIL_NUMERIC, F_CEILING_NUMERIC, F_CEIL_FLOAT8, F_CEILING_FLOAT8});
  add({Function::absolute},
      {F_INT2ABS, F_INT4ABS, F_INT8ABS, F_FLOAT4ABS, F_FLOAT8ABS, F_NUMERIC_ABS, F_ABS_INT2,
       F_ABS_INT4, F_ABS_INT8, F_ABS_FLOAT4, F_ABS_FLOAT8, F_ABS_NUMERIC});

  // Each is named for its result, then its argument.
  add({Function::cast}, {F_INT2_INT4, F_INT2_INT8, F_INT2_NUMERIC, F_INT2_FLOAT4, F_INT2_FLOAT8});
  add({Function::cast}, {F_INT4_INT2, F_INT4_INT8, F_INT4_NUMERIC, F_INT4_FLOAT4, F_INT4_FLOAT8});
  add({Function::cast}, {F_INT8_INT2, F_INT8_INT4, F_INT8_NUMERIC, F_INT8_FLOAT4, F_INT8_FLOAT8});
  add({Function::cast}, {F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8});
  add({Function::cast}, {F_NUMERIC_FLOAT4, F_NUMERIC_FLOAT8});
  add({Function::cast}, {F_FLOAT4_INT2, F_FLOAT4_INT4, F_FLOAT4_INT8, F_FLOAT4_FLOAT8});
  add({Function::cast}, {F_FLOAT8_INT2, F_FLOAT8_INT4, F_FLOAT8_INT8, F_FLOAT8_FLOAT4});
  add({Function::cast}, {F_INT4_BOOL, F_DATE_TIMESTAMP, F_TIMESTAMP_DATE, F_TEXT_BPCHAR});
  add({Function::cast}, {F_FLOAT8_NUMERIC, F_TIME_TIMESTAMP});

  add({Function::length}, {F_LENGTH_TEXT, F_LENGTH_BPCHAR, F_CHAR_LENGTH_TEXT, F_CHAR_LENGTH_BPCHAR,
                           F_CHARACTER_LENGTH_TEXT, F_CHARACTER_LENGTH_BPCHAR});
  add({Function::substring}, {F_SUBSTRING_TEXT_INT4, F_SUBSTRING_TEXT_INT4_INT4, F_SUBSTR_TEXT_INT4,
                              F_SUBSTR_TEXT_INT4_INT4});
  add({Function::left}, {F_LEFT});
  add({Function::right}, {F_RIGHT});
  return table;
}

}  // namespace

std::optional<Builtin> find_function(Oid function) {
  static const FunctionTable table = make_function_table();
  const auto found = table.find(function);
  if (found == table.end()) return std::nullopt;
  return found->second;
}

std::optional<plan::Collation> device_collation(Oid collation) {
  if (!OidIsValid(collation)) return std::nullopt;  // PostgreSQL has an error for this.
  if (!call_postgres([&] { return get_collation_isdeterministic(collation); })) return std::nullopt;
  if (call_postgres([&] { return orders_bytewise(collation); })) return plan::bytewise;
  return plan::Collation{.id = collation, .locale = weighable_locale(collation)};
}

}  // namespace pg_gpu::postgres

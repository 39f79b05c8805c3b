// ExpressionTranslator, for the fields of dates and times, and for time zones.

#include <algorithm>
#include <string_view>

#include "postgres/common/trees.h"
#include "postgres/planner/expressions/expressions.h"
#include "postgres/planner/expressions/formulas.h"
#include "postgres/types/datum.h"
#include "postgres/types/time_zone.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
}

namespace pg_gpu::postgres {
namespace {

using plan::DateField;
using plan::Function;
using Translated = ExpressionTranslator::Translated;

std::optional<std::string> constant_text(const Expr* value) {
  const auto* constant = reinterpret_cast<const Const*>(value);
  if (!IsA(value, Const) || constant->constisnull) return std::nullopt;
  return call_postgres([&] { return TextDatumGetCString(constant->constvalue); });
}

// In the order of DateField.
constexpr std::array<std::string_view, 13> field_names{
    "year",   "quarter", "month", "week",   "day", "hour",   "minute",
    "second", "epoch",   "dow",   "isodow", "doy", "isoyear"};

std::optional<DateField> field_named(const Expr* name) {
  const std::string given = constant_text(name).value_or("");
  const char* lower_case = call_postgres([&] { return asc_tolower(given.data(), given.size()); });
  const auto* found = std::find(field_names.begin(), field_names.end(), lower_case);
  if (found == field_names.end()) return std::nullopt;
  return static_cast<DateField>(found - field_names.begin());
}

bool has_field(plan::Kind kind, DateField field) {
  const bool is_of_clocks = plan::is_time_of_day(field) || field == DateField::epoch;
  switch (kind) {
    case plan::Kind::date: return !plan::is_time_of_day(field);
    case plan::Kind::timestamp: return true;
    case plan::Kind::interval:
      return is_of_clocks || field == DateField::year || field == DateField::month ||
             field == DateField::day;
    default: return is_of_clocks;
  }
}

Expr* on_local_clocks(void* instant) { return function_call(F_TIMESTAMP_TIMESTAMPTZ, {instant}); }

// The call in terms of simpler ones, or null. They raise an error at least where it does.
Expr* equivalent_of(Oid function, const List* arguments) {
  if (arguments == NIL) return nullptr;
  void* first = linitial(arguments);
  const auto midnight = [&] { return function_call(F_TIMESTAMP_DATE, {first}); };
  switch (function) {
    case F_DATE_TIMESTAMPTZ: return function_call(F_DATE_TIMESTAMP, {on_local_clocks(first)});
    case F_TIME_TIMESTAMPTZ: return function_call(F_TIME_TIMESTAMP, {on_local_clocks(first)});
    case F_TIMESTAMPTZ_DATE: return function_call(F_TIMESTAMPTZ_TIMESTAMP, {midnight()});
    case F_DATE_PL_INTERVAL:
      return function_call(F_TIMESTAMP_PL_INTERVAL, {midnight(), lsecond(arguments)});
    case F_DATE_MI_INTERVAL:
      return function_call(F_TIMESTAMP_MI_INTERVAL, {midnight(), lsecond(arguments)});
    default: return nullptr;
  }
}

// The finest field that a format of to_char shows; nothing if it has a word of another kind.
std::optional<DateField> finest_field(std::string_view format) {
  constexpr std::array<std::string_view, 22> of_days{
      "YYYY",  "YY",    "IYYY", "YYYYMM", "YYYYMMDD", "Q", "MM", "MON", "Mon", "mon", "MONTH",
      "Month", "month", "IW",   "WW",     "DD",       "D", "ID", "DY",  "Dy",  "DAY", "Day"};
  const auto is_letter = [](char each) { return (each | 0x20) >= 'a' && (each | 0x20) <= 'z'; };
  DateField finest = DateField::day;
  while (!format.empty()) {
    std::string_view word(format.begin(),
                          std::find_if_not(format.begin(), format.end(), is_letter));
    format.remove_prefix(std::max<std::size_t>(word.size(), 1));
    if (word.starts_with("FM")) word.remove_prefix(2);
    if (word == "HH" || word == "MI") {
      finest = std::max(finest, word == "HH" ? DateField::hour : DateField::minute);
    } else if (!word.empty() && std::find(of_days.begin(), of_days.end(), word) == of_days.end()) {
      return std::nullopt;
    }
  }
  return finest;
}

}  // namespace

Expr* with_coarser_times(Expr* expression) {
  return replaced(expression, [](Node* node) -> FuncExpr* {
    const auto* call = as<FuncExpr>(node);
    if (!IsA(node, FuncExpr) ||
        (call->funcid != F_TO_CHAR_TIMESTAMP_TEXT && call->funcid != F_TO_CHAR_TIMESTAMPTZ_TEXT)) {
      return nullptr;
    }
    auto* time = nth<Expr>(call->args, 0);
    const std::optional<std::string> format = constant_text(nth<Expr>(call->args, 1));
    const std::optional<DateField> field = format ? finest_field(*format) : std::nullopt;
    if (!field || is_parameter(time)) return nullptr;
    if (call->funcid == F_TO_CHAR_TIMESTAMPTZ_TEXT) time = on_local_clocks(time);
    const std::string unit(field_names.at(static_cast<std::size_t>(*field)));
    Const* name = call_postgres([&] {
      return makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(unit.c_str()), false,
                       false);
    });
    FuncExpr* coarser = call_postgres([&] { return copy_node(call); });
    coarser->funcid = F_TO_CHAR_TIMESTAMP_TEXT;
    linitial(coarser->args) = function_call(F_DATE_TRUNC_TEXT_TIMESTAMP, {name, time});
    return coarser;
  });
}

Translated ExpressionTranslator::time_function(Oid function, const List* arguments, Oid result) {
  if (Expr* simpler = equivalent_of(function, arguments)) return visit(simpler);
  switch (function) {
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIME:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_EXTRACT_TEXT_INTERVAL:
    case F_DATE_PART_TEXT_TIME:
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
    case F_DATE_PART_TEXT_INTERVAL: return date_part(function, arguments, result);
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT: return date_truncate(function, arguments);
    case F_TIMESTAMP_TIMESTAMPTZ: return in_zone(Function::local_time, arguments);
    case F_TIMESTAMPTZ_TIMESTAMP: return in_zone(Function::universal_time, arguments);
    case F_TIMESTAMPTZ_PL_INTERVAL: return in_zone(Function::add, arguments);
    case F_TIMESTAMPTZ_MI_INTERVAL: return in_zone(Function::subtract, arguments);
    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
    case F_TIMEZONE_TEXT_TIMESTAMP:
      return in_zone(result == TIMESTAMPOID ? Function::local_time : Function::universal_time,
                     list_with({lsecond(arguments)}), nth<Expr>(arguments, 0));
    case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
    case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ: {
      auto values =
          visit_all(list_with({lsecond(arguments), linitial(arguments), lthird(arguments)}));
      if (!values) return std::nullopt;
      return plan::call(Function::date_bin, {plan::Kind::timestamp}, *std::move(values));
    }
    default: return std::nullopt;
  }
}

Translated ExpressionTranslator::date_part(Oid function, const List* arguments, Oid result) {
  const std::optional<DateField> field = field_named(nth<Expr>(arguments, 0));
  if (!field) return std::nullopt;
  auto* source = nth<Expr>(arguments, 1);
  const bool has_zone =
      function == F_EXTRACT_TEXT_TIMESTAMPTZ || function == F_DATE_PART_TEXT_TIMESTAMPTZ;
  Translated moment =
      visit(has_zone && field != DateField::epoch ? on_local_clocks(source) : source);
  if (!moment || !has_field(moment->type.kind, *field)) return std::nullopt;
  plan::Expression call =
      plan::call(Function::date_part, device_type(result, -1).value(), {*std::move(moment)});
  call.index = static_cast<std::uint32_t>(*field);
  return call;
}

Translated ExpressionTranslator::date_truncate(Oid function, const List* arguments) {
  const std::optional<DateField> field = field_named(nth<Expr>(arguments, 0));
  if (!field || *field >= DateField::epoch) return std::nullopt;
  Translated call;
  if (function != F_DATE_TRUNC_TEXT_TIMESTAMP) {
    call = in_zone(Function::date_truncate, list_with({lsecond(arguments)}),
                   list_length(arguments) > 2 ? nth<Expr>(arguments, 2) : nullptr);
  } else if (const Translated time = visit(nth<Expr>(arguments, 1))) {
    call = plan::call(Function::date_truncate, time->type, {*time});
  }
  if (call) call->index = static_cast<std::uint32_t>(*field);
  return call;
}

Translated ExpressionTranslator::zone_named(Expr* name) {
  const plan::Type text{plan::Kind::text};
  if (name == nullptr) return add_parameter(true_constant(), text, ParameterUse::session_zone);
  if (is_parameter(name)) {
    const std::optional<std::string> known = constant_text(name);
    if (known && !named_zone(*known)) return std::nullopt;
    return add_parameter(name, text, ParameterUse::named_zone);
  }
  // There are far fewer names than times, so the backend only looks the zones up.
  Translated value = reach_ == Reach::backend ? visit(name) : std::nullopt;
  if (!value || value->type != text) return std::nullopt;
  needs_.backend_inputs.push_back(list_with({name}));
  plan::Expression call = plan::call(Function::backend, zone_type, {*std::move(value)});
  call.index =
      add_backend_call({BackendCall::Kind::time_zone, exposure_ != Exposure::protected_rows});
  return call;
}

Translated ExpressionTranslator::in_zone(Function function, const List* values, Expr* zone_name) {
  std::optional<std::vector<plan::Expression>> arguments = visit_all(values);
  Translated zone = arguments ? zone_named(zone_name) : std::nullopt;
  if (!arguments || !zone) return std::nullopt;
  arguments->push_back(*std::move(zone));
  return plan::call(function, {plan::Kind::timestamp}, *std::move(arguments));
}

}  // namespace pg_gpu::postgres

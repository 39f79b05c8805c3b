#pragma once

// The string functions and the patterns that a device has, beyond those of builtins.h. They are
// apart because most can be computed in three ways: as a derived column, by a formula, or by the
// backend.

#include <optional>
#include <string>

#include "plan/expression.h"
#include "postgres/plan_nodes/fragment_plan.h"

namespace pg_gpu::postgres {

struct TextFunction {
  plan::Function function;
  std::uint32_t index = 0;  // As in plan::Expression.
  // For a kernel::CharacterMap, which is its pattern or else a further argument.
  ParameterUse table = ParameterUse::value;
  bool negated = false;

  bool needs_formula() const { return function > plan::Function::starts_with; }
  // A search box has another word each time, for which no derived column should be built.
  bool searches() const { return !needs_formula() || function == plan::Function::matches; }
};

struct TextCall : TextFunction {
  const List* arguments;
  Oid collation;
};

// Nothing if it is none, or has a constant pattern that no device can follow. Throws PostgresError.
std::optional<TextCall> as_text_call(Expr* expression);

// Nothing unless that argument is a constant, and not NULL.
std::optional<std::string> constant_text(const TextCall& call, int argument);

// Of columns and constants.
bool has_only_text_calls(Expr* expression);

// Whether a device can find the groups of the call's pattern. In extractions.cpp.
bool can_extract(const TextCall& call);

// Whether it tests a text against a regular expression or a pattern of ILIKE.
bool is_pattern_match(Oid function);

}  // namespace pg_gpu::postgres

#pragma once

// The functions of texts, but for LIKE and the comparisons.

#include "codegen/ir/scope.h"

namespace pg_gpu::codegen {

Value lower_length(Scope& scope, const plan::Expression& call);
// Of position and starts_with.
Value lower_search(Scope& scope, const plan::Expression& call);
// Throws if the pattern has no automaton.
Value lower_match(Scope& scope, const plan::Expression& call);
// Of the functions that take a part of a text. One that is too long for a slice is in doubt.
Value lower_slice(Scope& scope, const plan::Expression& call);

// Whether the function makes a new text. `lower` cannot do that, since it needs memory.
bool makes_text(const plan::Expression& call);
// Whether a call that makes a text makes that of its argument too, in the same pass.
bool makes_text_of(const plan::Expression& call, const plan::Expression& argument);
// In bytes, or -1 where the text is in doubt.
Value measure_text(Scope& scope, const plan::Expression& call);
// Writes the text at the address, unless its `length` is NULL or -1.
Value write_text(Scope& scope, const plan::Expression& call, const Value& length,
                 const Term& address);

}  // namespace pg_gpu::codegen

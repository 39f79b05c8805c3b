#pragma once

// What the engine asks in the middle of a run, because only PostgreSQL can compute it.

#include "postgres/executor/fragment_root.h"
#include "protocol/messages.h"

namespace pg_gpu::postgres {

// A Failure, if there is no answer. Throws PostgresError.
protocol::Message answer(const protocol::RankTexts& request, FragmentState& state);
protocol::Message answer(const protocol::WeighCharacters& request);
protocol::Message answer(const protocol::Compute& request, FragmentState& state);

// Whether this is a statement of a function that is being computed for a run. The engine may have
// no room for it until that run has ended.
bool is_in_backend_call();

}  // namespace pg_gpu::postgres

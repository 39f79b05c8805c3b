#pragma once

// What the engine asks in the middle of a run, because only PostgreSQL can compute it.

#include "postgres/executor/fragment_root.h"
#include "protocol/messages.h"

namespace pg_gpu::postgres {

// A Failure, if there is no answer. Throws PostgresError.
protocol::Message answer(const protocol::RankTexts& request);
protocol::Message answer(const protocol::WeighCharacters& request);
protocol::Message answer(const protocol::Compute& request, FragmentState& state);

}  // namespace pg_gpu::postgres

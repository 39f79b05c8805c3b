#pragma once

#include "protocol/messages.h"

namespace pg_gpu::postgres {

// Where this session's next temporary file belongs, and how much they may take together.
protocol::TemporarySpace temporary_space();

}  // namespace pg_gpu::postgres

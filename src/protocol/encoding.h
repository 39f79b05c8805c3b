#pragma once

#include <string>
#include <string_view>

#include "protocol/messages.h"

namespace pg_gpu::protocol {

// The decoders refuse expressions that are nested deeper.
inline constexpr int max_expression_depth = 1000;

// The decoders throw ChannelError on bytes that no encoder of this version wrote.
std::string encode(const Message& message);
Message decode_message(std::string_view bytes);

// For keeping a fragment in a PostgreSQL plan.
std::string encode(const plan::Fragment& fragment);
plan::Fragment decode_fragment(std::string_view bytes);

}  // namespace pg_gpu::protocol

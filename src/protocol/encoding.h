#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/messages.h"

namespace pg_gpu::protocol {

// The decoders refuse expressions that are nested deeper.
inline constexpr int max_expression_depth = 1000;

// A stretch of an encoding. Large arrays are not copied: fresh memory costs more than filling it.
struct Slice {
  std::string copied;
  std::string_view borrowed;  // Follows the other, and lies in what was encoded.
};
using Slices = std::vector<Slice>;

Slices encode_in_slices(const Message& message);

// The decoders throw ChannelError on bytes that no encoder of this version wrote.
std::string encode(const Message& message);
Message decode_message(std::string_view bytes);

// For keeping rows in a file.
void append_encoded(std::string& bytes, const column::Batch& batch);
column::Batch decode_batch(std::string_view bytes);

// For telling a parallel worker what to read.
std::string encode(const std::vector<ColumnKey>& columns);
std::vector<ColumnKey> decode_columns(std::string_view bytes);

// For keeping a fragment in a PostgreSQL plan.
std::string encode(const plan::Fragment& fragment);
plan::Fragment decode_fragment(std::string_view bytes);

}  // namespace pg_gpu::protocol

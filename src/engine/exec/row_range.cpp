#include "engine/exec/row_range.h"

#include "device/failure.h"

namespace pg_gpu::engine {
namespace {

std::optional<std::uint64_t> row_count(const Context& context,
                                       std::optional<std::uint32_t> parameter) {
  const auto* count =
      parameter ? std::get_if<std::int64_t>(&context.parameter(*parameter)) : nullptr;
  if (count == nullptr) return std::nullopt;
  if (*count < 0)
    throw device::RunFailure(protocol::FailureKind::data_error, "a negative LIMIT or OFFSET");
  return *count;
}

}  // namespace

RowRange range_of(const Context& context, const plan::Limit& limit) {
  const std::uint64_t offset = row_count(context, limit.offset).value_or(0);
  const std::optional<std::uint64_t> count = row_count(context, limit.count);
  return {offset, count ? offset + *count : UINT64_MAX};
}

}  // namespace pg_gpu::engine

#pragma once

// PostgreSQL's time zones, as a device takes them: see plan::ZoneChange. Both throw PostgresError,
// and give nothing for a zone that has no such form.

#include <optional>
#include <string>

#include "plan/type.h"

namespace pg_gpu::postgres {

inline constexpr plan::Type zone_type{plan::Kind::text, 0, plan::Content::varlena};

std::optional<std::string> session_zone();
// As AT TIME ZONE reads the name.
std::optional<std::string> named_zone(const std::string& name);

}  // namespace pg_gpu::postgres

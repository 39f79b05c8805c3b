#pragma once

#include "postgres/common/postgres.h"
#include "protocol/role.h"

extern "C" {
#include "miscadmin.h"
#include "utils/guc.h"
}

namespace pg_gpu::postgres {

// The session's role, even within a function that runs as its owner: its caller picks the
// arguments.
inline protocol::Role acting_role() {
#if PG_VERSION_NUM >= 170000
  const bool is_superuser = current_role_is_superuser;
#else
  const bool is_superuser = session_auth_is_superuser;
#endif
  return is_superuser || !OidIsValid(MyDatabaseId) ? protocol::server_role : GetOuterUserId();
}

}  // namespace pg_gpu::postgres

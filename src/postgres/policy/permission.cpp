#include "postgres/policy/permission.h"

#include <algorithm>

#include "postgres/common/privileges.h"

extern "C" {
#include "executor/executor.h"
#include "miscadmin.h"
}

namespace pg_gpu::postgres {

bool may_use_tables(const PlannedStmt& statement, bool raises) {
#if PG_VERSION_NUM >= 160000
  return ExecCheckPermissions(statement.rtable, statement.permInfos, raises);
#else
  return ExecCheckRTPerms(statement.rtable, raises);
#endif
}

bool may_call_functions(const FragmentPlan& fragment) {
  return std::ranges::all_of(fragment.functions,
                             [](Oid function) { return may_execute(function, GetUserId()); });
}

}  // namespace pg_gpu::postgres

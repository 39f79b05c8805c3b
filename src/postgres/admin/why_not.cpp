// gpu.why_not

#include <array>

#include "postgres/common/nodes.h"
#include "postgres/planner/hooks.h"

extern "C" {
#include "executor/executor.h"
#include "funcapi.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

PG_FUNCTION_INFO_V1(pg_gpu_why_not);
}

namespace pg_gpu::postgres {
namespace {

// It may have parameters, whose types follow from their use.
List* queries_in(const char* sql) {
  const List* statements = pg_parse_query(sql);
  if (list_length(statements) != 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("gpu.why_not takes one statement, but got %d", list_length(statements)));
  }
  Oid* types = nullptr;
  int count = 0;
  List* queries = NIL;
  for (Query* query : ListOf<Query>(pg_analyze_and_rewrite_varparams(
           nth<RawStmt>(statements, 0), sql, &types, &count, nullptr))) {
    if (query->commandType != CMD_UTILITY) {
      queries = lappend(queries, query);
    } else if (Query* inner = UtilityContainsQuery(query->utilityStmt)) {
      queries = list_concat(queries, QueryRewrite(inner));
    } else {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("the statement holds no query"));
    }
  }
  return queries;
}

// As EXPLAIN would, since reasons speak of what lies behind views.
void check_privileges(const PlannedStmt& native) {
#if PG_VERSION_NUM >= 160000
  ExecCheckPermissions(native.rtable, native.permInfos, true);
#else
  ExecCheckRTPerms(native.rtable, true);
#endif
}

}  // namespace

extern "C" Datum pg_gpu_why_not(PG_FUNCTION_ARGS) {
  const char* sql = text_to_cstring(PG_GETARG_TEXT_PP(0));
  InitMaterializedSRF(fcinfo, 0);
  const auto* result = as<ReturnSetInfo>(fcinfo->resultinfo);
  for (Query* query : ListOf<Query>(queries_in(sql))) {
    const Diagnosis diagnosis = diagnose(query, sql);
    check_privileges(*diagnosis.native);
    for (const List* pair : ListOf<List>(diagnosis.reasons)) {
      std::array values{CStringGetTextDatum(strVal(linitial(pair))),
                        CStringGetTextDatum(strVal(lsecond(pair)))};
      std::array nulls{false, false};
      tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
    }
  }
  return 0;
}

}  // namespace pg_gpu::postgres

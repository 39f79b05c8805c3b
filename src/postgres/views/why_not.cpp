// gpu.why_not

#include <optional>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/result_rows.h"
#include "postgres/common/settings.h"
#include "postgres/engine_client/engine_state.h"
#include "postgres/plan_nodes/custom_nodes.h"
#include "postgres/plan_nodes/fragment_plan.h"
#include "postgres/planner/choice.h"
#include "postgres/planner/device_planning.h"
#include "postgres/planner/hooks.h"
#include "postgres/planner/precheck.h"
#include "postgres/policy/history.h"
#include "postgres/policy/permission.h"
#include "postgres/policy/short_statements.h"
#include "postgres/views/working_set.h"

extern "C" {
#include "access/xact.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"

PG_FUNCTION_INFO_V1(pg_gpu_why_not);
}

namespace pg_gpu::postgres {
namespace {

RawStmt* only_statement(const char* sql) {
  const List* statements = pg_parse_query(sql);
  if (list_length(statements) != 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("gpu.why_not takes one statement, but got %d", list_length(statements)));
  }
  return nth<RawStmt>(statements, 0);
}

// It may have parameters, whose types follow from their use.
List* queries_in(RawStmt* statement, const char* sql) {
  if (const auto* copy = as<CopyStmt>(statement->stmt);
      IsA(copy, CopyStmt) && copy->query != nullptr)
    statement->stmt = copy->query;
  Oid* types = nullptr;
  int count = 0;
  List* queries = NIL;
  for (Query* query :
       ListOf<Query>(pg_analyze_and_rewrite_varparams(statement, sql, &types, &count, nullptr))) {
    if (query->commandType != CMD_UTILITY) {
      queries = lappend(queries, query);
    } else if (Query* inner = UtilityContainsQuery(query->utilityStmt)) {
      queries = list_concat(queries, QueryRewrite(inner));
    } else if (query->querySource == QSRC_ORIGINAL) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("the statement holds no query"),
              errhint("Give the query itself: a prepared statement's text, with $1 and so on in "
                      "it, or a materialized view's definition."));
    }
  }
  return queries;
}

// As EXPLAIN would, since reasons speak of what lies behind views.
void check_privileges(const PlannedStmt& native) { may_use_tables(native, /*raises=*/true); }

// Returns whether any of it can be offloaded.
bool note_what_cannot(const NativePlan& native, Findings& findings) {
  Query* query = native.untouched.query;
  const char* objection = may_read_user_table(*query) ? objection_to_query(*query) : reads_no_table;
  if (objection == nullptr) {
    objection = objection_to_plan(query, *native.statement, native.untouched.options);
  }
  if (objection != nullptr) {
    findings.note("statement", objection);
    return false;
  }
  const OffloadedStatement most = offload(native, Extent::forced, findings);
  // What was refused on the way to a whole fragment has turned out not to be needed.
  if (most.is_whole()) {
    findings.reasons = NIL;
  } else if (findings.reasons == NIL) {
    findings.note("statement", step_has_no_form);
  }
  for (int i = 0; i < most.fragment_count(); ++i) {
    if (is_barred(most.fragment(i).estimate.fingerprint))
      findings.note("statement", crashes_the_engine);
  }
  return most.statement != nullptr;
}

// Such columns may never be cached, however often the statement is repeated.
void note_lack_of_room(Findings& findings) {
  const bool lacks_room = called_by_postgres([] {
    const auto device = known_device();
    return device && working_set().bytes > device->cache_allowed;
  });
  if (lacks_room) {
    findings.note("cache",
                  "the columns that the server's statements read do not all fit; raise "
                  "pg_gpu.host_memory_limit as gpu.advise() says");
  }
}

const char* comparison(const cost::PredictedTimes& times) {
  const double device_ms = times.device_ms + times.queue_ms;
  return psprintf(
      "%s: %.1f ms against %.1f ms",
      times.native_ms <= device_ms ? cost::native_is_cheaper : "its native plan is nearly as cheap",
      times.native_ms, device_ms);
}

// By the decision that a run would take.
void note_choice(const NativePlan& native, Findings& findings) {
  if (ShortStatement(native.untouched).is_known())
    return findings.note("statement", expected_to_be_short);
  const ChosenPlan chosen = choose_plan(native, Intent::to_explain);
  const char* reason = chosen.reason;
  if (chosen.statement != native.statement) {
    if (chosen.hedge_ms != 0) {
      reason = psprintf(
          "its native plan runs first for up to %.1f ms; unless it ends by then, a device answers",
          chosen.hedge_ms);
    } else if (chosen.is_whole || findings.reasons != NIL) {
      return;
    }
  } else if (chosen.is_recalled) {
    reason = psprintf("%s (as of its last planning for the device; the next comes after more runs)",
                      reason);
  } else if (chosen.cause == NativeCause::cost) {
    reason = comparison(chosen.predicted);
  }
  findings.note("statement", reason);
  if (chosen.cause == NativeCause::cold) note_lack_of_room(findings);
}

void note_reasons(const NativePlan& native, void* reasons) {
  check_privileges(*native.statement);
  Findings findings{.wants_reasons = true};
  const bool can_offload = note_what_cannot(native, findings);
  if (offload_setting() == Offload::off) {
    findings.note("statement", "pg_gpu.offload is off");
  } else if (offload_setting() == Offload::by_cost && can_offload) {
    note_choice(native, findings);
  } else if (can_offload && IsolationIsSerializable()) {
    findings.note("statement", is_serializable);
  }
  *static_cast<std::optional<List*>*>(reasons) = findings.reasons;
}

// As in Findings.
List* reasons_of(Query* query, const char* sql, int options) {
  std::optional<List*> reasons;
  const PlannedStmt* native =
      plan_and_inspect({query, sql, options, nullptr}, note_reasons, &reasons);
  if (reasons && !involves_other_extension(*native)) return *reasons;
  check_privileges(*native);
  Findings findings{.wants_reasons = true};
  findings.note("statement", run_by_other_extension);
  return findings.reasons;
}

}  // namespace

extern "C" Datum pg_gpu_why_not(PG_FUNCTION_ARGS) {
  const char* sql = text_to_cstring(PG_GETARG_TEXT_PP(0));
  const ResultRows rows = ResultRows::start(fcinfo);
  RawStmt* statement = only_statement(sql);
  const int options = IsA(statement->stmt, DeclareCursorStmt)
                          ? as<DeclareCursorStmt>(statement->stmt)->options
                          : CURSOR_OPT_PARALLEL_OK;
  for (Query* query : ListOf<Query>(queries_in(statement, sql))) {
    if (query->commandType == CMD_UTILITY) continue;  // A rule's NOTIFY.
    for (const List* pair : ListOf<List>(reasons_of(query, sql, options))) {
      rows.add(strVal(linitial(pair)), strVal(lsecond(pair)));
    }
  }
  return 0;
}

}  // namespace pg_gpu::postgres

#include "postgres/heap/give_way.h"

#include <csignal>
#include <cstring>

#include "postgres/common/nodes.h"

extern "C" {
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "tcop/utility.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
}

namespace pg_gpu::postgres {
namespace {

// Well below the usual deadlock_timeout.
constexpr int look_every_ms = 50;

Oid watched_table = InvalidOid;
const volatile bool* told = nullptr;
volatile std::sig_atomic_t gives_way = 0;

// A signal handler can take no lock. What it reads stays in shared memory, and a torn value costs
// at most a load.
bool is_table_awaited() {
  for (std::uint32_t i = 0; i < ProcGlobal->allProcCount; ++i) {
    const volatile PGPROC& process = ProcGlobal->allProcs[i];
    const LOCK* lock = process.waitLock;
    if (lock != nullptr && process.waitLockMode == AccessExclusiveLock &&
        lock->tag.locktag_type == LOCKTAG_RELATION && lock->tag.locktag_field1 == MyDatabaseId &&
        lock->tag.locktag_field2 == watched_table) {
      return true;
    }
  }
  return false;
}

void look_around() {
  if (gives_way != 0 || !(*told || is_table_awaited())) return;
  gives_way = 1;
  QueryCancelPending = 1;
  InterruptPending = 1;
}

const char* option_value(const List* options, const char* name, const char* otherwise) {
  for (DefElem* option : ListOf<DefElem>(options)) {
    if (std::strcmp(option->defname, name) == 0 && option->arg != nullptr) {
      return defGetString(option);
    }
  }
  return otherwise;
}

const char* database_needed_by(Node* command) {
  switch (nodeTag(command)) {
    case T_DropdbStmt: return as<DropdbStmt>(command)->dbname;
    case T_AlterDatabaseStmt: return as<AlterDatabaseStmt>(command)->dbname;
    case T_CreatedbStmt:
      return option_value(as<CreatedbStmt>(command)->options, "template", "template1");
    case T_RenameStmt: {
      const auto* renaming = as<RenameStmt>(command);
      return renaming->renameType == OBJECT_DATABASE ? renaming->subname : nullptr;
    }
    default: return nullptr;
  }
}

ProcessUtility_hook_type next_utility = nullptr;
void (*clear_database)(Oid) = nullptr;

template <typename... Rest>
void on_utility(PlannedStmt* statement, Rest... rest) {
  if (const char* name = database_needed_by(statement->utilityStmt)) {
    clear_database(get_database_oid(name, true));
  }
  next_utility(statement, rest...);
}

}  // namespace

void give_way_on(Oid table, const volatile bool& is_told_to) {
  watched_table = table;
  told = &is_told_to;
  enable_timeout_every(RegisterTimeout(USER_TIMEOUT, look_around), GetCurrentTimestamp(),
                       look_every_ms);
}

bool is_giving_way() { return gives_way != 0; }

void before_database_commands(void (*clear)(Oid database)) {
  clear_database = clear;
  next_utility = ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = on_utility;
}

}  // namespace pg_gpu::postgres

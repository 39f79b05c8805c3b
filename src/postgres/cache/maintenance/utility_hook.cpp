#include "postgres/cache/maintenance/utility_hook.h"

#include <cstring>

#include "postgres/cache/directory/horizon.h"
#include "postgres/common/nodes.h"

extern "C" {
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "tcop/utility.h"
}

namespace pg_gpu::postgres {
namespace {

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

bool imports_snapshot(Node* command) {
  return IsA(command, VariableSetStmt) && as<VariableSetStmt>(command)->kind == VAR_SET_MULTI &&
         std::strcmp(as<VariableSetStmt>(command)->name, "TRANSACTION SNAPSHOT") == 0;
}

ProcessUtility_hook_type next_utility = nullptr;
void (*clear_database)(Oid) = nullptr;

template <typename... Rest>
void on_utility(PlannedStmt* statement, Rest... rest) {
  if (const char* name = database_needed_by(statement->utilityStmt)) {
    clear_database(get_database_oid(name, true));
  }
  if (imports_snapshot(statement->utilityStmt)) note_imported_snapshot();
  next_utility(statement, rest...);
}

}  // namespace

void install_utility_hook(void (*clear)(Oid database)) {
  clear_database = clear;
  next_utility = ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = on_utility;
}

}  // namespace pg_gpu::postgres

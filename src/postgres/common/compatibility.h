#pragma once

// What pg_gpu needs of PostgreSQL and finds under different names in versions 15 to 19.

#include <cstddef>
#include <span>

#include "postgres/common/postgres.h"
#include "protocol/messages.h"

extern "C" {
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/storage_xlog.h"
#include "nodes/plannodes.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#if PG_VERSION_NUM >= 160000
#include "utils/relfilenumbermap.h"
#else
#include "utils/relfilenodemap.h"
#endif
}

namespace pg_gpu::postgres {

#if PG_VERSION_NUM >= 160000

using FileLocator = RelFileLocator;

inline protocol::TableKey table_key(const FileLocator& file) {
  return {.tablespace = file.spcOid, .database = file.dbOid, .file = file.relNumber};
}
inline protocol::TableKey table_key(Relation table) { return table_key(table->rd_locator); }
inline const FileLocator& file_of(const xl_smgr_create& record) { return record.rlocator; }
inline const FileLocator& file_of(const xl_smgr_truncate& record) { return record.rlocator; }
inline std::span<const FileLocator> deleted_files(const xl_xact_parsed_commit& commit) {
  return {commit.xlocators, static_cast<std::size_t>(commit.nrels)};
}
inline Oid relation_stored_in(const protocol::TableKey& key) {
  return RelidByRelfilenumber(key.tablespace, key.file);
}

#else

using FileLocator = RelFileNode;

inline protocol::TableKey table_key(const FileLocator& file) {
  return {.tablespace = file.spcNode, .database = file.dbNode, .file = file.relNode};
}
inline protocol::TableKey table_key(Relation table) { return table_key(table->rd_node); }
inline const FileLocator& file_of(const xl_smgr_create& record) { return record.rnode; }
inline const FileLocator& file_of(const xl_smgr_truncate& record) { return record.rnode; }
inline std::span<const FileLocator> deleted_files(const xl_xact_parsed_commit& commit) {
  return {commit.xnodes, static_cast<std::size_t>(commit.nrels)};
}
inline Oid relation_stored_in(const protocol::TableKey& key) {
  return RelidByRelfilenode(key.tablespace, key.file);
}

#endif

#if PG_VERSION_NUM >= 170000

inline TransactionId oldest_xid_in_clog() { return TransamVariables->oldestClogXid; }
inline bool snapshots_can_expire() { return false; }

#else

inline TransactionId oldest_xid_in_clog() { return ShmemVariableCache->oldestClogXid; }
inline bool snapshots_can_expire() { return OldSnapshotThresholdActive(); }

#endif

#if PG_VERSION_NUM >= 190000

using CatalogCache = SysCacheIdentifier;

inline bool is_result_relation(const PlannedStmt& statement, Index relation) {
  return bms_is_member(static_cast<int>(relation), statement.resultRelationRelids);
}
// A description that was filled column by column needs this before its first use.
inline TupleDesc finished(TupleDesc description) {
  TupleDescFinalize(description);
  return description;
}

#else

using CatalogCache = int;

inline bool is_result_relation(const PlannedStmt& statement, Index relation) {
  return list_member_int(statement.resultRelations, static_cast<int>(relation));
}
inline TupleDesc finished(TupleDesc description) { return description; }

#endif

}  // namespace pg_gpu::postgres

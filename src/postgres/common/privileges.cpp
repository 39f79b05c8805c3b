#include "postgres/common/privileges.h"

extern "C" {
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc_d.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
}

namespace pg_gpu::postgres {

bool may_read_whole_column(Oid table, AttrNumber attribute) {
  const Oid role = GetUserId();
  return (pg_class_aclcheck(table, role, ACL_SELECT) == ACLCHECK_OK ||
          pg_attribute_aclcheck(table, attribute, role, ACL_SELECT) == ACLCHECK_OK) &&
         check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

bool may_execute(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

void require_ownership(Oid table) {
#if PG_VERSION_NUM >= 160000
  const bool is_owner = object_ownercheck(RelationRelationId, table, GetUserId());
#else
  const bool is_owner = pg_class_ownercheck(table, GetUserId());
#endif
  if (!is_owner) {
    aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(table)),
                   get_rel_name(table));
  }
}

bool may_see_all_statistics() { return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS); }

bool may_see_statistics_of(Oid role) {
  return may_see_all_statistics() || has_privs_of_role(GetUserId(), role);
}

}  // namespace pg_gpu::postgres

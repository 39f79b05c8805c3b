#include "postgres/planner/expressions/whole_rows.h"

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"

extern "C" {
#include "access/table.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace pg_gpu::postgres {
namespace {

Expr* row_of_type(Oid type, List* fields, List* names) {
  RowExpr* made = makeNode(RowExpr);
  made->args = fields;
  made->row_typeid = type;
  made->row_format = COERCE_IMPLICIT_CAST;
  made->colnames = type == RECORDOID ? names : NIL;
  made->location = -1;
  return as<Expr>(made);
}

// Of named types, only a view's is sure to have no dropped column, and to be a row at all.
bool has_outputs_as_fields(RTEKind kind, Oid type) {
  if (type != RECORDOID)
    return kind == RTE_SUBQUERY && get_rel_relkind(get_typ_typrelid(type)) == RELKIND_VIEW;
  return kind == RTE_SUBQUERY || kind == RTE_CTE || kind == RTE_VALUES || kind == RTE_FUNCTION ||
         kind == RTE_TABLEFUNC;
}

}  // namespace

Expr* row_of_table(const RangeTblEntry& entry, const Var& row) {
  if (row.varattno != InvalidAttrNumber || entry.rtekind != RTE_RELATION ||
      row.vartype == RECORDOID) {
    return nullptr;
  }
  return call_postgres([&] {
    Relation table = table_open(entry.relid, NoLock);
    List* fields = NIL;
    for (int i = 0; i < RelationGetNumberOfAttributes(table); ++i) {
      const FormData_pg_attribute& column = *TupleDescAttr(RelationGetDescr(table), i);
      fields = column.attisdropped
                   ? lappend(fields, makeNullConst(INT4OID, -1, InvalidOid))
                   : lappend(fields, makeVar(row.varno, column.attnum, column.atttypid,
                                             column.atttypmod, column.attcollation, 0));
    }
    table_close(table, NoLock);
    return row_of_type(row.vartype, fields, NIL);
  });
}

Expr* record_of(TupleDesc columns, List* fields) {
  return call_postgres([&] {
    List* names = NIL;
    for (int i = 0; i < columns->natts; ++i)
      names = lappend(names, makeString(pstrdup(NameStr(TupleDescAttr(columns, i)->attname))));
    return row_of_type(RECORDOID, fields, names);
  });
}

Expr* row_of_subquery(const RangeTblEntry& entry, const Var& row, const List* outputs) {
  return call_postgres([&]() -> Expr* {
    if (row.varattno != InvalidAttrNumber || !has_outputs_as_fields(entry.rtekind, row.vartype))
      return nullptr;
    List* names = entry.eref->colnames;
    return row_of_type(row.vartype, list_truncate(list_copy(outputs), list_length(names)), names);
  });
}

}  // namespace pg_gpu::postgres

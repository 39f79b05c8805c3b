#include "postgres/cache/scan/derivation.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "postgres/common/compatibility.h"
#include "postgres/common/trees.h"

extern "C" {
#include "access/detoast.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

std::string interrupted;

// The allowed functions raise these in their own code, with no lock or pin held. So they need no
// subtransaction, which a parallel worker could not start.
bool is_fault_of_value(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_FEATURE_NOT_SUPPORTED ||
         category == ERRCODE_PROGRAM_LIMIT_EXCEEDED;
}

// One call of ILIKE or translate takes about the value's size times the constant's, and no cancel
// ends it. `replace` can also make a value so many times longer.
double largest_value_bytes(Node* expression) {
  constexpr double most_steps = 1 << 27;
  const auto size_of = [](Node* node) -> double {
    const auto* constant = as<Const>(node);
    if (!IsA(node, Const) || constant->constisnull || constant->constlen != -1) return 1;
    return std::max<double>(
        static_cast<double>(toast_raw_datum_size(constant->constvalue) - VARHDRSZ), 1);
  };
  double constant_bytes = 0;
  double growth = 1;
  any_node(expression, [&](Node* node) {
    if (IsA(node, Const)) constant_bytes += size_of(node);
    if (IsA(node, FuncExpr) && list_length(as<FuncExpr>(node)->args) >= 3 &&
        std::string_view(get_func_name(as<FuncExpr>(node)->funcid)).ends_with("replace")) {
      growth *= size_of(nth<Node>(as<FuncExpr>(node)->args, 2));
    }
    return false;
  });
  return most_steps / std::max(constant_bytes * growth, 4.0);
}

}  // namespace

std::string derivation_text(Expr* expression, Oid table, AttrNumber attribute) {
  return call_postgres([&] {
    Expr* own = rewrite(expression, [&](Node* node) -> Expr* {
      if (!IsA(node, Var)) return nullptr;
      const auto* used = as<Var>(node);
      Var* stored = makeVar(1, attribute, InvalidOid, -1, InvalidOid, 0);
      get_atttypetypmodcoll(table, attribute, &stored->vartype, &stored->vartypmod,
                            &stored->varcollid);
      if (stored->vartype == used->vartype) return as<Expr>(stored);
      return as<Expr>(makeRelabelType(as<Expr>(stored), used->vartype, -1, used->varcollid,
                                      COERCE_IMPLICIT_CAST));
    });
    fix_opfuncids(as<Node>(own));
    // Reading it back forgets where it stood in the query.
    return nodeToString(stringToNode(nodeToString(own)));
  });
}

std::string take_interrupted_derivation() { return std::exchange(interrupted, {}); }

Derivation::Derivation(const std::string& written) {
  call_postgres([&] {
    text_ = pstrdup(written.c_str());
    expression_ =
        rewrite(as<Node>(stringToNode(written.c_str())), [&](Node* node) -> CaseTestExpr* {
          if (!IsA(node, Var)) return nullptr;
          source_ = as<Var>(node);
          CaseTestExpr* given = makeNode(CaseTestExpr);
          given->typeId = source_->vartype;
          given->typeMod = source_->vartypmod;
          given->collation = source_->varcollid;
          return given;
        });
  });
}

void Derivation::prepare() {
  call_postgres([&] {
    compiled_ = ExecInitExpr(as<Expr>(expression_), nullptr);
    context_ = CreateStandaloneExprContext();
    largest_value_bytes_ = largest_value_bytes(expression_);
  });
}

bool Derivation::names_dropped_object() const {
  const auto is_gone = [](CatalogCache catalog, Oid id) {
    return OidIsValid(id) && !SearchSysCacheExists1(catalog, ObjectIdGetDatum(id));
  };
  return contains(expression_, [&](Node* node) {
    return !IsA(node, List) &&
           (is_gone(TYPEOID, exprType(node)) || is_gone(COLLOID, exprInputCollation(node)));
  });
}

Oid Derivation::type() const { return exprType(expression_); }
int32 Derivation::modifier() const { return exprTypmod(expression_); }

Derivation::Outcome Derivation::of(Datum stored, bool is_null) {
  Outcome outcome;
  if (is_null) return outcome;
  if (static_cast<double>(toast_raw_datum_size(stored)) > largest_value_bytes_)
    return {.failed = true};
  ResetExprContext(context_);
  MemoryContext caller_memory = MemoryContextSwitchTo(context_->ecxt_per_tuple_memory);
  bool is_read = false;  // Reading a toasted value takes locks.
  try {
    call_postgres([&] {
      context_->caseValue_datum = PointerGetDatum(PG_DETOAST_DATUM(stored));
      context_->caseValue_isNull = false;
      is_read = true;
      outcome.value = ExecEvalExpr(compiled_, context_, &outcome.is_null);
      CHECK_FOR_INTERRUPTS();
    });
  } catch (const PostgresError& error) {
    if (!is_read || !is_fault_of_value(*error.data)) {
      interrupted = text_;
      throw;
    }
    FreeErrorData(error.data);
    outcome = {.failed = true};
  }
  MemoryContextSwitchTo(caller_memory);
  return outcome;
}

}  // namespace pg_gpu::postgres

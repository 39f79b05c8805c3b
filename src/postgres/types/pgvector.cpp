#include "postgres/types/pgvector.h"

#include <array>
#include <string_view>

extern "C" {
#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr std::uint32_t usual_dimensions = 1536;
constexpr std::size_t header_bytes = VARHDRSZ + 2 * sizeof(int16);

struct KnownDistance {
  std::string_view symbol;
  plan::Metric metric;
  bool is_negated;
};

constexpr std::array known_distances{
    KnownDistance{"l2_distance", plan::Metric::euclidean, false},
    KnownDistance{"inner_product", plan::Metric::inner_product, false},
    KnownDistance{"vector_negative_inner_product", plan::Metric::inner_product, true},
    KnownDistance{"cosine_distance", plan::Metric::cosine, false},
};

std::string_view text_attribute(HeapTuple function, AttrNumber attribute) {
  bool is_null = false;
  const Datum value = SysCacheGetAttr(PROCOID, function, attribute, &is_null);
  return is_null ? "" : TextDatumGetCString(value);
}

// Empty unless the function is strict and lies in pgvector's library. Any user can take its name,
// but only a superuser can declare a function in C.
std::string_view symbol_in_library(Oid function) {
  if (!is_users_function(function)) return {};
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (tuple == nullptr) return {};
  const auto* form = as<FormData_pg_proc>(GETSTRUCT(tuple));
  std::string_view symbol;
  if (form->prolang == ClanguageId && form->proisstrict) {
    const std::string_view library = text_attribute(tuple, Anum_pg_proc_probin);
    if (library == "vector" || library.ends_with("/vector"))
      symbol = text_attribute(tuple, Anum_pg_proc_prosrc);
  }
  ReleaseSysCache(tuple);
  return symbol;
}

bool belongs_to_extension(Oid function) {
  const Oid extension = getExtensionOfObject(ProcedureRelationId, function);
  const char* name = OidIsValid(extension) ? get_extension_name(extension) : nullptr;
  return name != nullptr && std::string_view(name) == "vector";
}

// 0 if it is of another type, and -1 if it may have any.
int32 declared_dimensions(Oid type, int32 modifier) {
  if (type < FirstNormalObjectId) return 0;
  Oid input = InvalidOid;
  Oid unused = InvalidOid;
  getTypeInputInfo(getBaseTypeAndTypmod(type, &modifier), &input, &unused);
  return symbol_in_library(input) != "vector_in" ? 0 : modifier > 0 ? modifier : -1;
}

int32 declared_dimensions(const Node* value) {
  return declared_dimensions(exprType(value), exprTypmod(value));
}

}  // namespace

std::uint32_t VectorDistance::estimated_dimensions() const {
  for (Node* each : ListOf<Node>(arguments)) {
    if (IsA(each, Const) && !as<Const>(each)->constisnull)
      return (toast_raw_datum_size(as<Const>(each)->constvalue) - header_bytes) / sizeof(float);
    if (const int32 declared = declared_dimensions(each); declared > 0) return declared;
  }
  return usual_dimensions;
}

std::optional<VectorDistance> as_vector_distance(Node* node) {
  if ((!IsA(node, OpExpr) && !IsA(node, FuncExpr)) || exprType(node) != FLOAT8OID) return {};
  if (IsA(node, OpExpr)) set_opfuncid(as<OpExpr>(node));
  const Oid function = IsA(node, OpExpr) ? as<OpExpr>(node)->opfuncid : as<FuncExpr>(node)->funcid;
  List* arguments = IsA(node, OpExpr) ? as<OpExpr>(node)->args : as<FuncExpr>(node)->args;
  if (list_length(arguments) != 2) return {};
  const std::string_view symbol = symbol_in_library(function);
  for (const KnownDistance& known : known_distances) {
    if (known.symbol == symbol && declared_dimensions(nth<Node>(arguments, 0)) != 0 &&
        declared_dimensions(nth<Node>(arguments, 1)) != 0 && belongs_to_extension(function)) {
      return VectorDistance{known.metric, known.is_negated, arguments};
    }
  }
  return {};
}

std::uint32_t estimated_dimensions(Oid type, int32 modifier) {
  const int32 declared = declared_dimensions(type, modifier);
  return declared < 0 ? usual_dimensions : declared;
}

bool is_toasted_vector(std::uint32_t dimensions) {
  // With a row's header and a few other columns.
  constexpr std::size_t bytes_beside_it = 128;
  return dimensions * sizeof(float) + bytes_beside_it > TOAST_TUPLE_THRESHOLD;
}

}  // namespace pg_gpu::postgres

#include "postgres/common/signature.h"

#include "postgres/common/nodes.h"

extern "C" {
#include "common/hashfn.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
}

namespace pg_gpu::postgres {
namespace {

std::uint32_t hash_of_value(const Param& parameter, ParamListInfo parameters) {
  const int number = parameter.paramid;
  if (parameter.paramkind != PARAM_EXTERN || parameters == nullptr ||
      number > parameters->numParams)
    return 0;
  ParamExternData fetched{};
  const ParamExternData* given =
      parameters->paramFetch != nullptr
          ? parameters->paramFetch(parameters, number, /*speculative=*/true, &fetched)
          : &parameters->params[number - 1];
  if (given->isnull || !OidIsValid(given->ptype)) return 0;
  int16 length = 0;
  bool by_value = false;
  get_typlenbyval(given->ptype, &length, &by_value);
  return datum_image_hash(given->value, by_value, length);
}

}  // namespace

Signature& Signature::add(std::uint64_t word) {
  value_ = hash_combine64(value_, word) * 0x9e3779b97f4a7c15;
  value_ ^= value_ >> 32;
  return *this;
}

Signature& Signature::add_node(const Node* node) {
  auto* any = const_cast<Node*>(node);
  add(nodeTag(node));
  switch (nodeTag(node)) {
    case T_Var: return add(as<Var>(any)->varattno);
    case T_Param: return add(as<Param>(any)->paramid);
    case T_OpExpr: return add(as<OpExpr>(any)->opno);
    case T_ScalarArrayOpExpr: return add(as<ScalarArrayOpExpr>(any)->opno);
    case T_FuncExpr: return add(as<FuncExpr>(any)->funcid);
    case T_Aggref: return add(as<Aggref>(any)->aggfnoid);
    case T_WindowFunc: return add(as<WindowFunc>(any)->winfnoid);
    case T_BoolExpr: return add(as<BoolExpr>(any)->boolop);
    case T_NullTest: return add(as<NullTest>(any)->nulltesttype);
    default: return *this;
  }
}

Signature& Signature::add_with_constants(void* expression, ParamListInfo parameters) {
  any_node(expression, [&](Node* node) {
    add_node(node);
    const auto* constant = as<Const>(node);
    if (IsA(node, Const) && !constant->constisnull) {
      add(datum_image_hash(constant->constvalue, constant->constbyval, constant->constlen));
    }
    if (IsA(node, Param)) add(hash_of_value(*as<Param>(node), parameters));
    return false;
  });
  return *this;
}

Signature outline_of(Query* query, bool with_constants) {
  Signature outline;
  any_node_of_query(query, [&](Node* node) {
    const bool is_whole = with_constants && IsA(node, Const);
    is_whole ? outline.add_with_constants(node) : outline.add_node(node);
    if (IsA(node, RangeTblEntry)) outline.add(as<RangeTblEntry>(node)->relid);
    return false;
  });
  return outline;
}

}  // namespace pg_gpu::postgres

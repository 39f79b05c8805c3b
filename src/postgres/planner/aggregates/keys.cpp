#include "postgres/planner/aggregates/keys.h"

#include "postgres/common/trees.h"
#include "postgres/planner/expressions/builtins.h"
#include "postgres/planner/expressions/digits.h"
#include "postgres/types/datum.h"

extern "C" {
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace pg_gpu::postgres {
namespace {

struct Comparison {
  plan::Function function;
  plan::Collation collation;
};

// Nothing unless the device has the operator, for values of this type.
std::optional<Comparison> device_comparison(Oid comparison, plan::Type type, Oid collation) {
  const std::optional<Builtin> builtin =
      find_function(call_postgres([&] { return get_opcode(comparison); }));
  if (!builtin || !builtin->takes(type) || builtin->blank_padded != (type.padded_length != 0)) {
    return std::nullopt;
  }
  const bool is_collated = type.kind == plan::Kind::text && !type.is_opaque();
  const std::optional<plan::Collation> order =
      is_collated ? device_collation(collation) : plan::bytewise;
  if (!order) return std::nullopt;
  return Comparison{builtin->function, *order};
}

// Only a type's own order is sure to compare all its values, and to stay as it is.
const TypeCacheEntry& own_operators(const Expr* value, plan::Type type, Oid collation) {
  const TypeCacheEntry* own = call_postgres([&]() -> const TypeCacheEntry* {
    const Oid base = getBaseType(type_of(value));
    if (type_is_collatable(base) && !OidIsValid(collation)) return nullptr;
    return lookup_type_cache(base, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  });
  if (own == nullptr || !OidIsValid(own->lt_opr) || type.kind != plan::Kind::text) {
    throw Refusal{call_postgres([&] {
      return psprintf("a key has the type %s, which has no order%s", format_type_be(type_of(value)),
                      own == nullptr ? " with no collation; add COLLATE" : "; cast it to text");
    })};
  }
  return *own;
}

[[noreturn]] void refuse_operator() {
  throw Refusal{
      "a key is compared by another operator than its type's own, as with ORDER BY ... USING; use "
      "ASC or DESC"};
}

// Of a numeric that a device may not be able to hold.
plan::Expression wide_rank(FragmentBuilder& builder, Expr* value) {
  const Oid less_than =
      call_postgres([] { return lookup_type_cache(NUMERICOID, TYPECACHE_LT_OPR)->lt_opr; });
  return builder.expressions().rank(value, builder.translate(packed(value)), less_than, InvalidOid);
}

}  // namespace

Ordering find_ordering(const Expr* value, plan::Type type, Oid ordering, Oid collation) {
  if (const auto found = device_comparison(ordering, type, collation)) {
    return {found->function == plan::Function::greater, found->collation};
  }
  const TypeCacheEntry& own = own_operators(value, type, collation);
  if (ordering != own.lt_opr && ordering != own.gt_opr) refuse_operator();
  return {ordering == own.gt_opr, {.id = collation, .less_than = own.lt_opr}};
}

plan::SortKey sort_key(FragmentBuilder& builder, Expr* value, Oid ordering, Oid collation,
                       bool nulls_first) {
  if (is_wide(value)) {
    const Ordering order = find_ordering(value, {plan::Kind::numeric}, ordering, collation);
    return {wide_rank(builder, value), order.descending, nulls_first, plan::bytewise};
  }
  plan::Expression key = builder.translate(value);
  const auto [descending, order] = find_ordering(value, key.type, ordering, collation);
  if (!OidIsValid(order.less_than)) return {std::move(key), descending, nulls_first, order};
  return {builder.expressions().rank(value, std::move(key), order.less_than, collation), descending,
          nulls_first, plan::bytewise};
}

GroupKey group_key(FragmentBuilder& builder, Expr* value, Oid comparison, Oid collation) {
  if (is_wide(value) && device_comparison(comparison, {plan::Kind::numeric}, collation))
    return {wide_rank(builder, value), true};
  plan::Expression key = builder.translate(value);
  if (device_comparison(comparison, key.type, collation)) return {std::move(key)};
  const TypeCacheEntry& own = own_operators(value, key.type, collation);
  if (comparison != own.eq_opr && comparison != own.lt_opr && comparison != own.gt_opr) {
    refuse_operator();
  }
  return {builder.expressions().rank(value, std::move(key), own.lt_opr, collation), true};
}

}  // namespace pg_gpu::postgres

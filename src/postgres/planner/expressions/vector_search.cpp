#include "postgres/planner/expressions/vector_search.h"

#include <algorithm>
#include <utility>

#include "postgres/common/guard.h"

namespace pg_gpu::postgres {

std::optional<VectorSearch> as_vector_search(ExpressionTranslator& expressions, Expr* key) {
  const auto distance = call_postgres([&] { return as_vector_distance(as<Node>(key)); });
  if (!distance) return std::nullopt;
  auto vector = expressions.translate_for_device(nth<Expr>(distance->arguments, 0));
  auto target = expressions.translate_for_device(nth<Expr>(distance->arguments, 1));
  if (!vector || !target) return std::nullopt;
  if (vector->function == plan::Function::parameter) std::swap(vector, target);
  if (vector->function != plan::Function::column || target->function != plan::Function::parameter)
    return std::nullopt;
  return VectorSearch{*distance, *std::move(vector), *std::move(target)};
}

bool is_limit(const Node* count) {
  return count != nullptr &&
         !(IsA(count, Const) && reinterpret_cast<const Const*>(count)->constisnull);
}

double least_rows_wanted(const Node* offset, const Node* count) {
  double rows = 0;
  for (const Node* each : {offset, count}) {
    if (!is_limit(each) || !IsA(each, Const)) continue;
    const int64 value = DatumGetInt64(reinterpret_cast<const Const*>(each)->constvalue);
    rows += std::max(static_cast<double>(value), 0.0);
  }
  return rows;
}

}  // namespace pg_gpu::postgres

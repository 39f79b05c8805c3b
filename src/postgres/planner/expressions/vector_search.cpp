#include "postgres/planner/expressions/vector_search.h"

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

}  // namespace pg_gpu::postgres

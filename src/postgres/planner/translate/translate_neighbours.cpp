// Translator, for a top-N by the distance between two of pgvector's vectors.

#include <algorithm>

#include "cost/work.h"
#include "postgres/planner/expressions/vector_search.h"
#include "postgres/planner/translate/translator.h"

namespace pg_gpu::postgres {

// A select list that is costly is computed between the two.
Translator::TopN Translator::top_n_of(const Limit& node) {
  Plan* beneath = outerPlan(&node);
  if (IsA(beneath, Result) && outerPlan(beneath) != nullptr && beneath->qual == NIL)
    beneath = outerPlan(beneath);
  return is_limit(node.limitCount) && IsA(beneath, Sort) ? TopN{&node, as<Sort>(beneath)} : TopN{};
}

void Translator::keep_neighbours(const Limit& limit, Rows& rows, Expr* distance,
                                 plan::SortKey& key) {
  if (rows.context != NIL || key.value.function != plan::Function::backend) return;
  ExpressionTranslator& expressions = builder_.expressions();
  const std::optional<VectorSearch> search = as_vector_search(expressions, distance);
  if (!search) return;
  const std::vector<plan::Expression>& arguments = key.value.arguments;
  const auto argument = std::ranges::find(arguments, search->vector);
  if (argument == arguments.end()) return;
  const auto number_of = [&](Node* count) -> std::optional<std::uint32_t> {
    const std::optional<plan::Expression> checked = row_count(count);
    return checked ? std::optional(checked->index) : std::nullopt;
  };
  const plan::Neighbours neighbours{
      .metric = search->distance.metric,
      .greatest_first = key.descending != search->distance.is_negated,
      .nulls_first = key.nulls_first,
      .argument = static_cast<std::uint32_t>(argument - arguments.begin()),
      .target = search->target.index,
      .offset = number_of(limit.limitOffset),
      .count = number_of(limit.limitCount),
      .estimated_dimensions =
          call_postgres([&] { return search->distance.estimated_dimensions(); })};
  const double candidates = cost::nearest_candidates(
      builder_.rows_of(rows.id), least_rows_wanted(limit.limitOffset, limit.limitCount));
  const ColumnId value = builder_.hoist_for_neighbours(rows.id, key.value, neighbours, candidates);

  // The sort checks it for errors, and then nothing need compute it again.
  Expr* column = value.var(key.value.type, FLOAT8OID, InvalidOid);
  rows.outputs = replaced(rows.outputs,
                          [&](Node* node) { return same_node(node, distance) ? column : nullptr; });
}

}  // namespace pg_gpu::postgres

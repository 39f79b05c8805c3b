#include "support/query.h"

namespace pg_gpu::support {

plan::Expression Query::constant(plan::Type type, plan::Value value) {
  request.parameters.push_back(std::move(value));
  return plan::parameter(request.parameters.size() - 1, type);
}

plan::OperatorId Query::add(decltype(plan::Operator::step) step, double estimated_rows) {
  request.fragment.operators.push_back({std::move(step), estimated_rows});
  return request.fragment.operators.size() - 1;
}

plan::OperatorId Query::limit(plan::OperatorId child, std::int64_t offset, std::int64_t count) {
  return add(plan::Limit{child, integer(offset).index, integer(count).index});
}

plan::Expression compare(plan::Expression left, plan::Function relation, plan::Expression right) {
  return plan::call(relation, boolean, {std::move(left), std::move(right)});
}

plan::AggregateCall count_rows() {
  return {plan::AggregateFunction::count, int64, std::nullopt, std::nullopt, plan::bytewise};
}

plan::AggregateCall aggregate(plan::AggregateFunction function, plan::Type type,
                              plan::Expression argument) {
  return {function, type, std::move(argument), std::nullopt, plan::bytewise};
}

}  // namespace pg_gpu::support

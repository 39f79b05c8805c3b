#pragma once

// Writing fragments by hand.

#include <string>
#include <vector>

#include "protocol/messages.h"

namespace pg_gpu::support {

inline constexpr plan::Type boolean{plan::Kind::boolean};
inline constexpr plan::Type int32{plan::Kind::int32};
inline constexpr plan::Type int64{plan::Kind::int64};
inline constexpr plan::Type float64{plan::Kind::float64};
inline constexpr plan::Type numeric{plan::Kind::numeric};
inline constexpr plan::Type text{plan::Kind::text};

struct Query {
  protocol::Run request;

  plan::Expression constant(plan::Type type, plan::Value value);
  plan::Expression integer(std::int64_t value) { return constant(int64, value); }
  plan::OperatorId add(decltype(plan::Operator::step) step, double estimated_rows = 1000);
  plan::OperatorId scan(std::uint32_t input = 0) { return add(plan::Scan{input}); }
  plan::OperatorId limit(plan::OperatorId child, std::int64_t offset, std::int64_t count);
};

plan::Expression compare(plan::Expression left, plan::Function relation, plan::Expression right);
plan::AggregateCall count_rows();
plan::AggregateCall aggregate(plan::AggregateFunction function, plan::Type type,
                              plan::Expression argument);

}  // namespace pg_gpu::support

#pragma once

#include <vector>

#include "postgres/planner/expressions/expressions.h"

namespace pg_gpu::postgres {

// Divides a fragment's outputs between the device and the backend. Each is a column of the device's
// result, or else the backend computes it from such columns. Throws PostgresError.
class ResultBuilder {
 public:
  explicit ResultBuilder(ExpressionTranslator& expressions) : expressions_(expressions) {}

  // False if it needs a column that a device cannot hold.
  bool add_output(Expr* output);
  // For one that has been translated already.
  void add_output(Expr* output, plan::Expression column);

  const std::vector<plan::Expression>& columns() const { return columns_; }
  // These two are as in FragmentPlan.
  List* column_targets() const { return column_targets_; }
  List* finish() const { return finish_; }

 private:
  Expr* device_column(Expr* value);
  Expr* add_column(Expr* value, plan::Expression column);

  ExpressionTranslator& expressions_;
  std::vector<plan::Expression> columns_;
  List* column_targets_ = NIL;
  List* finish_ = NIL;
};

}  // namespace pg_gpu::postgres

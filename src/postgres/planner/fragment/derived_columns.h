#pragma once

#include <optional>
#include <string>
#include <vector>

#include "postgres/planner/fragment/fragment_builder.h"

namespace pg_gpu::postgres {

// Gives a fragment's scans derived columns, and brings those up to the operators that use them.
// Throws PostgresError.
class DerivedColumns {
 public:
  DerivedColumns(FragmentBuilder& builder, const std::vector<PlannedInput>& inputs,
                 const List* filtered_tables)
      : builder_(builder), inputs_(inputs), filtered_tables_(filtered_tables) {}

  // An ExpressionTranslator::Derive.
  std::optional<ColumnId> derive(Expr* expression, const Var& column, plan::Type type,
                                 bool is_risky);

  // As in FragmentPlan.
  List* derivations() const;
  const std::vector<PlannedColumn>& awaited() const { return awaited_; }

 private:
  // A table's column, and the text that derives the expression from it.
  struct Origin {
    std::uint32_t input;
    Oid table;
    AttrNumber attribute;
    std::string derivation;
  };
  struct Made {
    Expr* expression;
    ColumnId column;
  };

  plan::Operator* maker_of(ColumnId column) const;
  // False unless the column is one of tables, unchanged.
  bool find_origins(ColumnId column, Expr* expression, std::vector<Origin>& origins) const;
  bool has_room_for(const Origin& origin) const;
  // Its first attribute number.
  AttrNumber number_of(Origin origin);
  void await(Expr* expression, const std::vector<Origin>& origins, plan::Type type);
  ColumnId add(ColumnId column, Expr* expression, plan::Type type);

  FragmentBuilder& builder_;
  const std::vector<PlannedInput>& inputs_;
  const List* filtered_tables_;  // As in Findings.
  std::vector<Origin> derived_;
  std::vector<Made> made_;
  std::vector<PlannedColumn> awaited_;
  List* awaited_expressions_ = NIL;
};

}  // namespace pg_gpu::postgres

#pragma once

// A factor is a query that joins at most one table with earlier factors. Its columns are made as
// its parent asks for them: keys, which it groups by, and measures, which sum up each group's rows
// of the join that is never built.

#include "postgres/planner/elimination/expressions.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace pg_gpu::postgres::elimination {

// An aggregate, over the whole join, of a sum or a product of expressions of one table each.
struct Measure {
  enum class Kind : std::uint8_t {
    sum_of_product,  // With no parts, the number of rows.
    extreme_of_sum,  // Of any type, if there is one part.
    // By the extremes of each side, since signs or infinities decide which pair is the extreme.
    extreme_of_unbounded_sum,
    // The greatest but for NaN, which a least sum needs: infinity plus the least may be NaN.
    greatest_number_of_sum,
    extreme_of_product,
  };

  Kind kind;
  List* parts;                // TargetEntries, whose resno is the table.
  Oid function = InvalidOid;  // For an extreme, the aggregate that picks it.
};

class Factor {
 public:
  // Of a table of the original query, or of none if that is 0.
  static Factor* make(const Query& original, int table);

  Relids tables() const { return tables_; }
  void join(Factor* guest);
  void add_condition(Expr* condition) { conditions_ = lappend(conditions_, condition); }

  // These are for each row of this factor's own join.

  // `grouped` are the original's GROUP BY columns, for which any of equal values will do.
  Expr* translated(Expr* expression, const List* grouped = NIL);
  // Null for the count of a lone table's row, which is 1.
  Expr* value_of(const Measure& measure);

  // Gives `query` this factor's range table and conditions. False if it would have to group by a
  // column in which that loses something.
  bool complete(Query* query, int depth);

 private:
  struct Column {
    Measure measure;
    Var* key;  // Or else it is the measure.
    Var* reference;
  };

  Factor(const Query& original, int table);
  Expr* translated_column(Var* column, bool any_equal_will_do);
  Expr* key(Var* column, bool any_equal_will_do);
  Expr* measured(const Measure& measure);
  Var* add_column(Expr* expression, const Measure& measure, Var* key);
  Expr* own_part(const Measure& measure);
  Expr* extreme_by_corners(const Measure& measure);
  void add_table(Query* query, int depth) const;

  const Query& original_;
  int table_;
  Relids tables_;
  List* guests_ = NIL;
  List* conditions_ = NIL;
  int place_ = 0;  // In its parent's range table.
  Query* query_;
  List* columns_ = NIL;
  bool is_sound_ = true;
};

}  // namespace pg_gpu::postgres::elimination

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "codegen/pipeline/pipeline.h"
#include "engine/storage/relation.h"
#include "plan/fragment.h"

namespace pg_gpu::engine {

void add_needs(Needed& needed, const plan::Expression& expression);

// Rows that a pipeline wrote. Each column has one layout, its own, and is null if nobody needs it.
struct Table {
  std::uint32_t rows = 0;
  std::vector<ColumnPointer> columns;
};

// An operator's rows, not yet computed: a pipeline that lacks only its sink. An operator adds steps
// to its child's flow if it can, and else gives that flow a sink and starts another.
struct Flow {
  std::shared_ptr<const Relation> source;  // Its columns are the pipeline's first slots.
  codegen::Pipeline pipeline;
  std::vector<std::optional<plan::Expression>> columns;  // Slots; nothing where not needed.

  double row_bound = 0;
  double fan_out = 1;  // The most rows that come of one row of the source.
  double estimated_rows = 0;
  // By which the planner's estimates for the operators so far have turned out too low.
  double correction = 1;
  double rows_by_ranges = 0;  // What its last probe must yield, if the keys are spread evenly.
  bool known_empty = false;
  bool is_dear = false;  // To run again, for the rows that it yields.
  bool ordered = false;  // Set only on pieces, which may have to be cut further.

  // The operator whose rows these are, for as long as the pipeline has no more steps.
  struct Origin {
    plan::OperatorId id;
    std::size_t steps;
  };
  std::optional<Origin> origin;

  // A table that the pipeline probes.
  struct Joined {
    std::size_t step;
    std::uint32_t rows;
    bool may_miss;
    std::map<std::uint32_t, codegen::PlacedColumn> columns = {};  // By slot.
  };
  std::vector<Joined> joined;  // Only those with a plain text.

  std::optional<Table> table;             // The source, if it is one.
  std::vector<plan::OperatorId> counted;  // Whose rows each Count step counts.
  std::vector<device::Buffer> held;       // What the pipeline reads beside its source.

  static Flow over(std::shared_ptr<const Relation> relation);
  static Flow over(Table table);
  // The table has the rows of `written`, which it stands in for.
  static Flow over(Table table, const Flow& written);

  // The same steps over some of the source's rows.
  Flow part(std::shared_ptr<const Relation> some) const;

  // Turns an expression over the columns into one over slots.
  plan::Expression bind(const plan::Expression& expression) const;
  void add_condition(const plan::Expression& condition);
  // Returns an expression for the new, last column.
  plan::Expression add_column(const plan::Expression& expression);
  // Likewise, for one that reads `held` columns at other rows than its own.
  plan::Expression add_column(plan::Type type, codegen::Slot slot);
  // Likewise, for each row's place in the table that is the source.
  plan::Expression add_row_numbers();
  // Likewise, for an int64 that the engine has found.
  plan::Expression add_constant(Int128 value);
  // These expressions become the columns.
  void project(const std::vector<plan::Expression>& expressions, const Needed& needed);
  codegen::PlacedColumn hold(const StoredColumn& column);
  bool drops_no_rows() const;
  Needed present() const;
  void keep_only(const Needed& needed);
};

}  // namespace pg_gpu::engine

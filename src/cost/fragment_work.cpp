#include "cost/fragment_work.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "column/builder.h"
#include "cost/work.h"
#include "plan/disjunction.h"
#include "plan/traversal.h"

namespace pg_gpu::cost {
namespace {

using plan::Expression;
using plan::Function;
using plan::OperatorId;

constexpr double bytes_of_a_value = 3;
constexpr double bytes_of_a_held_row = 48;

// A column that gives so many keys most likely has too many texts for a dictionary.
bool is_plain_text(const Expression& key, double distinct) {
  return key.type.kind == plan::Kind::text && distinct > column::max_coded_texts / 4.0;
}

bool may_be_key(const Expression& equality) {
  return std::ranges::none_of(equality.arguments, [](const Expression& side) {
    return side.function == Function::parameter;
  });
}

struct Operations {
  double plain = 0;
  double on_texts = 0;

  void add(const Expression& expression) {
    const Function function = expression.function;
    if (expression.arguments.empty()) return;
    const bool is_collated = expression.collation != plan::bytewise;
    ++(function == Function::like || function >= Function::length || is_collated ? on_texts
                                                                                 : plain);
    if (function >= Function::concatenate) on_texts += 2;  // It is measured, written and read.
    for (const Expression& argument : expression.arguments) add(argument);
  }
};

class Estimator {
 public:
  Estimator(const plan::Fragment& fragment, std::span<const double> columns)
      : operators_(fragment.operators), columns_(columns), wanted_(operators_.size(), 1e300) {
    // Parents first, so that a sort knows of the limit above it.
    const std::vector<bool> is_iterated = plan::find_iterated(fragment);
    for (id_ = operators_.size(); id_-- > 0;) {
      for (int run = 0; run < (is_iterated[id_] ? steps_of_a_recursion : 1); ++run)
        std::visit([&](const auto& step) { add_operator(step); }, operators_[id_].step);
    }
  }

  Work work(DeviceRoom room) const {
    const double held = held_rows_ * bytes_of_a_held_row;
    return work_ + Work{{Term::uploaded_bytes, std::max(scanned_bytes_ - room.for_columns, 0.0)},
                        {Term::spilled_bytes, held > room.for_work ? held : 0}};
  }

 private:
  double rows(OperatorId id) const { return operators_[id].estimated_rows; }

  template <typename Step>
  void add_operator(const Step& step) {
    Operations operations;
    plan::for_each_expression(step, [&](const Expression& each) { operations.add(each); });
    const double computed_rows = add(step);
    work_ += {{Term::scan_operations, computed_rows * operations.plain},
              {Term::scan_text_operations, computed_rows * operations.on_texts}};
  }

  // Each returns for how many rows its expressions are computed.

  double add(const plan::Scan& step) {
    work_ += scan(rows(id_), columns_[step.input], 0) + Work{{Term::scan_tables, 1}};
    scanned_bytes_ += rows(id_) * columns_[step.input] * bytes_of_a_value;
    return 0;
  }

  double add(const plan::Filter& step) { return rows(step.child); }

  double add(const plan::Project& step) {
    wanted_[step.child] = wanted_[id_];
    return rows(id_);
  }

  double add(const plan::Evaluate& step) {
    wanted_[step.child] = wanted_[id_];
    if (step.neighbours) {
      const double dimensions = step.neighbours->estimated_dimensions;
      work_ += nearest_vectors(rows(step.child), dimensions, rows(id_));
      scanned_bytes_ += rows(step.child) * dimensions * sizeof(float);
    } else if (!step.formula) {
      work_ += aggregate(rows(step.child), 1, 1, 0) + keyed_join(1, rows(step.child), rows(id_), 0);
    } else if (step.type.kind == plan::Kind::numeric) {
      // Long division, and mostly a scan that measures the quotients first.
      constexpr double operations_of_a_quotient = 500;
      work_[Term::scan_operations] += operations_of_a_quotient * rows(step.child);
    }
    return rows(step.child);
  }

  double add(const plan::Expand& step) {
    work_ += aggregate(rows(step.child), 1, 1, 0) + keyed_join(1, rows(step.child), rows(id_), 0);
    return rows(id_);
  }

  double add(const plan::Limit& step) {
    wanted_[step.child] = rows(id_);
    return 0;
  }

  double add(const plan::Append& /*step*/) {
    work_ += {{Term::scan_calls, 1}, {Term::scan_appended_rows, rows(id_)}};
    held_rows_ += rows(id_);
    return 0;
  }

  double add(const plan::Recursion& step) {
    work_ += {{Term::scan_calls, 2 * steps_of_a_recursion}, {Term::scan_appended_rows, rows(id_)}};
    for (int i = 0; step.distinct && i < steps_of_a_recursion; ++i) {
      const double level = rows(step.step);
      work_ += aggregate(level, level, 1, 0) + keyed_join(level, rows(id_) / 2, level, 0);
    }
    held_rows_ += rows(id_);
    return 0;
  }

  static double add(const plan::WorkTable& /*step*/) { return 0; }

  double add(const plan::Join& step) {
    const bool builds_left =
        step.nearest ? step.nearest->sorts_left : rows(step.left) < rows(step.right);
    const double built = rows(builds_left ? step.left : step.right);
    const double probing = rows(builds_left ? step.right : step.left);
    const bool is_ordered =
        std::ranges::any_of(step.conditions, plan::is_ordering, &Expression::function);
    const auto conditions = static_cast<double>(step.conditions.size());
    const std::size_t tables = !step.keys.empty() ? 1
                               : step.is_selective
                                   ? plan::alternative_keys(step.conditions, may_be_key).size()
                                   : 0;
    for (std::size_t i = 0; i < tables; ++i)
      work_ += keyed_join(built, probing, rows(id_) / static_cast<double>(tables), conditions);
    if (step.nearest || tables == 0)
      work_ += (is_ordered ? sorted_join : keyless_join)(built, probing, rows(id_), conditions);
    for (const plan::Sort& side : step.leaders) {
      const double sorted = rows(side.child == 0 ? step.left : step.right);
      work_ += sort(sorted, sorted, static_cast<double>(side.keys.size() + 1));
    }
    for (const plan::JoinKey& key : step.keys) {
      if (is_plain_text(key.left, built)) work_[Term::join_text_keys] += built + probing;
    }
    held_rows_ += built;
    return rows(id_);
  }

  double add(const plan::Aggregate& step) {
    const double input = rows(step.child);
    const auto distinct = std::ranges::count(step.calls, true, &plan::AggregateCall::distinct);
    const auto columns = static_cast<double>(step.keys.size() + step.calls.size());
    work_ += aggregate(input, rows(id_), columns, 0);
    work_[Term::aggregate_distinct_rows] += input * static_cast<double>(distinct);
    for (const Expression& key : step.keys) {
      if (is_plain_text(key, rows(id_))) work_[Term::aggregate_text_keys] += input;
    }
    held_rows_ += rows(id_);
    return input;
  }

  double add(const plan::Sort& step) {
    work_ += sort(rows(step.child), wanted_[id_], static_cast<double>(step.keys.size()));
    // A top-N holds only a sample, and the rows that do not come after that sample's first.
    constexpr double rows_for_a_sampled_one = 32;
    constexpr double rows_for_a_wanted_one = 1024;
    held_rows_ += std::min(rows(step.child), rows(step.child) / rows_for_a_sampled_one +
                                                 rows_for_a_wanted_one * wanted_[id_]);
    return rows(step.child);
  }

  double add(const plan::Window& step) {
    work_[Term::window_values] += rows(step.child) * static_cast<double>(step.calls.size());
    return rows(step.child);
  }

  const std::vector<plan::Operator>& operators_;
  std::span<const double> columns_;
  std::vector<double> wanted_;  // The most rows of each operator that are looked at.
  OperatorId id_ = 0;
  Work work_;
  double scanned_bytes_ = 0;
  double held_rows_ = 0;
};

}  // namespace

Work work_of(const plan::Fragment& fragment, std::span<const double> columns, DeviceRoom room) {
  return Estimator(fragment, columns).work(room);
}

}  // namespace pg_gpu::cost

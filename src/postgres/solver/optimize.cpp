// gpu.optimize and its kin.

#include "postgres/common/result_rows.h"
#include "postgres/common/scratch_memory.h"
#include "postgres/solver/errors.h"
#include "postgres/solver/reading.h"
#include "postgres/solver/solving.h"
#include "postgres/solver/text_array.h"
#include "postgres/types/stored_numeric.h"
#include "solver/answer.h"
#include "solver/cost_type.h"

extern "C" {
PG_FUNCTION_INFO_V1(pg_gpu_optimize);
PG_FUNCTION_INFO_V1(pg_gpu_optimize_approximately);
PG_FUNCTION_INFO_V1(pg_gpu_problem_size);
PG_FUNCTION_INFO_V1(pg_gpu_dpop_util);
PG_FUNCTION_INFO_V1(pg_gpu_dpop_value);
}

namespace pg_gpu::postgres {
namespace {

// Each function's first arguments are the problem and whether to minimise.
class Call {
 public:
  explicit Call(FunctionCallInfo call) : call_(call), rows_(call) {
    const Oid relation = DatumGetObjectId(required(0, "problem"));
    goal.minimizes = DatumGetBool(required(1, "minimize"));
    has_integers_ = read_problem(relation, constraints);
  }

  Datum required(int number, const std::string& name) const {
    if (call_->args[number].isnull) throw solver::malformed(name + " must not be NULL");
    return call_->args[number].value;
  }

  // Of a whole problem. An agent's total is only a part of the one that the bound is for.
  void take_default_utility_and_bound() {
    if (!call_->args[2].isnull) goal.default_utility = utility_of_numeric(call_->args[2].value);
    goal.upper_bound = constraints.upper_bound;
  }

  solver::Encoding encode() const { return {constraints, goal, check_for_interrupts}; }

  // A row for each variable, in the order of their names.
  template <typename... More>
  void add_assignment(const solver::Encoding& encoding, const solver::Answer& answer,
                      More... more) const {
    const NullableDatum total = numeric_of(answer.total);
    for (const auto& [name, number] : constraints.variables.numbers()) {
      const solver::Variable variable = encoding.variable_of(number);
      add(name.c_str(), encoding.name_of(variable, answer.values.at(variable)).c_str(), total,
          more...);
    }
  }

  template <typename... Values>
  void add(const Values&... values) const {
    call_postgres([&] { rows_.add(values...); });
  }

  NullableDatum numeric_of(solver::Total total) const {
    if (const Int128* exact = std::get_if<Int128>(&total)) {
      if (has_integers_ && *exact != static_cast<std::int64_t>(*exact)) {
        throw solver::ProblemError(solver::ProblemError::Kind::overflow,
                                   "the total utility is out of range for type bigint");
      }
      const StoredNumeric stored({*exact, 0});
      const std::string_view bytes = stored.bytes();
      return call_postgres([&] {
        const text* copy = cstring_to_text_with_len(bytes.data(), static_cast<int>(bytes.size()));
        return NullableDatum{PointerGetDatum(copy), false};
      });
    }
    const std::string digits = solver::text_of(total);
    return call_postgres([&] {
      return NullableDatum{
          DirectFunctionCall3(numeric_in, CStringGetDatum(digits.data()), 0, Int32GetDatum(-1)),
          false};
    });
  }

  void optimize() const {
    if (constraints.functions.empty()) return;
    const solver::Encoding encoding = encode();
    auto [problem, solution] = solve(encoding);
    add_assignment(encoding, exact_answer(encoding, problem, std::move(solution)));
  }

  solver::Constraints constraints;
  solver::Goal goal;

 private:
  FunctionCallInfo call_;
  ResultRows rows_;
  bool has_integers_ = false;
};

template <typename Body>
Datum serve(FunctionCallInfo arguments, const Body& body) {
  ResultRows::start(arguments);
  with_problem_errors([&] {
    Call call(arguments);
    body(call);
  });
  return 0;
}

// A row for each assignment to the kept variables that is not forbidden.
void add_least(const Call& call, const solver::Encoding& encoding, const solver::Table& least) {
  const solver::Problem& outline = encoding.outline();
  std::vector<const char*> names;
  for (const solver::Variable each : least.scope) names.push_back(encoding.name_of(each).c_str());
  std::vector<const char*> values(names.size());
  ScratchMemory memory;
  for (std::uint64_t entry = 0; entry < least.costs.size() / bytes_of(outline.type); ++entry) {
    check_for_interrupts();
    const std::optional<solver::Total> total = encoding.total_at(least, entry);
    if (!total) continue;
    std::uint64_t rest = entry;
    for (std::size_t i = values.size(); i-- > 0; rest /= outline.domains[least.scope[i]]) {
      values[i] = encoding.name_of(least.scope[i], rest % outline.domains[least.scope[i]]).c_str();
    }
    call.add(text_array(names), text_array(values), call.numeric_of(*total));
    memory.reset();
  }
}

}  // namespace

extern "C" Datum pg_gpu_optimize(PG_FUNCTION_ARGS) {
  return serve(fcinfo, [](Call& call) {
    call.take_default_utility_and_bound();
    call.optimize();
  });
}

extern "C" Datum pg_gpu_optimize_approximately(PG_FUNCTION_ARGS) {
  return serve(fcinfo, [](Call& call) {
    call.take_default_utility_and_bound();
    const std::int64_t most_entries = DatumGetInt64(call.required(3, "max_entries"));
    if (most_entries < 1) throw solver::malformed("max_entries must be at least 1");
    call.goal.most_entries = most_entries;
    if (call.constraints.functions.empty()) return;
    const solver::Encoding encoding = call.encode();
    auto [problem, solution] = solve(encoding);
    const solver::Answer answer =
        approximate_answer(encoding, problem, std::move(solution), check_for_interrupts);
    call.add_assignment(encoding, answer, call.numeric_of(answer.bound));
  });
}

extern "C" Datum pg_gpu_problem_size(PG_FUNCTION_ARGS) {
  return serve(fcinfo, [](Call& call) {
    call.take_default_utility_and_bound();
    const solver::Encoding encoding = call.encode();
    const ProblemSize size = size_of(encoding);
    call.add(call.constraints.variables.size(), call.constraints.functions.size(), encoding.width(),
             size.largest_entries, size.bytes, size.fits);
  });
}

extern "C" Datum pg_gpu_dpop_util(PG_FUNCTION_ARGS) {
  return serve(fcinfo, [](Call& call) {
    read_messages(call.required(2, "received"), call.constraints);
    for (const std::string_view name : texts_of(call.required(3, "separator"), "separator")) {
      call.goal.kept.emplace(name);
    }
    if (call.constraints.functions.empty()) call.constraints.add_row(0, {}, {}, 0);
    const solver::Encoding encoding = call.encode();
    add_least(call, encoding, solve(encoding).solution.least);
    // It goes up the tree with the UTIL table, last, since gpu.dpop takes a root's first row.
    if (const auto bound = call.constraints.upper_bound) {
      call.add(text_array({}), text_array(solver::upper_bound_mark),
               call.numeric_of(solver::as_total(*bound)));
    }
  });
}

extern "C" Datum pg_gpu_dpop_value(PG_FUNCTION_ARGS) {
  return serve(fcinfo, [](Call& call) {
    read_messages(call.required(2, "received"), call.constraints);
    call.optimize();
  });
}

}  // namespace pg_gpu::postgres

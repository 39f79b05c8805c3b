// gpu.read_wcsp and gpu.read_uai.

#include <array>
#include <string>

#include "postgres/common/nodes.h"
#include "postgres/common/result_rows.h"
#include "postgres/common/scratch_memory.h"
#include "postgres/solver/errors.h"
#include "postgres/solver/text_array.h"
#include "solver/formats.h"

extern "C" {
PG_FUNCTION_INFO_V1(pg_gpu_read_wcsp);
PG_FUNCTION_INFO_V1(pg_gpu_read_uai);
}

namespace pg_gpu::postgres {
namespace {

NullableDatum array_of(solver::Numbers numbers) {
  std::vector<std::string> digits(numbers.size());
  std::vector<const char*> texts(numbers.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    texts[i] = (digits[i] = std::to_string(numbers[i])).c_str();
  }
  return text_array(texts);
}

template <typename Number>
Datum read_format(FunctionCallInfo fcinfo, solver::Reader& read) {
  const text* contents = PG_GETARG_TEXT_PP(0);
  const ResultRows rows = ResultRows::start(fcinfo);
  with_problem_errors([&] {
    ScratchMemory memory;
    const auto add_row = [&](solver::Numbers variables, NullableDatum assignment,
                             solver::Utility utility) {
      check_for_interrupts();
      const NullableDatum scope = array_of(variables);
      call_postgres([&] { rows.add(scope, assignment, static_cast<Number>(utility)); });
      memory.reset();
    };
    const std::optional<solver::Utility> upper_bound =
        read({VARDATA_ANY(contents), VARSIZE_ANY_EXHDR(contents)},
             [&](solver::Numbers variables, solver::Numbers values, solver::Utility utility) {
               add_row(variables, array_of(values), utility);
             });
    // Under a variable, so that an agent gets it when the rows are shared out by their variables.
    constexpr std::array<std::uint32_t, 1> first_variable{0};
    if (upper_bound) add_row(first_variable, text_array(solver::upper_bound_mark), *upper_bound);
  });
  return 0;
}

}  // namespace

extern "C" Datum pg_gpu_read_wcsp(PG_FUNCTION_ARGS) {
  return read_format<std::int64_t>(fcinfo, solver::read_wcsp);
}

extern "C" Datum pg_gpu_read_uai(PG_FUNCTION_ARGS) {
  return read_format<double>(fcinfo, solver::read_uai);
}

}  // namespace pg_gpu::postgres

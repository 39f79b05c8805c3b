#include "postgres/executor/callbacks.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <numeric>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"
#include "postgres/common/scratch_memory.h"
#include "postgres/common/subtransaction.h"
#include "postgres/executor/assembler.h"
#include "postgres/executor/evaluator.h"
#include "postgres/executor/parallel_evaluation.h"
#include "postgres/types/collation.h"
#include "postgres/types/datum.h"
#include "postgres/types/text_sorting.h"
#include "postgres/types/time_zone.h"

extern "C" {
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/sortsupport.h"
}

namespace pg_gpu::postgres {
namespace {

bool is_evaluating = false;

struct Evaluating {
  Evaluating() { is_evaluating = true; }
  Evaluating(const Evaluating&) = delete;
  Evaluating& operator=(const Evaluating&) = delete;
  ~Evaluating() { is_evaluating = false; }
};

protocol::Failure failure(const char* reason) {
  return {protocol::FailureKind::data_error, reason};
}

// The numbers of `count` values in their order, and for each place whether it ties with the last.
struct Order {
  std::vector<std::uint32_t> numbers;
  std::vector<bool> ties;
};

template <typename Compare>
Order order_by(std::size_t count, bool in_pairs, bool find_ties, const Compare& compare) {
  Order order{std::vector<std::uint32_t>(count), std::vector<bool>(count)};
  std::iota(order.numbers.begin(), order.numbers.end(), 0);
  call_postgres([&] {
    // Unlike std::sort, it stays in bounds whatever a user's operator answers.
    const auto by_number = [](const void* left, const void* right, void* function) {
      return (*static_cast<const Compare*>(function))(*static_cast<const std::uint32_t*>(left),
                                                      *static_cast<const std::uint32_t*>(right));
    };
    const std::size_t together = in_pairs ? 2 : count;
    for (std::size_t first = 0; first < count; first += together) {
      qsort_interruptible(&order.numbers[first], std::min(together, count - first),
                          sizeof(std::uint32_t), by_number, const_cast<Compare*>(&compare));
    }
    for (std::size_t i = 1; find_ties && i < count; ++i) {
      order.ties[i] = compare(order.numbers[i - 1], order.numbers[i]) == 0;
    }
  });
  return order;
}

Order order_datums(const std::vector<Datum>& values, Oid less_than, Oid collation,
                   bool in_pairs = false) {
  SortSupportData support{};
  support.ssup_cxt = CurrentMemoryContext;
  support.ssup_collation = collation;
  call_postgres([&] { PrepareSortSupportFromOrderingOp(less_than, &support); });
  return order_by(values.size(), in_pairs, !in_pairs, [&](std::uint32_t left, std::uint32_t right) {
    return support.comparator(values[left], values[right], &support);
  });
}

Order order_texts(const protocol::RankTexts& request, Snapshot snapshot) {
  const std::vector<std::string>& texts = request.texts;
  const Oid collation = request.collation.id;
  const Oid less_than = request.collation.less_than;
  if (!OidIsValid(less_than)) {
    if (!request.in_pairs) return {sort_texts(texts, collation, snapshot), {}};
    return order_by(texts.size(), true, false, [&](std::uint32_t left, std::uint32_t right) {
      return compare_texts(texts[left], texts[right], collation);
    });
  }
  Oid type = InvalidOid;
  call_postgres([&] { op_input_types(less_than, &type, &type); });
  const plan::Type form = opaque_type(type);
  std::vector<Datum> values;
  values.reserve(texts.size());
  for (const std::string& text : texts) values.push_back(text_datum(text, form));
  return order_datums(values, less_than, collation, request.in_pairs);
}

protocol::Message rank(const BackendCall& call, const column::Batch& arguments) {
  std::vector<Datum> values;
  std::vector<std::uint32_t> rows;
  for (std::uint32_t row = 0; row < arguments.rows; ++row) {
    if (const std::optional<Datum> value = to_datum(arguments.columns.at(0), row)) {
      values.push_back(*value);
      rows.push_back(row);
    }
  }
  Order order;
  if (!attempt([&] { order = order_datums(values, call.less_than, call.collation); })) {
    return failure("comparing values raised an error");
  }
  std::vector<int32> ranks(arguments.rows);  // 0 for NULL.
  int32 place = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!order.ties[i]) ++place;
    ranks[rows[order.numbers[i]]] = place;
  }
  Results results({plan::Kind::int32});
  for (const int32 each : ranks) results.add(Int32GetDatum(each), each == 0);
  return protocol::Computed{results.finish()};
}

// A name that is unknown, or that has no form on a device, counts as an error.
protocol::Message find_zones(const column::Batch& names) {
  Results results(zone_type);
  const auto find_all = [&] {
    for (std::uint64_t row = 0; row < names.rows; ++row) {
      check_for_interrupts();
      const std::optional<std::string_view> name = names.columns.at(0).text(row);
      const auto zone = name ? named_zone(std::string(*name)) : std::nullopt;
      results.add(zone ? text_datum(*zone, zone_type) : 0, !zone, name && !zone);
    }
  };
  if (!attempt(find_all)) return failure("reading a time zone raised an error");
  return protocol::Computed{results.finish()};
}

// Goes on from the rows that have a result, while `wants` the next. A row that raises an error is
// marked. Returns false if the call cannot even be prepared, or if so many rows fail that the
// native plan would reach one of them sooner.
template <typename Wants>
bool compute_while(Expr* call, const column::Batch& arguments, ExprContext* context,
                   Results& results, Wants wants) {
  constexpr std::uint64_t most_failures = 4096;
  while (wants(results.rows())) {
    if (results.failures() > most_failures) return false;
    bool is_prepared = false;
    const bool finished = attempt([&] {
      Evaluator evaluator(call, arguments, context);
      is_prepared = true;
      while (wants(results.rows())) evaluator.add_result(results.rows(), results);
    });
    if (finished || !is_prepared) return finished;
    results.add(0, true, true);
  }
  return true;
}

// The first rows tell whether the rest is worth parallel workers.
protocol::Message compute(Expr* call, const column::Batch& arguments, ExprContext* context) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds probing_time{3};
  const Evaluating evaluating;
  Results results(call);
  const Clock::time_point started = Clock::now();
  const auto is_probing = [&](std::uint64_t row) {
    return row < arguments.rows &&
           (row < 4 || !std::has_single_bit(row) || Clock::now() < started + probing_time);
  };
  const auto compute_until = [&](std::uint64_t end) {
    return compute_while(call, arguments, context, results,
                         [&](std::uint64_t row) { return row < end; });
  };
  bool goes_on = compute_while(call, arguments, context, results, is_probing);
  if (goes_on && results.rows() < arguments.rows) {
    const double row_seconds = std::chrono::duration<double>(Clock::now() - started).count() /
                               static_cast<double>(results.rows());
    for (Chunk& chunk :
         evaluate_in_parallel(call, arguments, results.rows(), row_seconds, context)) {
      if (const auto done = std::exchange(chunk.results, std::nullopt)) results.add_all(*done);
      goes_on = goes_on && compute_until(chunk.end);
    }
  }
  if (!goes_on || !compute_until(arguments.rows)) return failure("an expression raises an error");
  return protocol::Computed{results.finish()};
}

protocol::Message assemble(Aggref* call, const column::Batch& arguments) {
  const Evaluating evaluating;
  Results results(&call->xpr);
  const auto work = [&] {
    Assembler assembler(call, arguments);
    for (std::uint64_t row = 0; row < arguments.rows; ++row) {
      const NullableDatum value = assembler.result_at(row);
      results.add(value.value, value.isnull);
    }
  };
  if (!attempt(work)) return failure("an aggregate raises an error");
  return protocol::Computed{results.finish()};
}

protocol::Message expand(List* calls, const column::Batch& arguments) {
  column::Batch members;
  if (!attempt([&] { members = evaluate_sets(calls, arguments); }))
    return failure("a function that returns a set raises an error");
  return protocol::Computed{std::move(members)};
}

}  // namespace

bool is_in_backend_call() { return is_evaluating; }

protocol::Message answer(const protocol::RankTexts& request, FragmentState& state) {
  const ScratchMemory memory;
  Order order;
  if (!attempt([&] { order = order_texts(request, state.node.ss.ps.state->es_snapshot); })) {
    return failure("comparing values raised an error");
  }
  protocol::TextRanks reply{std::vector<std::uint32_t>(order.numbers.size())};
  for (std::uint32_t place = 0; place < order.numbers.size(); ++place) {
    reply.ranks[order.numbers[place]] = place;
  }
  return reply;
}

protocol::Message answer(const protocol::WeighCharacters& request) {
  return protocol::CharacterWeights{primary_weights(request.collation.id)};
}

protocol::Message answer(const protocol::Compute& request, FragmentState& state) {
  const ScratchMemory memory;
  using Kind = BackendCall::Kind;
  const BackendCall& form = state.fragment.backend_calls[request.call];
  if (form.kind == Kind::rank) return rank(form, request.arguments);
  if (form.kind == Kind::time_zone) return find_zones(request.arguments);

  auto* call = nth<Node>(state.fragment.call_expressions, static_cast<int>(request.call));
  if (form.kind == Kind::aggregate) return assemble(as<Aggref>(call), request.arguments);
  if (form.kind == Kind::set) return expand(as<List>(call), request.arguments);
  ExprContext* context = call_postgres([&] { return CreateExprContext(state.node.ss.ps.state); });
  protocol::Message reply = compute(as<Expr>(call), request.arguments, context);
  call_postgres([&] { FreeExprContext(context, true); });
  return reply;
}

}  // namespace pg_gpu::postgres

#include "engine/exec/nearest_vectors.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "codegen/expressions/lower.h"
#include "codegen/expressions/texts.h"
#include "device/failure.h"
#include "engine/exec/materialize.h"
#include "kernels/row_steps/distance_bounds.h"

namespace pg_gpu::engine {
namespace {

using device::Buffer;
using kernel::BoundDistances;
using kernel::u32;
using kernel::u64;

// A GPU reads so many in about a millisecond, and then lets others in.
constexpr u32 elements_of_a_launch = 1 << 30;
// What a row costs beside its elements, in elements.
constexpr u32 elements_beside_a_row = 256;

std::vector<float> elements_of(std::string_view vector) {
  // pgvector counts them in an int16, and the bounds hold for no more.
  constexpr std::size_t most = INT16_MAX;
  const std::size_t count =
      (vector.size() - std::min<std::size_t>(vector.size(), kernel::vector_header_bytes)) /
      sizeof(float);
  if (count == 0 || count > most) throw device::unrepresentable("a vector is damaged");
  std::vector<float> elements(count);
  std::memcpy(elements.data(), vector.data() + kernel::vector_header_bytes, count * sizeof(float));
  return elements;
}

BoundDistances::Metric kernel_metric(plan::Metric metric) {
  switch (metric) {
    case plan::Metric::euclidean: return BoundDistances::Metric::euclidean;
    case plan::Metric::inner_product: return BoundDistances::Metric::inner_product;
    default: return BoundDistances::Metric::cosine;
  }
}

void bound_distances(device::Queue& queue, BoundDistances step, u32 rows) {
  const u32 most = elements_of_a_launch / (step.dimensions + elements_beside_a_row);
  for (; rows > most; rows -= most) {
    queue.for_each_row(step, most);
    queue.wait();
    step.vectors += most;
    step.earliest += most;
    step.latest += most;
  }
  queue.for_each_row(step, rows);
}

// Sending a vector to the backend takes several times as long as the native plan spends on it, and
// the backend holds all that are sent at once. So they must be a small share of the rows that were
// searched, or else about as many as are wanted and a small share of those that were scanned.
u32 most_vectors(double scanned, double searched, double wanted, std::size_t vector_bytes) {
  constexpr double few_bytes = 2 << 20;
  constexpr double most_bytes = 32 << 20;
  constexpr double bytes_beside_a_vector = 256;
  const double bytes = static_cast<double>(vector_bytes) + bytes_beside_a_vector;
  const double worthwhile = std::max(searched / 16, std::min(8 * wanted, scanned / 8));
  return static_cast<u32>(std::clamp(worthwhile, few_bytes / bytes, most_bytes / bytes));
}

}  // namespace

void check_candidates(std::uint64_t vectors, std::uint32_t most) {
  if (vectors > most)
    throw device::RunFailure(protocol::FailureKind::too_slow, "too many vectors may be nearest");
}

// At least `wanted` rows come no later than the `wanted`th of all the rows' latest keys. So a row
// whose earliest key is after that can neither be wanted nor tie with one that is.
Candidates nearest_candidates(Context& context, const Flow& flow, const plan::Expression& vector,
                              std::string_view target, const plan::Neighbours& order,
                              std::uint64_t wanted) {
  KeyedTable keyed = materialize_with_key(context, flow, [&](codegen::Scope& scope) {
    return std::vector{text_address(scope.block, lower(scope, flow.bind(vector)))};
  });
  const u32 rows = keyed.table.rows;
  // Even if all are wanted, only the bounding shows that they are no larger than the target.
  wanted = std::min<u64>(wanted, rows);
  const u32 most = most_vectors(flow.row_bound, rows, static_cast<double>(wanted), target.size());
  check_candidates(wanted, most);
  if (wanted == 0) {
    keyed.table.rows = 0;
    return {std::move(keyed.table), most};
  }

  device::Queue& queue = context.queue();
  RunMemory& memory = context.memory();
  const std::vector<float> elements = elements_of(target);
  double target_squares = 0;
  for (const double each : elements) target_squares += each * each;
  const Buffer placed = memory.allocate(elements.size() * sizeof(float));
  queue.upload(placed.data(), elements.data(), placed.size());

  struct {
    u64 mismatches;
    u64 candidates;
  } counted{};
  const Buffer counters = memory.allocate_cleared(sizeof counted);
  const Buffer earliest = memory.allocate(rows * sizeof(u64));
  const Buffer latest = memory.allocate(rows * sizeof(u64));
  bound_distances(
      queue,
      {keyed.words.at(0).data<u64>(), placed.data<float>(), target_squares,
       static_cast<u32>(elements.size()), kernel_metric(order.metric), order.greatest_first,
       order.nulls_first, earliest.data<u64>(), latest.data<u64>(), counters.data<u64>()},
      rows);

  const std::array key{device::SortWord{latest.data<u64>(), BoundDistances::key_bits}};
  const Buffer first = queue.sort(key, rows, static_cast<u32>(wanted));
  const Buffer selected = memory.allocate(rows * sizeof(u32));
  queue.for_each_row(kernel::SelectCandidates{earliest.data<u64>(), latest.data<u64>(),
                                              first.data<u32>() + wanted - 1, selected.data<u32>(),
                                              counters.data<u64>() + 1},
                     rows);
  queue.download(&counted, counters.data(), sizeof counted);
  queue.wait();
  if (counted.mismatches != 0)
    throw device::RunFailure(protocol::FailureKind::data_error, "vectors differ in dimensions");
  return {
      gather(context, keyed.table, selected.data<u32>(), 0, static_cast<u32>(counted.candidates)),
      most};
}

}  // namespace pg_gpu::engine

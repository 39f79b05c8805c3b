#include "engine/solver/elimination.h"

#include <algorithm>
#include <utility>

#include "device/combination.h"
#include "device/failure.h"
#include "solver/cost_type.h"

namespace pg_gpu::engine {
namespace {

using solver::Home;
using solver::Step;
using solver::TableId;
using solver::Variable;
using Variables = std::span<const Variable>;

// A launch cannot be stopped. This many loads take a GPU some milliseconds, and a core a second.
constexpr double most_loads_on_gpu = 0x1p34;
constexpr double most_loads_on_host = 0x1p29;

// Of a scope's variables that are among `free`, which are the last of a step's.
std::uint64_t slice_entries(const solver::Problem& problem, const solver::Scope& scope,
                            Variables free) {
  const auto first = free.empty() ? scope.end() : std::ranges::lower_bound(scope, free.front());
  return static_cast<std::uint64_t>(entries_of(problem, {first, scope.end()}));
}

solver::Problem checked(solver::Problem problem) {
  bool is_sound = problem.eliminated <= problem.domains.size() && !problem.functions.empty() &&
                  std::ranges::all_of(problem.domains, [](std::uint32_t size) {
                    return size != 0 && size <= kernel::Combination::most_entries;
                  });
  for (const auto& [scope, costs] : problem.functions) {
    is_sound = is_sound && std::ranges::adjacent_find(scope, std::greater_equal()) == scope.end() &&
               (scope.empty() || scope.back() < problem.domains.size()) &&
               entries_of(problem, scope) * static_cast<double>(bytes_of(problem.type)) ==
                   static_cast<double>(costs.size());
  }
  if (!is_sound) throw std::invalid_argument("a problem's tables do not match its variables");
  return problem;
}

const Variable* eliminated_by(const Step& step) {
  return step.eliminated ? &*step.eliminated : nullptr;
}

}  // namespace

Elimination::Lanes::~Lanes() {
  for (Lane& lane : *this) {
    if (lane.queue) lane.queue->abandon();
  }
}

Elimination::Elimination(Processor& processor, WorkingMemory& memory, device::Queue& queue,
                         solver::Problem problem)
    : problem_(checked(std::move(problem))),
      schedule_(problem_, {processor.device().budgets().device.limit(),
                           processor.device().budgets().host.limit()}),
      width_(solver::bytes_of(problem_.type)),
      most_loads_(processor.device().host_threads() == 0 ? most_loads_on_gpu : most_loads_on_host),
      host_bytes_(processor.device().budgets().host),
      own_(schedule_.tables.size()),
      values_(problem_.domains.size()) {
  if (!schedule_.fits) throw device::out_of_memory("the problem's tables do not fit the memory");
  lanes_[0].queue = {std::shared_ptr<void>(), &queue};
  lanes_[1].queue = processor.borrow_queue();
  for (std::size_t i = 0; i < problem_.functions.size(); ++i) {
    own_[i] = std::move(problem_.functions[i].costs);
  }
  memory.patiently(queue, [&] { allocate(); });
  use_.emplace(memory);
  do_small_steps();
  do_large_steps();
}

std::uint64_t Elimination::bytes_of(TableId table) const {
  return static_cast<std::uint64_t>(schedule_.tables[table].entries) * width_;
}

// All or nothing, so that it never waits while it holds any.
void Elimination::allocate() {
  device::Queue& queue = *lanes_[0].queue;
  std::vector<device::Buffer> buffers(schedule_.tables.size());
  std::uint64_t own_bytes = 0;
  for (TableId table = 0; table < buffers.size(); ++table) {
    const Home home = schedule_.tables[table].home;
    if (home == Home::engine || !own_[table].empty()) own_bytes += bytes_of(table);
    if (home == Home::engine) continue;
    buffers[table] =
        queue.allocate(bytes_of(table), home == Home::device ? device::Lifetime::work
                                                             : device::Lifetime::host_cache);
  }
  const device::Buffer chunks = queue.allocate(2 * schedule_.chunk_bytes, device::Lifetime::work);
  if (!host_bytes_.try_to_reach(own_bytes)) {
    throw device::out_of_memory("needs more memory than pg_gpu.host_memory_limit allows");
  }
  buffers_ = std::move(buffers);
  const std::uint64_t each = schedule_.chunk_bytes / sizeof(kernel::u128) * sizeof(kernel::u128);
  for (std::size_t i = 0; i < lanes_.size(); ++i) lanes_[i].chunk = chunks.slice(i * each, each);
}

std::vector<Operand> Elimination::operands_of(const Step& step) const {
  std::vector<Operand> operands;
  for (const TableId table : step.inputs) {
    operands.push_back({&schedule_.tables[table].scope,
                        step.is_small ? own_[table].data() : buffers_[table].data()});
  }
  return operands;
}

void Elimination::do_small_steps() {
  constexpr std::size_t steps_between_polls = 1024;
  for (std::size_t number = 0; number < schedule_.steps.size(); ++number) {
    const Step& step = schedule_.steps[number];
    if (!step.is_small) continue;
    if (number % steps_between_polls == 0) wait();
    const TableId output = schedule_.output_of(number);
    own_[output].resize(bytes_of(output));
    const StepLayout layout(problem_, schedule_.tables[output].scope, eliminated_by(step),
                            operands_of(step));
    device::combine_on_host(layout.launch(values_, own_[output].data()), problem_.type);
  }
}

void Elimination::do_large_steps() {
  for (TableId table = 0; table < own_.size(); ++table) {
    if (buffers_[table].size() == 0 || own_[table].empty()) continue;
    lanes_[0].queue->upload(buffers_[table].data(), own_[table].data(), own_[table].size());
    own_[table] = std::vector<std::byte>();  // With {} it would keep its capacity.
  }
  std::vector<std::size_t> numbers;
  for (std::size_t number = 0; number < schedule_.steps.size(); ++number) {
    if (!schedule_.steps[number].is_small) numbers.push_back(number);
  }
  const auto level_of = [&](std::size_t number) { return schedule_.steps[number].level; };
  std::ranges::stable_sort(numbers, {}, level_of);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (i == 0 || level_of(numbers[i]) != level_of(numbers[i - 1])) wait();
    launch_all(numbers[i]);
  }
  wait();
}

// What a chunk needs of the tables that lie on the host.
std::uint64_t Elimination::staged_bytes(std::size_t number, Variables free) const {
  const Step& step = schedule_.steps[number];
  const auto if_on_host = [&](TableId id) {
    const solver::PlannedTable& table = schedule_.tables[id];
    return table.home == Home::host ? slice_entries(problem_, table.scope, free) * width_ : 0;
  };
  std::uint64_t bytes = 0;
  for (const TableId input : step.inputs) bytes += if_on_host(input);
  if (step.eliminated) bytes *= problem_.domains[*step.eliminated];
  return bytes + if_on_host(schedule_.output_of(number));
}

// A chunk fixes the output's first variables. These come first in each input too, after the one
// that is eliminated; so the chunk needs one stretch of each input for each value of that.
void Elimination::launch_all(std::size_t number) {
  const Step& step = schedule_.steps[number];
  const TableId output = schedule_.output_of(number);
  const solver::Scope& scope = schedule_.tables[output].scope;
  const double loads = static_cast<double>(step.inputs.size()) *
                       (step.eliminated ? problem_.domains[*step.eliminated] : 1);
  const double most_entries =
      std::min<double>(kernel::Combination::most_entries, most_loads_ / loads);
  Variables free = scope;
  while (free.size() > 1 && (entries_of(problem_, free) > most_entries ||
                             staged_bytes(number, free) > lanes_[0].chunk.size())) {
    free = free.subspan(1);
  }
  const Variables fixed = Variables(scope).first(scope.size() - free.size());
  const StepLayout layout(problem_, free, eliminated_by(step), operands_of(step));
  const std::uint64_t chunk_bytes = slice_entries(problem_, scope, free) * width_;
  // Where not even a last variable's worth fits, the device reads the host's memory directly.
  const bool is_staged = staged_bytes(number, free) - 1 < lanes_[0].chunk.size();

  for (const Variable variable : fixed) values_[variable] = 0;
  for (std::uint64_t offset = 0; offset < bytes_of(output); offset += chunk_bytes) {
    Lane& lane = lanes_[launches_++ % lanes_.size()];
    if (offset != 0) lane.queue->wait();  // The other lane goes on meanwhile.
    const kernel::Combination launch = layout.launch(values_, buffers_[output].data() + offset);
    is_staged ? launch_staged(lane, number, free, launch)
              : lane.queue->combine(launch, problem_.type);
    for (std::size_t i = fixed.size(); i-- > 0; values_[fixed[i]] = 0) {
      if (++values_[fixed[i]] < problem_.domains[fixed[i]]) break;
    }
  }
}

void Elimination::launch_staged(Lane& lane, std::size_t number, Variables free,
                                kernel::Combination launch) {
  const auto part_of = [&](TableId table, const void* start, std::uint64_t bytes) {
    return buffers_[table].slice(static_cast<const std::byte*>(start) - buffers_[table].data(),
                                 bytes);
  };
  std::uint64_t used = 0;
  const std::vector<TableId>& inputs = schedule_.steps[number].inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const solver::PlannedTable& table = schedule_.tables[inputs[i]];
    if (table.home != Home::host) continue;
    const auto* source = static_cast<const std::byte*>(launch.input[i]);
    const std::uint64_t entries = slice_entries(problem_, table.scope, free);
    const std::uint64_t stride = std::exchange(launch.value_stride[i], entries);
    launch.input[i] = lane.chunk.data() + used;
    for (std::uint32_t value = 0; value < launch.values; ++value, used += entries * width_) {
      lane.queue->copy(lane.chunk.slice(used, entries * width_),
                       part_of(inputs[i], source + value * stride * width_, entries * width_));
    }
  }
  const TableId output = schedule_.output_of(number);
  if (schedule_.tables[output].home != Home::host)
    return lane.queue->combine(launch, problem_.type);
  const device::Buffer staged =
      lane.chunk.slice(used, std::uint64_t{launch.inner_entries} * launch.outer_entries * width_);
  const device::Buffer target =
      part_of(output, std::exchange(launch.output, staged.data()), staged.size());
  lane.queue->combine(launch, problem_.type);
  lane.queue->copy(target, staged);
}

void Elimination::wait() {
  for (Lane& lane : lanes_) lane.queue->wait();
}

solver::Table Elimination::least() {
  const TableId last = schedule_.tables.size() - 1;
  if (own_[last].empty()) {
    own_[last].resize(bytes_of(last));
    lanes_[0].queue->download(own_[last].data(), buffers_[last].data(), own_[last].size());
    wait();
  }
  return {schedule_.tables[last].scope, std::move(own_[last])};
}

std::vector<std::byte> Elimination::costs_of(const Step& step,
                                             std::span<const std::uint32_t> values) {
  const Variable variable = step.eliminated.value();
  std::vector<std::byte> costs(problem_.domains[variable] * width_);
  // The variable is each input's first, so its stride may need all 64 bits of a value's.
  kernel::Combination launch =
      StepLayout(problem_, {}, &variable, operands_of(step)).launch(values, nullptr);
  const std::uint32_t count = std::exchange(launch.values, 1);
  const bool has_short_strides = std::ranges::all_of(
      launch.value_stride, [&](std::uint64_t stride) { return stride * count <= UINT32_MAX; });
  if (has_short_strides) {
    launch.inner_dimensions = launch.dimensions = 1;
    launch.inner_entries = count;
    launch.dimension[0] = {count, 1, {}};
    std::ranges::copy(launch.value_stride, launch.dimension[0].stride);
  }
  device::Queue& queue = *lanes_[0].queue;
  const device::Buffer found =
      step.is_small ? device::Buffer() : queue.allocate(costs.size(), device::Lifetime::work);
  for (std::uint32_t value = 0; value < count; value += launch.inner_entries) {
    launch.output = (step.is_small ? costs.data() : found.data()) + value * width_;
    step.is_small ? device::combine_on_host(launch, problem_.type)
                  : queue.combine(launch, problem_.type);
    for (std::size_t i = 0; i < launch.inputs; ++i) {
      launch.input[i] =
          static_cast<const std::byte*>(launch.input[i]) + launch.value_stride[i] * width_;
    }
  }
  if (step.is_small) return costs;
  queue.download(costs.data(), found.data(), costs.size());
  queue.wait();
  return costs;
}

}  // namespace pg_gpu::engine

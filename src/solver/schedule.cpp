#include "solver/schedule.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <tuple>
#include <utility>

#include "solver/cost_type.h"

namespace pg_gpu::solver {
namespace {

constexpr std::size_t most_inputs = kernel::Combination::most_inputs;
// Of work that takes less time than a launch and its transfers do.
constexpr double small_work = 1 << 14;
// Of a table that stays in the caches.
constexpr double cached_entries = 1 << 17;

using Tables = std::vector<TableId>;

Scope joined(const Scope& left, const Scope& right) {
  Scope both;
  std::ranges::set_union(left, right, std::back_inserter(both));
  return both;
}

class Planner {
 public:
  Planner(const Problem& problem, Schedule& schedule)
      : problem_(problem),
        tables_(schedule.tables),
        steps_(schedule.steps),
        buckets_(problem.eliminated + 1) {}

  void plan() {
    for (const Table& function : problem_.functions) file(add_table(function.scope));
    for (Variable variable = 0; variable < problem_.eliminated; ++variable) {
      for (Tables& part : mini_buckets(std::move(buckets_[variable]), variable)) {
        Scope scope = scope_of(part);
        part = fewer(std::move(part), entries_of(problem_, scope));
        scope.erase(scope.begin());
        file(add_step(std::move(part), variable, std::move(scope)));
      }
    }
    Scope kept(problem_.domains.size() - problem_.eliminated);
    std::iota(kept.begin(), kept.end(), problem_.eliminated);
    add_step(fewer(std::move(buckets_.back()), entries_of(problem_, kept)), std::nullopt, kept);
  }

 private:
  Scope scope_of(const Tables& tables) const {
    Scope scope;
    for (const TableId table : tables) scope = joined(scope, tables_[table].scope);
    return scope;
  }

  TableId add_table(Scope scope) {
    const double entries = entries_of(problem_, scope);
    tables_.push_back({std::move(scope), entries});
    return tables_.size() - 1;
  }

  // In the bucket of its first variable.
  void file(TableId table) {
    const Scope& scope = tables_[table].scope;
    buckets_[std::min(scope.empty() ? problem_.eliminated : scope.front(), problem_.eliminated)]
        .push_back(table);
  }

  TableId add_step(Tables inputs, std::optional<Variable> eliminated, Scope scope) {
    const double values = eliminated ? problem_.domains[*eliminated] : 1;
    Step step{std::move(inputs), eliminated, entries_of(problem_, scope) * values <= small_work, 0};
    for (const TableId input : step.inputs) {
      if (input < problem_.functions.size()) continue;
      const Step& source = steps_[input - problem_.functions.size()];
      step.is_small = step.is_small && source.is_small;
      step.level = std::max(step.level, source.level + 1);
    }
    steps_.push_back(std::move(step));
    return add_table(std::move(scope));
  }

  // The widest tables go first, each into the first of the latest parts that has room.
  std::vector<Tables> mini_buckets(Tables bucket, Variable variable) const {
    constexpr std::size_t parts_tried = 32;
    if (bucket.empty()) return {};
    if (problem_.most_entries == 0) return {std::move(bucket)};
    std::ranges::stable_sort(bucket, std::greater(),
                             [&](TableId id) { return tables_[id].entries; });
    const double limit = static_cast<double>(problem_.most_entries) * problem_.domains[variable];
    std::vector<Tables> parts;
    std::vector<Scope> scopes;
    for (const TableId table : bucket) {
      const Scope& own = tables_[table].scope;
      std::size_t part = parts.size() - std::min(parts.size(), parts_tried);
      while (part < parts.size() && entries_of(problem_, joined(scopes[part], own)) >
                                        std::max(limit, entries_of(problem_, scopes[part]))) {
        ++part;
      }
      parts.resize(std::max(parts.size(), part + 1));
      scopes.resize(parts.size());
      parts[part].push_back(table);
      scopes[part] = joined(scopes[part], own);
    }
    return parts;
  }

  // Each input costs a load for every entry of the joint table, so small ones are added up first.
  Tables fewer(Tables inputs, double joint_entries) {
    if (joint_entries <= small_work && inputs.size() <= most_inputs) return inputs;
    double limit = std::min(joint_entries / 32, cached_entries);
    for (inputs = added_up(std::move(inputs), limit); inputs.size() > most_inputs;) {
      inputs = added_up(std::move(inputs), limit = std::max(2 * limit, 1.0));
    }
    return inputs;
  }

  // Adds neighbours in size, as long as their sum has at most `limit` entries.
  Tables added_up(Tables inputs, double limit) {
    std::ranges::sort(inputs, {},
                      [&](TableId id) { return std::tie(tables_[id].entries, tables_[id].scope); });
    Tables result;
    Tables group;
    Scope scope;
    const auto add_group = [&] {
      return group.size() == 1 ? group.front() : add_step(group, std::nullopt, scope);
    };
    for (const TableId table : inputs) {
      Scope wider = joined(scope, tables_[table].scope);
      if (!group.empty() && entries_of(problem_, wider) > limit) {
        result.push_back(add_group());
        group.clear();
        wider = tables_[table].scope;
      } else if (group.size() == most_inputs) {
        group = {add_group()};
      }
      group.push_back(table);
      scope = std::move(wider);
    }
    if (!group.empty()) result.push_back(add_group());
    return result;
  }

  const Problem& problem_;
  std::vector<PlannedTable>& tables_;
  std::vector<Step>& steps_;
  std::vector<Tables> buckets_;  // The last is for tables of kept variables alone.
};

}  // namespace

Schedule::Schedule(const Problem& problem, MemoryLimits limits) {
  Planner(problem, *this).plan();
  const auto width = static_cast<double>(bytes_of(problem.type));
  Tables for_device;
  for (const Step& step : steps) {
    if (!step.is_small) for_device.insert(for_device.end(), step.inputs.begin(), step.inputs.end());
  }
  if (!steps.back().is_small) for_device.push_back(tables.size() - 1);
  double device_bytes = 0;
  for (const TableId table : for_device) device_bytes += tables[table].entries * width;

  double host_bytes = 0;
  for (TableId table = 0; table < tables.size(); ++table) {
    const double own = tables[table].entries * width;
    largest_entries = std::max(largest_entries, tables[table].entries);
    bytes += own;
    const bool is_function = table < problem.functions.size();
    if (is_function || table + 1 == tables.size() ||
        steps[table - problem.functions.size()].is_small) {
      host_bytes += own;
    }
  }

  // Other sessions keep a quarter of each limit.
  double room = 0.75 * static_cast<double>(limits.device);
  if (device_bytes > room) {
    chunk_bytes = std::min<std::uint64_t>(limits.device / 8, 128 << 20);
    room -= 2 * static_cast<double>(chunk_bytes);
  }
  std::ranges::stable_sort(for_device, {}, [&](TableId id) { return tables[id].entries; });
  for (const TableId table : for_device) {
    const double own = tables[table].entries * width;
    tables[table].home = own <= room ? Home::device : Home::host;
    own <= room ? room -= own : host_bytes += own;
  }
  fits = host_bytes <= 0.75 * static_cast<double>(limits.host);
}

}  // namespace pg_gpu::solver

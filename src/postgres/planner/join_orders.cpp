#include "postgres/planner/join_orders.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>

#include <span>
#include <unordered_map>
#include <utility>

#include "postgres/common/guard.h"
#include "postgres/common/signature.h"
#include "postgres/planner/paths/path_hooks.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/geqo.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
}

namespace pg_gpu::postgres {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int fewest_relations = 3;
constexpr int most_relations = 32;
constexpr std::size_t most_orders = 2048;

// A bit for each of the relations that a search starts from.
using Relations = std::uint32_t;

struct Pair {
  Relations joined;
  Relations part;

  auto operator<=>(const Pair&) const = default;
};

// Plain data, since PostgreSQL's errors run no destructors.
struct Order {
  std::array<Pair, std::size_t{2} * most_relations> pairs;
  std::size_t count = 0;
  Clock::time_point found_at;
  bool is_trusted = false;
  bool has_merge_join = false;

  std::span<Pair> all() { return {pairs.data(), count}; }
};

struct Searched {
  StatementKey key;
  Cost cost;
};

join_search_hook_type next_search = nullptr;
JoinSearches* searches = nullptr;
std::unordered_map<std::uint64_t, Order> orders;
std::unordered_map<std::uint64_t, Searched> statements;

std::uint64_t key_of(const PlannerInfo& root, const List* relations) {
  Signature key;
  key.add(searches->kind).add(roughly(root.tuple_fraction)).add(root.tuple_fraction > 0 ? 1 : 0);
  key.add(list_length(root.query_pathkeys)).add(root.glob->parallelModeOK ? 1 : 0);
  any_node(root.parse->jointree, [&](Node* node) {
    // Not what a column is compared with, which may be a constant once and a parameter later.
    if (IsA(node, OpExpr) && as<OpExpr>(node)->opresulttype == BOOLOID) key.add_node(node);
    if (IsA(node, Var)) key.add_node(node).add(as<Var>(node)->varno);
    if (IsA(node, JoinExpr)) key.add(as<JoinExpr>(node)->jointype);
    return false;
  });
  for (const RelOptInfo* rel : ListOf<RelOptInfo>(relations)) {
    key.add(bms_hash_value(rel->relids)).add(roughly(rel->rows)).add(list_length(rel->indexlist));
    if (rel->relid != 0) key.add(root.simple_rte_array[rel->relid]->relid);
  }
  return key.value();
}

Relations relations_in(const RelOptInfo& joined, const List* relations) {
  Relations found = 0;
  for (int i = 0; i < list_length(relations); ++i) {
    if (bms_is_subset(nth<RelOptInfo>(relations, i)->relids, joined.relids))
      found |= Relations{1} << i;
  }
  return found;
}

// Null if it is of a kind that has no single input.
Path* beneath(Path* path) {
  switch (nodeTag(path)) {
    case T_MaterialPath: return as<MaterialPath>(path)->subpath;
    case T_MemoizePath: return as<MemoizePath>(path)->subpath;
    case T_AggPath: return as<AggPath>(path)->subpath;
    case T_UniquePath: return as<UniquePath>(path)->subpath;
    case T_GatherPath: return as<GatherPath>(path)->subpath;
    case T_GatherMergePath: return as<GatherMergePath>(path)->subpath;
    case T_ProjectionPath: return as<ProjectionPath>(path)->subpath;
    case T_SortPath:
    case T_IncrementalSortPath: return as<SortPath>(path)->subpath;
    case T_CustomPath: {
      const List* inputs = as<CustomPath>(path)->custom_paths;
      return list_length(inputs) == 1 ? nth<Path>(inputs, 0) : nullptr;
    }
    default: return nullptr;
  }
}

// False if the path cannot be told by its pairs, or they are too many.
bool add_pairs(Order& order, Path* path, const List* relations) {
  if (path == nullptr) return false;
  const Relations joined = relations_in(*path->parent, relations);
  if (std::popcount(joined) <= 1) return true;
  if (!IsA(path, NestPath) && !IsA(path, MergePath) && !IsA(path, HashPath))
    return add_pairs(order, beneath(path), relations);
  order.has_merge_join = order.has_merge_join || IsA(path, MergePath);
  const auto* join = as<JoinPath>(path);
  const Relations outer = relations_in(*join->outerjoinpath->parent, relations);
  const Pair pair{joined, std::min(outer, joined ^ outer)};
  if (std::ranges::count(order.all(), pair) == 0) {
    if (order.count == order.pairs.size()) return false;
    order.pairs[order.count++] = pair;
  }
  return add_pairs(order, join->outerjoinpath, relations) &&
         add_pairs(order, join->innerjoinpath, relations);
}

// Later stages may want any path that is left, for its order or its quick start.
void remember(std::uint64_t key, const RelOptInfo& joined, const List* relations) {
  Order order{.pairs = {}, .found_at = Clock::now()};
  const DevicePlanning* planning = current_device_planning();
  const DevicePath* device = planning != nullptr ? device_path_of(joined) : nullptr;
  bool is_complete = device == nullptr || add_pairs(order, device->path, relations);
  if (device == nullptr || !planning->forced) {
    for (const List* paths : {joined.pathlist, joined.partial_pathlist}) {
      for (Path* path : ListOf<Path>(paths))
        is_complete = is_complete && add_pairs(order, path, relations);
    }
  }
#if PG_VERSION_NUM >= 190000
  if (joined.grouped_rel != nullptr) {
    for (Path* path : ListOf<Path>(joined.grouped_rel->pathlist))
      is_complete = is_complete && add_pairs(order, path, relations);
  }
#endif
  if (!is_complete) return;
  std::ranges::sort(order.all());  // A set then comes after its parts.
  called_by_postgres([&] {
    if (orders.size() >= most_orders) orders.clear();
    orders[key] = order;
  });
}

// What standard_join_search does once a relation has all its joins. False if it has no path.
bool finish_paths(PlannerInfo* root, RelOptInfo* rel) {
#if PG_VERSION_NUM >= 160000
  const Bitmapset* all = root->all_query_rels;
#else
  const Bitmapset* all = root->all_baserels;
#endif
  generate_partitionwise_join_paths(root, rel);
  if (!bms_equal(rel->relids, all)) generate_useful_gather_paths(root, rel, false);
  if (rel->pathlist == NIL) return false;
  set_cheapest(rel);
#if PG_VERSION_NUM >= 190000
  if (rel->grouped_rel != nullptr && !bms_equal(rel->relids, all)) {
    generate_grouped_paths(root, rel->grouped_rel, rel);
    if (rel->grouped_rel->pathlist == NIL) return false;
    set_cheapest(rel->grouped_rel);
  }
#endif
  return true;
}

// Null if the order does not suit after all.
RelOptInfo* replay(PlannerInfo* root, Order order, const List* relations) {
  const std::span<const Pair> pairs = order.all();
  std::array<RelOptInfo*, order.pairs.size()> made{};
  const auto rel_of = [&](Relations set) {
    if (std::has_single_bit(set)) return nth<RelOptInfo>(relations, std::countr_zero(set));
    return made[std::ranges::find(pairs, set, &Pair::joined) - pairs.begin()];
  };
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto [joined, part] = pairs[i];
    made[i] = make_join_rel(root, rel_of(part), rel_of(joined ^ part));
    if (made[i] == nullptr) return nullptr;
    if (i + 1 < pairs.size() && pairs[i + 1].joined == joined) continue;
    if (!finish_paths(root, made[i])) return nullptr;
  }
  return made[pairs.size() - 1];
}

RelOptInfo* search_all(PlannerInfo* root, int count, List* relations) {
  if (next_search != nullptr) return next_search(root, count, relations);
  return enable_geqo && count >= geqo_threshold ? geqo(root, count, relations)
                                                : standard_join_search(root, count, relations);
}

RelOptInfo* search(PlannerInfo* root, int count, List* relations) {
#if PG_VERSION_NUM >= 190000
  // Another extension's advice may ask for another order each time.
  if (planner_setup_hook != nullptr) return search_all(root, count, relations);
#endif
  JoinSearches* const log = searches;
  if (log == nullptr || next_search != nullptr || join_search_hook != search ||
      count < fewest_relations || count > most_relations || log->count == log->keys.size()) {
    return search_all(root, count, relations);
  }
  const std::uint64_t key = log->keys[log->count++] = key_of(*root, relations);
  const auto known = orders.find(key);
  if (known != orders.end() && known->second.is_trusted &&
      Clock::now() < known->second.found_at + life_of_a_plan) {
    const int earlier_joins = list_length(root->join_rel_list);
    // Pricing them takes a third of the time. After an error, `plan_once` restores the setting.
    const bool allows_merge_joins = enable_mergejoin;
    enable_mergejoin = allows_merge_joins && known->second.has_merge_join;
    RelOptInfo* joined = replay(root, known->second, relations);
    enable_mergejoin = allows_merge_joins;
    if (joined != nullptr) {
      log->has_replayed = true;
      return joined;
    }
    root->join_rel_list = list_truncate(root->join_rel_list, earlier_joins);
    root->join_rel_hash = nullptr;
  }
  RelOptInfo* joined = search_all(root, count, relations);
  remember(key, *joined, relations);
  return joined;
}

}  // namespace

void install_join_orders() { next_search = std::exchange(join_search_hook, search); }

JoinSearches* log_join_searches(JoinSearches* log) { return std::exchange(searches, log); }

void trust_join_orders(const JoinSearches& log, bool is_trusted) {
  for (const std::uint64_t key : std::span(log.keys).first(log.count)) {
    if (const auto found = orders.find(key); found != orders.end())
      found->second.is_trusted = is_trusted;
  }
}

StatementKey key_as_searched(const NativePlan& native) {
  // Beyond this, it is the constants that make the difference.
  constexpr double greatest_ratio = 1.25;
  const Searched own{native.estimate.key, native.statement->planTree->total_cost};
  if (native.searches.count == 0) return own.key;
  Signature statement = outline_of(native.untouched.query, false);
  for (const std::uint64_t key : native.searches.keys) statement.add(key);
  if (!native.searches.has_replayed) {
    called_by_postgres([&] {
      if (statements.size() >= most_orders) statements.clear();
      statements[statement.value()] = own;
    });
    return own.key;
  }
  const auto found = statements.find(statement.value());
  if (found == statements.end()) return own.key;
  const auto [less, more] = std::minmax(own.cost, found->second.cost);
  return more <= greatest_ratio * less ? found->second.key : own.key;
}

}  // namespace pg_gpu::postgres

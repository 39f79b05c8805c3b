#include "postgres/planner/fragment/derived_columns.h"

#include <algorithm>

#include "postgres/cache/load/supply.h"
#include "postgres/cache/scan/derivation.h"
#include "postgres/cache/scan/table.h"
#include "postgres/common/settings.h"
#include "postgres/common/trees.h"
#include "postgres/planner/expressions/derivable.h"
#include "postgres/planner/expressions/text_functions.h"

extern "C" {
#include "access/table.h"
#include "nodes/value.h"
}

namespace pg_gpu::postgres {
namespace {

constexpr double few_pages = 16;

// By how much more of the table the cache has the stored column than the derived one. A run that
// must read much of the heap in any case can derive it meanwhile.
double share_spared(Oid table, AttrNumber attribute, const std::string& derivation) {
  Relation relation = call_postgres([&] { return table_open(table, NoLock); });
  const double stored = cached_share(relation, {column_key(relation, attribute)});
  const double derived = cached_share(relation, {derived_key(relation, derivation, false)});
  call_postgres([&] { table_close(relation, NoLock); });
  return stored > 0.5 ? stored - derived : 0;
}

}  // namespace

std::optional<ColumnId> DerivedColumns::derive(Expr* expression, const Var& column, plan::Type type,
                                               bool is_risky) {
  for (const Made& earlier : made_) {
    if (same_node(earlier.expression, expression)) return earlier.column;
  }
  std::vector<Origin> origins;
  const auto is_worthwhile = [&](const Origin& each) {
    return !(is_risky && list_member_oid(filtered_tables_, each.table)) &&
           is_worth_deriving(each.table, each.attribute);
  };
  const auto has_room = [&](const Origin& each) { return has_room_for(each); };
  if (!find_origins(ColumnId::of(column), expression, origins) ||
      std::none_of(origins.begin(), origins.end(), is_worthwhile) ||
      !std::all_of(origins.begin(), origins.end(), has_room)) {
    return std::nullopt;
  }
  // Reading the heap takes far longer than computing the expression over its cached column.
  double spared_pages = 0;
  if (offload_setting() == Offload::by_cost && has_only_text_calls(expression)) {
    for (const Origin& each : origins)
      spared_pages +=
          inputs_[each.input].pages * share_spared(each.table, each.attribute, each.derivation);
  }
  if (spared_pages > few_pages) {
    await(expression, origins, type);
    return std::nullopt;
  }
  return made_.emplace_back(expression, add(ColumnId::of(column), expression, type)).column;
}

List* DerivedColumns::derivations() const {
  List* texts = NIL;
  for (const Origin& each : derived_) {
    push(texts, call_postgres([&] { return makeString(pstrdup(each.derivation.c_str())); }));
  }
  return texts;
}

plan::Operator* DerivedColumns::maker_of(ColumnId column) const {
  const std::vector<Source>& sources = builder_.sources();
  const auto found = std::find(sources.begin(), sources.end(), column.source);
  return found == sources.end() ? nullptr : &builder_.fragment().operators[found - sources.begin()];
}

bool DerivedColumns::find_origins(ColumnId column, Expr* expression,
                                  std::vector<Origin>& origins) const {
  const plan::Operator* maker = maker_of(column);
  if (maker == nullptr) return false;
  if (const auto* scan = std::get_if<plan::Scan>(&maker->step)) {
    const Oid table = inputs_[scan->input].table;
    if (!OidIsValid(table)) return false;
    origins.push_back({scan->input, table, column.attribute,
                       derivation_text(expression, table, column.attribute)});
    return true;
  }
  if (const auto* append = std::get_if<plan::Append>(&maker->step)) {
    return std::all_of(
        append->children.begin(), append->children.end(), [&](plan::OperatorId child) {
          return find_origins({builder_.sources()[child], column.attribute}, expression, origins);
        });
  }
  const auto* project = std::get_if<plan::Project>(&maker->step);
  if (project == nullptr) return false;
  const plan::Expression& value = project->columns.at(column.attribute - 1);
  return value.function == plan::Function::null ||
         (value.function == plan::Function::column &&
          find_origins(ColumnId::of(value), expression, origins));
}

bool DerivedColumns::has_room_for(const Origin& origin) const {
  constexpr std::size_t most_derivations = 8192;  // Each takes two attribute numbers.
  std::size_t bytes = origin.derivation.size() + 1;
  for (const Origin& each : derived_) {
    if (each.table == origin.table) bytes += each.derivation.size() + 1;
  }
  return bytes < max_derivation_bytes && derived_.size() < most_derivations;
}

AttrNumber DerivedColumns::number_of(Origin origin) {
  const auto is_same = [&](const Origin& each) {
    return each.table == origin.table && each.derivation == origin.derivation;
  };
  const auto number = std::ranges::find_if(derived_, is_same) - derived_.begin();
  if (number == std::ssize(derived_)) derived_.push_back(std::move(origin));
  return static_cast<AttrNumber>(first_derived_attribute + 2 * number);
}

void DerivedColumns::await(Expr* expression, const std::vector<Origin>& origins, plan::Type type) {
  if (contains(awaited_expressions_, [&](Node* each) { return same_node(each, expression); }))
    return;
  push(awaited_expressions_, expression);
  for (const Origin& origin : origins) {
    const std::size_t known = derived_.size();
    const AttrNumber number = number_of(origin);
    if (derived_.size() == known) continue;
    awaited_.push_back({origin.input, number, type});
    awaited_.push_back({origin.input, static_cast<AttrNumber>(number + 1), {plan::Kind::boolean}});
  }
}

ColumnId DerivedColumns::add(ColumnId column, Expr* expression, plan::Type type) {
  auto& step = maker_of(column)->step;
  if (const auto* scan = std::get_if<plan::Scan>(&step)) {
    const Oid table = inputs_[scan->input].table;
    return {column.source, number_of({scan->input, table, column.attribute,
                                      derivation_text(expression, table, column.attribute)})};
  }
  if (const auto* append = std::get_if<plan::Append>(&step)) {
    ColumnId added;
    for (const plan::OperatorId child : append->children) {
      added = add({builder_.sources()[child], column.attribute}, expression, type);
    }
    return {column.source, added.attribute};
  }
  std::vector<plan::Expression>& columns = std::get<plan::Project>(step).columns;
  const plan::Type boolean{plan::Kind::boolean};
  if (columns[column.attribute - 1].function == plan::Function::null) {
    columns.insert(columns.end(), {plan::null(type), plan::null(boolean)});
  } else {
    const ColumnId below = add(ColumnId::of(columns[column.attribute - 1]), expression, type);
    columns.insert(columns.end(), {below.column(type), below.next().column(boolean)});
  }
  return ColumnId::at(column.source, columns.size() - 2);
}

}  // namespace pg_gpu::postgres

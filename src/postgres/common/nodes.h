#pragma once

// PostgreSQL's lists and expression trees, for C++. Nothing here has a destructor or throws, so all
// of it may stand in code that PostgreSQL's errors jump out of.

#include <cstring>
#include <span>
#include <type_traits>

#include "postgres/common/postgres.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pg_list.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
}

namespace pg_gpu::postgres {

template <typename T>
class ListOf {
 public:
  struct Iterator {
    const ListCell* cell;

    T* operator*() const { return static_cast<T*>(cell->ptr_value); }
    void operator++() { ++cell; }
    bool operator==(const Iterator&) const = default;
  };

  // The list must not change meanwhile.
  explicit ListOf(const List* list) : list_(list) {}

  Iterator begin() const { return {list_head(list_)}; }
  Iterator end() const { return {list_head(list_) + list_length(list_)}; }

 private:
  const List* list_;
};

template <typename T>
T* nth(const List* list, int index) {
  return static_cast<T*>(list_nth(list, index));
}

// An extension's counts as a user's.
inline bool is_users_function(Oid function) { return function >= FirstNormalObjectId; }

// C's cast between a node and the struct that it begins with.
template <typename T>
T* as(void* node) {
  return static_cast<T*>(node);
}

template <typename T>
T* copy_node(const T* node) {
  return static_cast<T*>(copyObjectImpl(node));
}

// PostgreSQL 15 declares its callbacks without their parameters.
#if PG_VERSION_NUM >= 160000
template <typename Callback>
Callback* tree_callback(Callback* callback) {
  return callback;
}
#else
template <typename Returned, typename... Parameters>
auto tree_callback(Returned (*callback)(Parameters...)) {
  return reinterpret_cast<Returned (*)()>(reinterpret_cast<void (*)()>(callback));
}
#endif

// Whether `test` holds for any node of an expression, or of a list of them.
template <typename Test>
bool any_node(void* expression, Test test) {
  struct Walk {
    static bool visit(Node* node, void* context) {
      if (node == nullptr) return false;
      return (*static_cast<Test*>(context))(node) ||
             expression_tree_walker(node, tree_callback(visit), context);
    }
  };
  return Walk::visit(as<Node>(expression), &test);
}

// The same for all of a query, with its subqueries and the entries of its range tables.
template <typename Test>
bool any_node_of_query(Query* query, Test test) {
  struct Walk {
    static bool visit(Node* node, void* context) {
      if (node == nullptr) return false;
      if ((*static_cast<Test*>(context))(node)) return true;
      if (IsA(node, RangeTblEntry)) return false;  // Its query's walker goes into it.
      return IsA(node, Query) ? query_tree_walker(as<Query>(node), tree_callback(visit), context,
                                                  QTW_EXAMINE_RTES_BEFORE)
                              : expression_tree_walker(node, tree_callback(visit), context);
    }
  };
  return Walk::visit(as<Node>(query), &test);
}

// A copy in which each outermost node for which `replace` returns another is replaced by that.
template <typename T, typename Replace>
T* rewrite(T* expression, Replace replace) {
  struct Mutate {
    static Node* visit(Node* node, void* context) {
      if (node == nullptr) return nullptr;
      if (void* replaced = (*static_cast<Replace*>(context))(node)) return as<Node>(replaced);
      return expression_tree_mutator(node, tree_callback(visit), context);
    }
  };
  return as<T>(Mutate::visit(as<Node>(expression), &replace));
}

// Plain structs as a node, which is copied with the plan that holds it.
template <typename T>
Const* pack_array(std::span<const T> items) {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= MAXIMUM_ALIGNOF);
  const std::size_t size = MAXIMUM_ALIGNOF + items.size_bytes();
  auto* bytes = static_cast<char*>(palloc0(size));
  SET_VARSIZE(bytes, size);
  if (!items.empty()) std::memcpy(bytes + MAXIMUM_ALIGNOF, items.data(), items.size_bytes());
  return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes), false, false);
}

template <typename T>
std::span<T> unpack_array(const Const* packed) {
  char* bytes = as<char>(DatumGetPointer(packed->constvalue));
  return {as<T>(bytes + MAXIMUM_ALIGNOF), (VARSIZE(bytes) - MAXIMUM_ALIGNOF) / sizeof(T)};
}

}  // namespace pg_gpu::postgres

#pragma once

// PostgreSQL's expression trees and lists, from C++ frames. All of it throws PostgresError.

#include <exception>
#include <initializer_list>
#include <vector>

#include "postgres/common/guard.h"
#include "postgres/common/nodes.h"

namespace pg_gpu::postgres {

inline void push(List*& list, void* item) {
  list = call_postgres([&] { return lappend(list, item); });
}

inline List* list_with(std::initializer_list<void*> items) {
  List* list = NIL;
  for (void* item : items) push(list, item);
  return list;
}

inline List* concatenated(const List* first, const List* second) {
  return call_postgres([&] { return list_concat_copy(first, second); });
}

inline bool same_node(const void* left, const void* right) {
  return call_postgres([&] { return equal(left, right); });
}

inline Oid type_of(const void* expression) {
  return exprType(static_cast<const Node*>(expression));
}

inline Oid collation_of(const void* expression) {
  return exprCollation(static_cast<const Node*>(expression));
}

// Those that the node itself calls.
inline std::vector<Oid> functions_of(Node* node) {
  List* found = NIL;
  const auto collect = [](Oid function, void* list) {
    *static_cast<List**>(list) = lappend_oid(*static_cast<List**>(list), function);
    return false;
  };
  call_postgres([&] { check_functions_in_node(node, collect, static_cast<void*>(&found)); });
  std::vector<Oid> functions(list_length(found));
  for (int i = 0; i < list_length(found); ++i) functions[i] = list_nth_oid(found, i);
  return functions;
}

// `test` must not throw.
template <typename Test>
bool contains(void* expression, Test test) {
  return call_postgres([&] { return any_node(expression, test); });
}

// As `rewrite`, but `replace` may throw anything.
template <typename T, typename Replace>
T* replaced(T* expression, Replace replace) {
  std::exception_ptr thrown;
  T* copy = call_postgres([&] {
    return rewrite(expression, [&](Node* node) -> void* {
      try {
        if (!thrown) return replace(node);
      } catch (...) {
        thrown = std::current_exception();
      }
      return node;
    });
  });
  if (thrown) std::rethrow_exception(thrown);
  return copy;
}

}  // namespace pg_gpu::postgres

#pragma once

// Past any of these, that part of a query is left to PostgreSQL. docs/limits.md states them.

namespace pg_gpu::postgres {

inline constexpr int max_expression_depth = 64;
inline constexpr int max_expression_nodes = 1024;  // In one condition, key, argument or column.
inline constexpr int max_list_items = 256;         // In an IN list.
inline constexpr int max_aggregate_columns = 256;  // Keys and calls of one aggregation.
inline constexpr int max_fragment_joins = 31;
inline constexpr int max_branches = 1024;  // Partitions, or queries of a UNION ALL.
inline constexpr int max_fragment_operators = 8192;
inline constexpr int max_statement_fragments = 128;

}  // namespace pg_gpu::postgres

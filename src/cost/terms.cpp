#include "cost/terms.h"

namespace pg_gpu::cost {
namespace {

using enum Subject;

constexpr TermDefinition on_device(std::string_view model, std::string_view feature, double host,
                                   double gpu) {
  return {device_run, model, feature, host, gpu, feature != "calls"};
}

constexpr TermDefinition in_backend(Subject subject, std::string_view model,
                                    std::string_view feature, double weight) {
  return {subject, model, feature, weight, weight};
}

constexpr TermDefinition natively(std::string_view feature, double weight) {
  return in_backend(native_run, "native", feature, weight);
}

}  // namespace

// A GPU's are from an H100's rates of copying, probing, atomic adds and radix sorting, with some
// slack. The others, and the prices of calls, are from the benchmark's workloads on two Xeons.
constinit const std::array<TermDefinition, term_count> terms{
    on_device("scan", "calls", 2e4, 3e4),
    in_backend(device_run, "scan", "tables", 1.6e5),
    on_device("scan", "rows", 0.5, 1e-5),
    on_device("scan", "values", 0.15, 0.002),
    on_device("scan", "operations", 0.2, 0.001),
    on_device("scan", "text_operations", 15, 0.05),
    on_device("scan", "appended_rows", 6, 0.02),
    on_device("scan", "vector_elements", 0.35, 0.0016),
    on_device("join", "calls", 4e4, 4e4),
    on_device("join", "probes", 1.5, 0.005),
    on_device("join", "operations", 1, 0.002),
    on_device("join", "built_rows", 15, 0.05),
    on_device("join", "cache_misses", 3, 0.03),
    on_device("join", "output_rows", 4, 0.01),
    on_device("join", "text_keys", 15, 0.05),
    on_device("aggregate", "calls", 4e4, 8e4),
    on_device("aggregate", "rows", 1, 0.005),
    on_device("aggregate", "values", 0.8, 0.01),
    on_device("aggregate", "operations", 0.4, 0.001),
    on_device("aggregate", "groups", 30, 0.1),
    on_device("aggregate", "cache_misses", 30, 0.06),
    on_device("aggregate", "distinct_rows", 30, 0.1),
    on_device("aggregate", "text_keys", 20, 0.05),
    on_device("sort", "calls", 2e4, 2e5),
    on_device("sort", "values", 5, 0.1),
    on_device("sort", "comparisons", 3, 1e-5),
    on_device("window", "values", 30, 0.4),
    in_backend(device_run, "rank", "rows", 1000),
    in_backend(device_run, "rank", "comparisons", 200),
    in_backend(device_run, "compute", "calls", 6e5),
    in_backend(device_run, "compute", "values", 800),
    in_backend(device_run, "feed", "calls", 5e4),
    in_backend(device_run, "feed", "rows", 40),
    in_backend(device_run, "feed", "values", 30),
    in_backend(device_run, "hand_back", "calls", 2e5),
    in_backend(device_run, "hand_back", "rows", 50),
    in_backend(device_run, "hand_back", "values", 45),
    in_backend(device_run, "hand_back", "returned_values", 60),
    in_backend(device_run, "upload", "bytes", 0.025),
    in_backend(device_run, "spill", "bytes", 10),

    in_backend(heap_read, "heap_read", "pages", 2200),
    in_backend(heap_read, "heap_read", "rows", 20),
    in_backend(heap_read, "heap_read", "values", 18),
    in_backend(heap_read, "heap_read", "vector_elements", 15),

    TermDefinition{compile, "compile", "kernels", 3e8, 2.5e8},

    natively("scanned_pages", 750),
    natively("scanned_rows", 70),
    natively("parallel_rows", 35),
    natively("deformed_values", 2.4),
    natively("index_searches", 1800),
    natively("index_rows", 42),
    natively("fetched_rows", 510),
    natively("bitmap_pages", 700),
    natively("passed_rows", 10),
    natively("stored_rows", 24),
    natively("probes", 24),
    natively("hashed_rows", 140),
    natively("joined_rows", 44),
    natively("cache_misses", 130),
    natively("grouped_values", 26),
    natively("grouped_texts", 57),
    natively("groups", 140),
    natively("transitions", 6.6),
    natively("numeric_transitions", 64),
    natively("sorted_rows", 57),
    natively("key_comparisons", 4.4),
    natively("later_keys", 12),
    natively("window_values", 99),
    natively("spilled_rows", 200),
    natively("gathered_rows", 120),
    natively("operations", 5),
    natively("numeric_comparisons", 19),
    natively("numeric_operations", 22),
    natively("text_comparisons", 24),
    natively("collated_comparisons", 80),
    natively("text_operations", 230),
    natively("json_operations", 160),
    natively("function_calls", 94),
    natively("vector_elements", 0.5),
    natively("detoasted_vectors", 2800),
    natively("workers", 7.9e6),
    natively("nodes", 3e4),
    natively("compiled_nodes", 4e6),
    natively("returned_values", 61),
};

}  // namespace pg_gpu::cost

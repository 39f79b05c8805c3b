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
// slack. The others are from the benchmark's workloads on a Xeon.
constinit const std::array<TermDefinition, term_count> terms{
    on_device("scan", "calls", 2e4, 2e4),
    on_device("scan", "rows", 0.5, 1e-5),
    on_device("scan", "values", 0.15, 0.002),
    on_device("scan", "operations", 0.2, 0.001),
    on_device("scan", "text_operations", 15, 0.05),
    on_device("scan", "appended_rows", 6, 0.02),
    on_device("join", "calls", 4e4, 6e4),
    on_device("join", "probes", 1.5, 0.005),
    on_device("join", "operations", 1, 0.002),
    on_device("join", "built_rows", 15, 0.05),
    on_device("join", "cache_misses", 3, 0.03),
    on_device("join", "output_rows", 4, 0.01),
    on_device("join", "text_keys", 15, 0.05),
    on_device("aggregate", "calls", 4e4, 4e4),
    on_device("aggregate", "rows", 1, 0.005),
    on_device("aggregate", "values", 0.8, 0.01),
    on_device("aggregate", "operations", 0.4, 0.001),
    on_device("aggregate", "groups", 30, 0.1),
    on_device("aggregate", "cache_misses", 30, 0.06),
    on_device("aggregate", "distinct_rows", 30, 0.1),
    on_device("aggregate", "text_keys", 20, 0.05),
    on_device("sort", "calls", 2e4, 1e5),
    on_device("sort", "values", 5, 0.1),
    on_device("sort", "comparisons", 3, 1e-5),
    on_device("window", "values", 30, 0.2),
    in_backend(device_run, "rank", "rows", 1000),
    in_backend(device_run, "rank", "comparisons", 400),
    in_backend(device_run, "compute", "calls", 1e5),
    in_backend(device_run, "compute", "values", 600),
    in_backend(device_run, "feed", "calls", 5e4),
    in_backend(device_run, "feed", "rows", 40),
    in_backend(device_run, "feed", "values", 30),
    in_backend(device_run, "hand_back", "calls", 3e5),
    in_backend(device_run, "hand_back", "rows", 50),
    in_backend(device_run, "hand_back", "values", 25),
    in_backend(device_run, "hand_back", "returned_values", 80),
    in_backend(device_run, "upload", "bytes", 0.025),
    in_backend(device_run, "spill", "bytes", 10),

    in_backend(heap_read, "heap_read", "pages", 3000),
    in_backend(heap_read, "heap_read", "rows", 30),
    in_backend(heap_read, "heap_read", "values", 25),

    TermDefinition{compile, "compile", "kernels", 3e8, 2.5e8},

    natively("scanned_pages", 750),
    natively("scanned_rows", 40),
    natively("parallel_rows", 27),
    natively("deformed_values", 3.5),
    natively("index_searches", 2000),
    natively("index_rows", 45),
    natively("fetched_rows", 350),
    natively("bitmap_pages", 1300),
    natively("passed_rows", 10),
    natively("stored_rows", 30),
    natively("probes", 30),
    natively("hashed_rows", 120),
    natively("joined_rows", 50),
    natively("cache_misses", 100),
    natively("grouped_values", 28),
    natively("grouped_texts", 50),
    natively("groups", 190),
    natively("transitions", 7),
    natively("numeric_transitions", 45),
    natively("sorted_rows", 70),
    natively("key_comparisons", 5.5),
    natively("later_keys", 10),
    natively("window_values", 60),
    natively("spilled_rows", 200),
    natively("gathered_rows", 140),
    natively("operations", 7),
    natively("numeric_comparisons", 17),
    natively("numeric_operations", 40),
    natively("text_comparisons", 17),
    natively("collated_comparisons", 80),
    natively("text_operations", 140),
    natively("json_operations", 150),
    natively("function_calls", 140),
    natively("workers", 6e6),
    natively("compiled_nodes", 4e6),
    natively("returned_values", 70),
};

}  // namespace pg_gpu::cost

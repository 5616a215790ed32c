/* Every metric, once. The scripts learn them from here; docs/results.md says what they mean. */
#pragma once

#include "base/util.h"

enum unit {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_SECONDS,
    UNIT_PERCENT
};

enum reducer {
    REDUCER_NONE, /* it has one value, however many runs there are */
    REDUCER_MEDIAN
};

/* The last column says whether two runs of the same work may differ in it. */
#define METRICS(X)                                                 \
    X(samples, COUNT, NONE, false)                                 \
    X(forks, COUNT, NONE, false)                                   \
    X(mmaps, COUNT, NONE, false)                                   \
    X(lost_records, COUNT, NONE, false)                            \
    X(lost_samples, COUNT, NONE, false)                            \
    X(unknown_records, COUNT, NONE, false)                         \
    X(peak_heap_bytes, BYTES, MEDIAN, false)                       \
    X(peak_model_bytes, BYTES, NONE, false)                        \
    X(allocations, COUNT, MEDIAN, false)                           \
    X(heap_inherited_maps_bytes, BYTES, NONE, false)               \
    X(heap_own_maps_bytes, BYTES, NONE, false)                     \
    X(heap_threads_bytes, BYTES, NONE, false)                      \
    X(heap_maps_bytes, BYTES, NONE, false)                         \
    X(heap_dsos_bytes, BYTES, NONE, false)                         \
    X(heap_symbols_bytes, BYTES, NONE, false)                      \
    X(heap_histogram_bytes, BYTES, NONE, false)                    \
    X(heap_library_buffers_bytes, BYTES, NONE, false)              \
    X(heap_caller_rows_bytes, BYTES, NONE, false)                  \
    X(heap_call_graphs_bytes, BYTES, NONE, false)                  \
    X(heap_queue_bytes, BYTES, NONE, false)                        \
    X(heap_reader_bytes, BYTES, NONE, false)                       \
    X(heap_analysis_bytes, BYTES, NONE, false)                     \
    X(inherited_maps, COUNT, NONE, false)                          \
    X(maps_copied, COUNT, NONE, false)                             \
    X(cow_copies, COUNT, NONE, false)                              \
    X(copies_avoided_by_exec, COUNT, NONE, false)                  \
    X(copies_avoided_unwritten, COUNT, NONE, false)                \
    X(samples_located, COUNT, NONE, false)                         \
    X(samples_symbolized, COUNT, NONE, false)                      \
    X(symbolized_percent, PERCENT, NONE, false)                    \
    X(samples_after_forgotten_exit, COUNT, NONE, false)            \
    X(samples_attributed_differently, COUNT, NONE, false)          \
    X(stock_perf_heap_bytes, BYTES, NONE, false)                   \
    X(stock_perf_rss_bytes, BYTES, NONE, true)                     \
    X(files, COUNT, NONE, false)                                   \
    X(archive_bytes, BYTES, NONE, false)                           \
    X(allocator_held_bytes, BYTES, MEDIAN, true)                   \
    X(peak_footprint_bytes, BYTES, MEDIAN, true)                   \
    X(final_footprint_bytes, BYTES, MEDIAN, true)                  \
    X(footprint_private_bytes, BYTES, NONE, true)                  \
    X(footprint_inherited_bytes, BYTES, NONE, true)                \
    X(footprint_shmem_bytes, BYTES, NONE, true)                    \
    X(footprint_page_tables_bytes, BYTES, NONE, true)              \
    X(footprint_swap_bytes, BYTES, NONE, true)                     \
    X(footprint_kernel_bytes, BYTES, NONE, true)                   \
    X(footprint_locked_bytes, BYTES, NONE, true)                   \
    X(suggested_limit_bytes, BYTES, NONE, true)                    \
    X(suggested_limit_file_bytes, BYTES, NONE, true)               \
    X(suggested_limit_margin_bytes, BYTES, NONE, true)             \
    X(footprint_growth_bytes_per_second, BYTES, MEDIAN, true)      \
    X(footprint_growth_low_bytes_per_second, BYTES, MEDIAN, true)  \
    X(footprint_growth_high_bytes_per_second, BYTES, MEDIAN, true) \
    X(leak_watch_seconds, SECONDS, NONE, true)                     \
    X(peak_rss_bytes, BYTES, MEDIAN, true)                         \
    X(peak_rss_anonymous_bytes, BYTES, MEDIAN, true)               \
    X(peak_rss_file_bytes, BYTES, MEDIAN, true)                    \
    X(peak_tree_rss_bytes, BYTES, MEDIAN, true)                    \
    X(peak_tree_pss_bytes, BYTES, MEDIAN, true)                    \
    X(peak_tree_pss_anonymous_bytes, BYTES, MEDIAN, true)          \
    X(peak_tree_heap_bytes, BYTES, MEDIAN, true)                   \
    X(final_heap_bytes, BYTES, MEDIAN, false)                      \
    X(final_rss_bytes, BYTES, MEDIAN, true)                        \
    X(final_tree_pss_bytes, BYTES, MEDIAN, true)                   \
    X(rss_heap_bytes, BYTES, MEDIAN, true)                         \
    X(rss_allocator_overhead_bytes, BYTES, MEDIAN, true)           \
    X(rss_other_anonymous_bytes, BYTES, MEDIAN, true)              \
    X(rss_stacks_bytes, BYTES, MEDIAN, true)                       \
    X(rss_shmem_bytes, BYTES, MEDIAN, true)                        \
    X(rss_files_bytes, BYTES, MEDIAN, true)                        \
    X(processes, COUNT, MEDIAN, false)                             \
    X(most_threads, COUNT, MEDIAN, true)                           \
    X(wall_seconds, SECONDS, MEDIAN, true)                         \
    X(cpu_seconds, SECONDS, MEDIAN, true)                          \
    X(probed_wall_seconds, SECONDS, MEDIAN, true)                  \
    X(probed_cpu_seconds, SECONDS, MEDIAN, true)                   \
    X(page_profile_cpu_seconds, SECONDS, MEDIAN, true)             \
    X(fork_seconds, SECONDS, NONE, true)                           \
    X(mmap_seconds, SECONDS, NONE, true)                           \
    X(lookup_seconds, SECONDS, NONE, true)                         \
    X(predicted_saving_bytes, BYTES, NONE, false)                  \
    X(predicted_heap_bytes, BYTES, NONE, false)                    \
    X(predicted_heap_7_3_bytes, BYTES, NONE, false)                \
    X(predicted_heap_6_1_bytes, BYTES, NONE, false)                \
    X(predicted_heap_6_12_bytes, BYTES, NONE, false)               \
    X(predicted_heap_patched_bytes, BYTES, NONE, false)            \
    X(mapped_file_bytes, BYTES, NONE, false)                       \
    X(file_bytes, BYTES, NONE, false)                              \
    X(loaded_bytes, BYTES, NONE, false)                            \
    X(relocations, COUNT, NONE, false)                             \
    X(relocations_rel, COUNT, NONE, false)                         \
    X(relocations_rela, COUNT, NONE, false)                        \
    X(relocations_relr, COUNT, NONE, false)                        \
    X(relocations_plt, COUNT, NONE, false)                         \
    X(relocation_table_bytes, BYTES, NONE, false)                  \
    X(dirty_pages_predicted, COUNT, NONE, false)                   \
    X(dirty_pages_measured, COUNT, NONE, false)                    \
    X(process_dirty_pages, COUNT, NONE, false)

enum metric {
#define AS_ENUMERATOR(name, ...) METRIC_##name,
    METRICS(AS_ENUMERATOR)
#undef AS_ENUMERATOR
    METRIC_END
};

struct metric_form {
    const char *name;
    enum unit unit;
    enum reducer reducer;
    bool is_noisy;
};

extern const struct metric_form metric_forms[METRIC_END];

/* For families such as heap_KIND_bytes. The metric must exist. */
enum metric metric_named(const char *format, ...) PRINTF_LIKE(1, 2);

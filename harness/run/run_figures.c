#include "run/run_figures.h"

#include "base/file.h"
#include "base/notice.h"
#include "base/sort.h"
#include "base/text.h"
#include "run/footprint_figures.h"
#include "run/settings.h"

#include <unistd.h>

#define STOP_SECONDS 5e-6 /* two context switches take no less */
#define NOTICEABLE_SECONDS 0.01

enum {
    SLOWDOWN_SHARE = 10, /* of a time: if watching took more, it is not the command's own */
    PROGRAMS_LISTED = 100,
    TREE_DOUBT_SHARE = 20 /* an uncounted process may hold this fraction of the tree's heap */
};

static uint64_t runs_so_far(const struct result *result)
{
    return result->figures[METRIC_wall_seconds].runs.count;
}

/* The kernel's setting reads like "always [madvise] never". */
static struct short_text system_huge_pages(void)
{
    char text[128] = "";
    struct short_text mode = {"unknown"};
    file_read_path("/sys/kernel/mm/transparent_hugepage/enabled", text, sizeof text - 1);
    const char *chosen = strchr(text, '[');
    if (chosen)
        text_format(mode.text, sizeof mode.text, "%.*s", (int)strcspn(chosen + 1, "]"), chosen + 1);
    return mode;
}

static void define_variable(struct result *result, const char *setting)
{
    int length = (int)strcspn(setting, "=");
    if (setting[length])
        result_define(result, &result->settings, path_of("%.*s", length, setting).text,
                      setting + length + 1);
}

static void record_settings(struct result *result, const struct command_job *job,
                            const struct watched *watched)
{
    char randomises = '2';
    file_read_path("/proc/sys/kernel/randomize_va_space", &randomises, 1);
    result_define(result, &result->settings, "huge_pages",
                  watched->usage.had_huge_pages ? system_huge_pages().text : "never");
    result_define(result, &result->settings, "address_randomisation",
                  watched->usage.had_random_addresses && randomises != '0' ? "on" : "off");
    if (job->probing != PROBING_NONE)
        result_define(result, &result->settings, "once", "RSS and time include the probe's own");
    if (!watched->was_traced)
        result_define(result, &result->settings, "ptrace",
                      path_of("not used, as %s", watched->tracer_obstacle).text);
    for (const char *const *setting = job->shown_settings; setting && *setting; setting++)
        define_variable(result, *setting);
    for (char **setting = environ; *setting; setting++)
        if (setting_tunes_memory(*setting))
            define_variable(result, *setting);
}

static void bound_time(struct result *result, enum metric metric, double seconds, double overhead,
                       uint64_t stops)
{
    if (overhead >= MAX(seconds / SLOWDOWN_SHARE, NOTICEABLE_SECONDS))
        result_define(result, &result->at_most, metric_forms[metric].name,
                      path_of("it includes the overhead of %s ptrace stops; --watcher poll gives "
                              "the command's own",
                              text_count(stops).text)
                          .text);
}

static void note_slowdown(struct result *result, const struct watched *watched)
{
    double switching = (double)watched->stops * STOP_SECONDS;
    bound_time(result, METRIC_wall_seconds, watched->wall_seconds,
               switching + watched->stopped_seconds, watched->stops);
    bound_time(result, METRIC_cpu_seconds, watched->usage.cpu_seconds, switching, watched->stops);
}

static void note_doubts(struct result *result, const struct watched *watched)
{
    if (watched->disturbance && !result->disturbed) {
        result->disturbed = watched->disturbance;
        warn("%s: under ptrace, %s; --watcher poll leaves it alone", result->label,
             result->disturbed);
    }
    if (watched->killed_leftovers && !result->unfinished) {
        result->unfinished = "it left processes running, which had to be stopped";
        warn("%s: %s; wait for them, or measure a server with --duration", result->label,
             result->unfinished);
    }
}

static void leave_out(struct result *result, const enum metric *metrics, size_t count,
                      const char *reason)
{
    for (size_t i = 0; i < count; i++)
        result_leave_out(result, metrics[i], reason);
}

void run_figures_add_plain(struct result *result, const struct command_job *job,
                           const struct command_outcome *plain)
{
    static const enum metric needing_ptrace[] = {
        METRIC_processes, METRIC_final_rss_bytes, METRIC_final_tree_pss_bytes,
        METRIC_final_heap_bytes, METRIC_final_footprint_bytes};
    static const enum metric proportional[] = {METRIC_peak_tree_pss_bytes,
                                               METRIC_peak_tree_pss_anonymous_bytes,
                                               METRIC_final_tree_pss_bytes};
    const struct watched *watched = &plain->watched;
    const struct usage *usage = &watched->usage;
    const struct footprint_record *record = &watched->footprint;
    if (!runs_so_far(result)) {
        record_settings(result, job, watched);
        if (watched->had_killed_child)
            warn("a process started by %s ended by SIGKILL; unless the command meant that, its "
                 "figures are too low",
                 result->label);
        if (!watched->was_traced)
            warn("%s, so %s is polled: brief processes and peaks may be "
                 "missed, and there is no count of processes, nor figures at the exit",
                 watched->tracer_obstacle, result->label);
    }
    note_doubts(result, watched);
    note_slowdown(result, watched);
    if (!watched->was_traced)
        leave_out(result, needing_ptrace,
                  serving_is_planned(&job->plan.serving) ? 1 : LENGTH(needing_ptrace),
                  watched->tracer_obstacle);
    if (!record->peak.proportional.bytes || record->has_unread_process)
        leave_out(result, proportional, LENGTH(proportional), "its memory map could not be read");
    if (!usage->peak_rss_bytes)
        result_leave_out(result, METRIC_peak_rss_bytes, "it ended before it could be polled");
    result_add_run(result, METRIC_peak_rss_bytes, usage->peak_rss_bytes);
    result_add_run(result, METRIC_peak_rss_anonymous_bytes, usage->peak_anonymous_bytes);
    result_add_run(result, METRIC_peak_rss_file_bytes, usage->peak_file_bytes);
    result_add_run(result, METRIC_peak_tree_rss_bytes, usage->peak_tree_rss_bytes);
    result_add_run(result, METRIC_peak_tree_pss_bytes, record->peak.proportional.bytes);
    result_add_run(result, METRIC_peak_tree_pss_anonymous_bytes,
                   record->peak.proportional.anonymous_bytes);
    result_add_run(result, METRIC_final_rss_bytes, usage->final_rss_bytes);
    result_add_run(result, METRIC_final_tree_pss_bytes, record->final.proportional.bytes);
    footprint_figures_add(result, watched);
    result_add_run(result, METRIC_processes, usage->processes);
    if (watched->was_traced)
        result_add_run(result, METRIC_most_threads, MAX(usage->most_threads, 1));
    result_add_real_run(result, METRIC_wall_seconds, watched->wall_seconds);
    result_add_real_run(result, METRIC_cpu_seconds, usage->cpu_seconds);
    result->rss_curve = (struct curve){"ms", usage->rss, runs_so_far(result)};
}

static int by_peak_rss(const void *left, const void *right, void *context)
{
    (void)context;
    return ORDER(((const struct listed_row *)right)->numbers[1],
                 ((const struct listed_row *)left)->numbers[1]);
}

static void list_programs(struct result *result, const struct table *plain,
                          const struct table *probed)
{
    struct listed_rows *listing = &result->listings[LISTING_PROGRAMS];
    listing->rows.count = 0;
    for (size_t i = 0; i < plain->count; i++) {
        const struct program_use *use = table_at(plain, i), *counted = table_find(probed, use);
        bool has_heap = counted && counted->uncounted_processes < counted->processes;
        if (use->processes)
            result_list(
                result, listing,
                (struct listed_row){{use->name},
                                    {(double)use->processes, (double)use->peak_rss_bytes,
                                     has_heap ? (double)counted->peak_heap_bytes : UNKNOWN_NUMBER,
                                     use->cpu_seconds}});
    }
    sort(listing->rows.items, listing->rows.count, sizeof *listing->rows.items, by_peak_rss, NULL);
    listing->rows.count = MIN(listing->rows.count, PROGRAMS_LISTED);
}

/* Returns the largest, or NULL. */
static const struct program_use *list_uncounted(struct result *result, const struct table *programs)
{
    const struct program_use *largest = NULL;
    struct listed_rows *listing = &result->listings[LISTING_UNCOUNTED];
    listing->rows.count = 0;
    for (size_t i = 0; i < programs->count; i++) {
        const struct program_use *use = table_at(programs, i);
        if (!use->uncounted_processes)
            continue;
        result_list(
            result, listing,
            (struct listed_row){{use->name, use->trouble},
                                {(double)use->uncounted_processes, (double)use->uncounted_bytes}});
        if (!largest || use->uncounted_bytes > largest->uncounted_bytes)
            largest = use;
    }
    return largest;
}

static bool is_left_out(const struct result *result, enum metric metric)
{
    return dictionary_has(&result->missing, metric_forms[metric].name);
}

void run_figures_leave_out_heap(struct result *result, const char *reason)
{
    static const enum metric of_the_heap[] = {
        METRIC_peak_heap_bytes, METRIC_peak_tree_heap_bytes, METRIC_final_heap_bytes,
        METRIC_allocations,     METRIC_rss_heap_bytes,       METRIC_rss_allocator_overhead_bytes};
    if (!is_left_out(result, METRIC_peak_heap_bytes))
        warn("the heap of %s is left out: %s", result->label, reason);
    leave_out(result, of_the_heap, LENGTH(of_the_heap), reason);
    result->heap_curve = (struct curve){0};
}

/* A small helper that cannot be counted does not put the peak of the largest process in doubt. */
static void weigh_uncounted(struct result *result, const struct program_use *uncounted,
                            const struct heap_use *heap)
{
    struct path reason =
        path_of("%s cannot be counted, as %s", uncounted->name, uncounted->trouble);
    if (uncounted->uncounted_bytes >= heap->peak_bytes) {
        run_figures_leave_out_heap(result, reason.text);
        return;
    }
    if (runs_so_far(result) == 1)
        warn("%s: %s; it held no more than %s, so the peak heap stands", result->label, reason.text,
             text_bytes(uncounted->uncounted_bytes).text);
    if (uncounted->uncounted_bytes > heap->peak_tree_bytes / TREE_DOUBT_SHARE)
        result_leave_out(result, METRIC_peak_tree_heap_bytes, reason.text);
}

static void add_parts(struct result *result, const struct rss_parts *parts,
                      const struct usage *plain)
{
    if (!rss_parts_sum(parts))
        return;
    bool is_counted = !is_left_out(result, METRIC_peak_heap_bytes);
    if (is_counted) {
        result_add_run(result, METRIC_rss_heap_bytes, parts->heap);
        result_add_run(result, METRIC_rss_allocator_overhead_bytes, parts->allocator_overhead);
    }
    result_add_run(result, METRIC_rss_other_anonymous_bytes,
                   parts->other_anonymous +
                       (is_counted ? 0 : parts->heap + parts->allocator_overhead));
    result_add_run(result, METRIC_rss_shmem_bytes, parts->shared);
    result_add_run(result, METRIC_rss_stacks_bytes, parts->stacks);
    /* Unwinding reads tables that the program alone never touches. */
    result_add_run(result, METRIC_rss_files_bytes, MIN(parts->files, plain->peak_file_bytes));
}

bool run_figures_add_probed(struct result *result, const struct command_outcome *plain,
                            const struct command_outcome *probed)
{
    const struct heap_use *heap = &probed->heap;
    const struct table *programs = &probed->watched.usage.programs;
    const struct program_use *uncounted = list_uncounted(result, programs);
    list_programs(result, &plain->watched.usage.programs, programs);
    note_doubts(result, &probed->watched);
    if (uncounted)
        weigh_uncounted(result, uncounted, heap);
    add_parts(result, &heap->parts, &plain->watched.usage);
    if (is_left_out(result, METRIC_peak_heap_bytes))
        return false;
    result_add_run(result, METRIC_peak_heap_bytes, heap->peak_bytes);
    result_add_run(result, METRIC_peak_tree_heap_bytes, heap->peak_tree_bytes);
    result_add_run(result, METRIC_final_heap_bytes, heap->final_bytes);
    result_add_run(result, METRIC_allocations, heap->allocations);
    result_add_real_run(result, METRIC_probed_wall_seconds, probed->watched.wall_seconds);
    result_add_real_run(result, METRIC_probed_cpu_seconds, probed->watched.usage.cpu_seconds);
    result->heap_curve = (struct curve){"ms", heap->live, runs_so_far(result)};
    return true;
}

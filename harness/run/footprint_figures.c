#include "run/footprint_figures.h"

#include "base/path.h"
#include "base/sort.h"

#include <math.h>

#define SMALLEST_LIMIT_BYTES (6 * MIB) /* that Docker takes */
#define USUAL_SOCKET_BYTES (208 * KIB) /* that the kernel lets one hold by default */

enum {
    ROLES_LISTED = 100,
    /* A limit's margin is an eighth. It is for the kernel's objects that nothing reports, for the
     * cache of files that are read or written, and for a run that is worse than those measured. */
    MARGIN_SHARE = 8,
    SOCKET_DOUBT_SHARE = 20 /* of the peak, that the sockets we cannot read may hold */
};

static bool has_unread_sockets(const struct footprint_record *record)
{
    return record->most_unread_sockets * USUAL_SOCKET_BYTES >
           MAX(footprint_total(&record->peak.footprint) / SOCKET_DOUBT_SHARE, 3 * MIB);
}

/* Why a peak may have gone unseen, or NULL. */
static const char *doubt_of(const struct watched *watched, const char *polled)
{
    const struct footprint_record *record = &watched->footprint;
    return watched->is_attached           ? "a process that runs already is only polled"
           : !watched->was_traced         ? polled
           : !watched->had_traps          ? "seccomp is forbidden, so it was only polled"
           : watched->usage.has_other_abi ? "a 32-bit program in it was only polled"
           : record->has_unread_family    ? "the memory of a process that forks may not be read"
           : record->has_unread_file      ? "some of its shared memory could not be read"
           : record->has_unseen_close   ? "a RAM file in it was closed where that cannot be trapped"
           : has_unread_sockets(record) ? "the buffers of its sockets could not be read"
                                        : NULL;
}

static int by_bytes(const void *left, const void *right, void *context)
{
    (void)context;
    const double *a = ((const struct listed_row *)left)->numbers,
                 *b = ((const struct listed_row *)right)->numbers;
    return ORDER(b[1] + b[2], a[1] + a[2]);
}

static struct breakdown breakdown_of(struct result *result, const struct footprint_record *record,
                                     uint64_t run)
{
    struct breakdown breakdown = {.peak_bytes = footprint_total(&record->peak.footprint),
                                  .needed_bytes = record->most_needed_bytes,
                                  .roles.is_present = true};
    if (*record->largest.command)
        breakdown.largest = (struct named_bytes){result_keep(result, record->largest.command),
                                                 record->largest.bytes};
    for (enum footprint_part part = 0; part < FOOTPRINT_PARTS; part++) {
        breakdown.parts[part] =
            (struct part_curve){footprint_part_names[part],
                                record->peak.footprint.parts[part],
                                {"ms", footprint_timeline_of(&record->timeline, part), run}};
    }
    array_for_each(const struct role, role, &record->roles) {
        double own = (double)(role->private_bytes + role->page_table_bytes);
        result_list(result, &breakdown.roles,
                    (struct listed_row){
                        {role->name, role->kind},
                        {(double)role->processes, own, (double)role->inherited_bytes,
                         same_text(role->kind, "parent") ? UNKNOWN_NUMBER
                                                         : round(own / (double)role->processes)}});
    }
    sort(breakdown.roles.rows.items, breakdown.roles.rows.count, sizeof(struct listed_row),
         by_bytes, NULL);
    breakdown.roles.rows.count = MIN(breakdown.roles.rows.count, ROLES_LISTED);
    return breakdown;
}

/* Medians of the parts would not add up to anything that ever was. */
static void choose_median_run(struct result *result)
{
    double median = result->figures[METRIC_peak_footprint_bytes].value;
    const struct breakdown *best = result->breakdowns.items;
    array_for_each(const struct breakdown, breakdown, &result->breakdowns) {
        if (fabs((double)breakdown->peak_bytes - median) < fabs((double)best->peak_bytes - median))
            best = breakdown;
    }
    result->shown_breakdown = (size_t)(best - result->breakdowns.items);
    for (size_t part = 0; part < FOOTPRINT_PARTS; part++)
        result_set(result, metric_named("footprint_%s_bytes", best->parts[part].name),
                   best->parts[part].bytes);
}

/* A limit has to suit the worst run, not the usual one. */
static void suggest_limit(struct result *result)
{
    uint64_t footprint = 0, needed = 0;
    array_for_each(const struct breakdown, breakdown, &result->breakdowns) {
        footprint = MAX(footprint, breakdown->peak_bytes);
        needed = MAX(needed, breakdown->needed_bytes);
    }
    uint64_t limit = MAX(round_up(needed + footprint / MARGIN_SHARE, MIB), SMALLEST_LIMIT_BYTES);
    result_set(result, METRIC_suggested_limit_bytes, limit);
    result_set(result, METRIC_suggested_limit_file_bytes, needed - footprint);
    result_set(result, METRIC_suggested_limit_margin_bytes, limit - needed);
}

void footprint_figures_add(struct result *result, const struct watched *watched)
{
    _Static_assert(FOOTPRINT_PARTS == LENGTH(result->breakdowns.items->parts), "one for each");
    static const enum metric peaks[] = {METRIC_peak_footprint_bytes, METRIC_peak_tree_pss_bytes,
                                        METRIC_peak_tree_pss_anonymous_bytes,
                                        METRIC_suggested_limit_bytes};
    const struct footprint_record *record = &watched->footprint;
    struct path polled = path_of("%s, so it was only polled", watched->tracer_obstacle);
    const char *doubt = doubt_of(watched, polled.text);
    for (size_t i = 0; doubt && i < LENGTH(peaks); i++)
        result_define(result, &result->at_least, metric_forms[peaks[i]].name, doubt);
    if (record->has_unread_family || record->has_unread_file)
        result_define(result, &result->at_least, metric_forms[METRIC_final_footprint_bytes].name,
                      doubt);
    result_add_run(result, METRIC_peak_footprint_bytes, footprint_total(&record->peak.footprint));
    result_add_run(result, METRIC_final_footprint_bytes, footprint_total(&record->final.footprint));
    struct breakdown breakdown = breakdown_of(result, record, result->breakdowns.count + 1);
    *array_push(HEAP_ANALYSIS, &result->breakdowns) = breakdown;
    choose_median_run(result);
    suggest_limit(result);
}

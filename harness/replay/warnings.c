#include "replay/warnings.h"

#include "base/notice.h"

static void warn_of(uint64_t count, const char *path, const char *what)
{
    if (count)
        warn("%s: %s %s", path, text_count(count).text, what);
}

void warn_about_replay(const char *path, const struct replay_totals *totals,
                       const struct mismatches *mismatches)
{
    const struct trace_stats *stats = &totals->trace;
    path = same_text(path, "-") ? "standard input" : path;
    for (unsigned i = 0; i < stats->damage.count; i++)
        warn("%s: %s", path, stats->damage.notes[i]);
    if (stats->damage.count)
        warn("%s: the trace is partial; its %s whole records were used", path,
             text_count(stats->records).text);
    warn_of(stats->lost_records, path,
            "records were lost while recording, so forks and mmaps may be missing");
    warn_of(stats->lost_samples, path, "samples were lost while recording");
    warn_of(stats->unknown_records, path, "records of unknown type were skipped");
    warn_of(stats->unclaimed_samples, path, "samples belong to no event and were skipped");
    warn_of(stats->late_records, path,
            "records came out of order and were applied late, as perf does");
    warn_of(totals->forgotten_samples, path,
            "samples came for tasks that lean had forgotten, and may be "
            "misattributed; give the trace as a file, or use --strategy perf");
    if (mismatches && mismatches->count)
        warn("%s: no symbols for %s%s: what is here is not the recorded one, by its build-id or "
             "kernel, and no whole copy is cached",
             path, mismatches->example, mismatches->count > 1 ? " and others" : "");
}

void warn_about_stacks(const struct replay_totals *totals, bool shows_stacks)
{
    const char *const causes[STACK_ENDS] = {
        [STACK_TOO_DEEP] =
            totals->unwound.copy_size < USER_STACK_MAX
                ? "where the recorded copy ends; record with --call-graph dwarf,65528"
                : "where the recorded copy ends, though it is the longest that perf takes; build "
                  "with frame pointers and record with -g",
        [STACK_LOST] = "in code that is not here, or has neither unwind tables nor frame pointers",
        [STACK_NOT_UNWOUND] = "at their start, as only x86-64 and aarch64 are unwound",
        [STACK_DAMAGED] = "at their start, as their registers are damaged"};
    for (enum stack_end end = STACK_TOO_DEEP; end < STACK_ENDS; end++)
        if (totals->unwound.by_end[end])
            warn("%s of %s stacks are cut short %s", text_count(totals->unwound.by_end[end]).text,
                 text_count(totals->trace.samples).text, causes[end]);
    if (shows_stacks && totals->trace.samples && !totals->has_callchains)
        warn("the trace has no callchains, so each stack is one frame; record with -g");
    if (totals->trace.has_aux_data)
        warn("this trace has AUX data, such as Intel PT, which mapbench does not decode into "
             "samples");
}

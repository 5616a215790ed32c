/* The inside of a measurement. */
#include "analysis/attribution.h"
#include "base/file.h"
#include "cli/job.h"
#include "measure/clock.h"
#include "measure/library_heap.h"
#include "measure/proc.h"

#include <stdlib.h>
#include <unistd.h>

/* Static, because the heap's callback has no context. */
static struct job job;
static struct outcome outcome;
static const struct allocator *allocator;
static double excluded_seconds;
static bool has_dumped;

static void at_peak(void)
{
    double start = clock_seconds();
    library_heap_pause(true);
    allocator->held(&outcome.held_bytes);
    has_dumped = *job.dump.text && allocator->profiler->dump(job.dump.text);
    library_heap_pause(false);
    excluded_seconds += clock_seconds() - start;
}

/* Before any teardown, which perf's users do not wait for either. */
static void stop_clock(double started)
{
    outcome.wall_seconds = clock_seconds() - started - excluded_seconds;
    struct resident resident;
    proc_resident(getpid(), &resident);
    outcome.peak_rss_bytes = resident.peak_bytes;
}

static void take_sample(const struct replay *replay, struct symbolizer *symbolizer)
{
    struct location location = replay_locate(replay);
    outcome.attribution = attribution_mix_location(
        attribution_mix_thread(outcome.attribution, replay->thread), location);
    outcome.located_samples += location.dso != NULL;
    outcome.symbolized_samples += symbolizer_name(symbolizer, location) != NULL;
}

static bool replay_trace(const struct symbol_options *options, struct error *error)
{
    double started = clock_seconds();
    struct replay replay;
    struct symbolizer symbolizer;
    if (!replay_open(&replay, job.input.path.text, strategy_named(job.strategy), error))
        return false;
    symbolizer_init(&symbolizer, options, &replay);
    enum step step;
    for (uint64_t record = 0; (step = replay_next(&replay, error)) == STEP_ITEM; record++) {
        if (replay_at_sample(&replay))
            take_sample(&replay, &symbolizer);
        timeline_add(&outcome.live, record, heap_counts()->live_bytes);
    }
    stop_clock(started);

    outcome.stats = *reader_stats(replay.reader);
    outcome.trace_hash = reader_hash(replay.reader);
    outcome.forgotten_samples = replay.machine.reaper.forgotten_samples;
    outcome.inherited_maps = replay.machine.threads.inherited_maps;
    outcome.spaces = replay.machine.threads.stats;
    outcome.mismatches = symbolizer.mismatches;
    symbolizer_free(&symbolizer);
    replay_close(&replay);
    return step == STEP_END;
}

static bool list_build_ids(const struct symbol_options *options, struct error *error)
{
    double started = clock_seconds();
    struct file_list list;
    bool listed = buildids_list(&list, job.input.path.text, job.method,
                                strategy_named(job.strategy), options, error);
    stop_clock(started);
    outcome.stats = list.stats;
    outcome.files = list.files.count;
    for (size_t i = 0; i < list.files.count; i++)
        outcome.file_bytes += ((const struct listed_file *)table_at(&list.files, i))->bytes;
    file_list_free(&list);
    return listed;
}

static bool hash_trace(struct error *error)
{
    struct reader *reader = reader_open(job.input.path.text, ORDER_OF_FILE, error);
    if (reader)
        outcome.trace_hash = reader_hash(reader);
    reader_close(reader);
    return reader;
}

static bool check_outcome(struct error *error)
{
    if (outcome.heap.live_bytes)
        return fail_measurement(error, "%s bytes were still counted after the teardown",
                                text_count(outcome.heap.live_bytes).text);
    if (!outcome.peak_rss_bytes)
        return fail_measurement(error, "cannot read the peak RSS from /proc");
    return !*job.dump.text || has_dumped ||
           fail_measurement(error, "the heap profile %s could not be written", job.dump.text);
}

static bool measure(struct error *error)
{
    const struct profiler *profiler = *job.dump.text ? allocator->profiler : NULL;
    text_format(outcome.allocator_version, sizeof outcome.allocator_version, "%s",
                allocator->version());
    bool is_profiling = profiler && profiler->start(job.dump_prefix.text);
    if (!library_heap_start(allocator, error))
        return false;
    if (profiler && !is_profiling)
        return fail_measurement(error, "%s's heap profiler did not start", allocator->name);
    if (job.peak_bytes)
        heap_watch(job.peak_bytes, at_peak);

    struct symbol_options options = trace_symbol_options(&job.input);
    bool done = (job.lists_build_ids ? list_build_ids : replay_trace)(&options, error);
    outcome.heap = *heap_counts();
    done = done && library_heap_stop(error);
    if (profiler && profiler->stop)
        profiler->stop(); /* or it would dump again at exit */
    return done && check_outcome(error) && (!job.lists_build_ids || hash_trace(error));
}

int worker_main(int fd)
{
    if (file_read_at(fd, &job, sizeof job, 0) != sizeof job)
        return ERROR_INPUT;
    allocator = allocator_named(job.allocator);
    measure(&outcome.error);
    return file_write_all(fd, &outcome, sizeof outcome) ? EXIT_SUCCESS : ERROR_MEASUREMENT;
}

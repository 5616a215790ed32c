#include "bench/worker.h"

#include "base/clock.h"
#include "bench/library_heap.h"
#include "process/proc.h"
#include "replay/attribution.h"

#include <unistd.h>

/* Static, because the heap's callback has no context. */
static const struct job *job;
static struct outcome *outcome;
static double excluded_seconds;
static bool has_dumped;
static struct table rows = {HEAP_ANALYSIS, 3 * sizeof(uint64_t), .item_size = 3 * sizeof(uint64_t)};

static void at_peak(void)
{
    double start = clock_seconds();
    library_heap_pause(true);
    const struct allocator *allocator = job->allocator;
    if (allocator->held && !(allocator->misses_blocks && allocator->misses_blocks()))
        allocator->held(&outcome->held_bytes);
    has_dumped = job->dump && allocator->profiler->dump(job->dump);
    library_heap_pause(false);
    excluded_seconds += clock_seconds() - start;
}

/* Before any teardown, which perf's users do not wait for either. */
static void stop_clock(double started)
{
    outcome->wall_seconds = clock_seconds() - started - excluded_seconds;
    struct resident resident;
    proc_resident(getpid(), &resident);
    outcome->peak_rss_bytes = resident.peak_bytes;
}

static void note_row(struct replay *replay, const struct sample *sample, const char *symbol)
{
    const struct dso *dso = sample->location.dso;
    uint64_t key[] = {
        sample->thread->comm ? sample->thread->comm->digest.low : sample->thread->serial,
        dso ? dso->path_hash : 0, symbol ? digest_of(symbol).low : sample->location.offset};
    size_t known = rows.count;
    table_put(&rows, key);
    if (rows.count > known)
        replay_keep_maps(replay, sample->thread);
}

static void take_samples(struct replay *replay, const struct batch *batch,
                         struct symbolizer *symbolizer)
{
    batch_for_each(sample, batch) {
        outcome->attribution = attribution_mix_sample(outcome->attribution, sample);
        outcome->located_samples += sample->location.dso != NULL;
        const char *symbol =
            symbolizer_name(symbolizer, image_of(sample->location.dso), sample->location.offset);
        outcome->symbolized_samples += symbol != NULL;
        if (job->rows_keep_maps)
            note_row(replay, sample, symbol);
    }
}

static bool replay_trace(const struct symbol_options *options, struct error *error)
{
    double started = clock_seconds();
    struct replay *replay =
        replay_open(job->input->path.text, job->strategy, REPLAY_RECORDS, error);
    if (!replay)
        return false;
    replay_locate_stacks(replay, NULL);
    struct symbolizer symbolizer = replay_symbolizer(replay, options);
    const struct batch *batch;
    for (uint64_t record = 0; (batch = replay_next(replay, error)); record++) {
        take_samples(replay, batch, &symbolizer);
        timeline_add(&outcome->live, record, heap_take_recent_peak());
    }
    stop_clock(started);

    outcome->totals = replay_totals(replay);
    outcome->trace_hash = reader_hash(replay_reader(replay));
    outcome->mismatches = symbolizer.mismatches;
    symbolizer_free(&symbolizer);
    table_free(&rows);
    replay_close(replay);
    return !error->kind;
}

static bool list_build_ids(const struct symbol_options *options, struct error *error)
{
    double started = clock_seconds();
    struct file_list list;
    bool listed =
        buildids_list(&list, job->input->path.text, job->method, job->strategy, options, error);
    stop_clock(started);
    outcome->totals = list.totals;
    outcome->files = list.files.count;
    for (size_t i = 0; i < list.files.count; i++)
        outcome->file_bytes += ((const struct listed_file *)table_at(&list.files, i))->bytes;
    file_list_free(&list);
    return listed;
}

static bool hash_trace(struct error *error)
{
    struct reader *reader = reader_open(job->input->path.text, ORDER_OF_FILE, error);
    if (reader)
        outcome->trace_hash = reader_hash(reader);
    reader_close(reader);
    return reader;
}

static bool check_outcome(struct error *error)
{
    if (outcome->heap.live_bytes)
        return fail_measurement(error, "%s bytes were still counted after the teardown of %s",
                                text_count(outcome->heap.live_bytes).text, job->strategy->name);
    if (!outcome->peak_rss_bytes)
        return fail_measurement(error, "cannot read the peak RSS from /proc");
    return !job->dump || has_dumped ||
           fail_measurement(error, "the heap profile %s could not be written", job->dump);
}

static bool measure(struct error *error)
{
    const struct allocator *allocator = job->allocator;
    const struct profiler *profiler = job->dump ? allocator->profiler : NULL;
    text_format(outcome->allocator_version, sizeof outcome->allocator_version, "%s",
                allocator->version());
    bool is_profiling = profiler && profiler->start(job->dump_prefix);
    if (!library_heap_start(allocator, error))
        return false;
    if (profiler && !is_profiling)
        return fail_measurement(error, "%s's heap profiler did not start", allocator->name);
    if (job->peak_bytes)
        heap_watch(job->peak_bytes, at_peak);

    struct symbol_options options = input_symbol_options(job->input);
    bool done = (job->method ? list_build_ids : replay_trace)(&options, error);
    outcome->heap = *heap_counts();
    done = done && library_heap_stop(error);
    if (profiler && profiler->stop)
        profiler->stop(); /* or it would dump again at exit */
    return done && check_outcome(error) && (!job->method || hash_trace(error));
}

void worker_measure(const struct job *given, struct outcome *to_fill)
{
    job = given;
    outcome = to_fill;
    if (job->times_calls)
        costs_measure(job->input->path.text, job->strategy, &outcome->costs, &outcome->error);
    else
        measure(&outcome->error);
}

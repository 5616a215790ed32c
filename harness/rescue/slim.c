#include "rescue/slim.h"

#include "base/file.h"
#include "base/output.h"
#include "rescue/slim_plan.h"
#include "rescue/unwound_samples.h"

#include <sys/stat.h>

enum {
    RECORDS_PER_ROUND = 2048
};

struct rewriter {
    struct replay *replay;
    const struct batch *batch;
    const struct slim_plan *plan;
    size_t next_need;
    struct writer writer;
    struct draft draft;
    uint64_t queued_ns; /* of the latest record that perf will still hold; 0 if it holds none */
    uint64_t records;
    struct slim_summary *summary;
};

/*
 * Records are written in the order of their delivery, and perf must not change it. Two round
 * markers empty its queue ahead of any record that would overtake; regular ones keep it short.
 */
static void keep_order(struct rewriter *rewriter, uint64_t time_ns)
{
    time_ns = time_ns == UINT64_MAX ? 0 : time_ns;
    if (time_ns < rewriter->queued_ns) {
        writer_round(&rewriter->writer);
        writer_round(&rewriter->writer);
    } else if (time_ns && ++rewriter->records % RECORDS_PER_ROUND == 0) {
        writer_round(&rewriter->writer);
    }
    rewriter->queued_ns = time_ns;
}

static void announce(struct rewriter *rewriter, const struct need *need)
{
    const struct event *fork = rewriter->batch->event;
    const struct dso *dso = replay_dso(rewriter->replay, need->dso);
    draft_mmap(&rewriter->draft, CPUMODE_USER, fork->pid, fork->tid,
               &(struct mmap_event){
                   .start = need->start,
                   .length = need->end - need->start,
                   .pgoff = need->pgoff,
                   .prot = need->prot,
                   .flags = need->flags,
                   .identity = dso->identity,
                   .build_id = dso->identity_is_build_id ? dso->build_id : (struct build_id){0},
                   .path = dso->path,
               });
    /* The fork's own trailer gives it the fork's time, and ties keep their order. */
    draft_bytes(&rewriter->draft, fork->record.bytes + fork->record.size - fork->trailer_size,
                fork->trailer_size);
    writer_draft(&rewriter->writer, &rewriter->draft);
    rewriter->summary->announced_maps++;
}

static void write_process_fork(struct rewriter *rewriter)
{
    const struct record *record = &rewriter->batch->event->record;
    const struct slim_plan *plan = rewriter->plan;
    uint32_t process = rewriter->batch->thread->process->id;
    bool kept = slim_plan_keeps_fork(plan, process);
    rewriter->summary->kept_forks += kept;
    rewriter->summary->flagged_forks += !kept;

    struct cursor body = record_body(record);
    draft_begin(&rewriter->draft, RECORD_FORK,
                (uint16_t)(record->misc | (kept ? 0 : MISC_FORK_EXEC)));
    draft_bytes(&rewriter->draft, body.at, body.left);
    writer_draft(&rewriter->writer, &rewriter->draft);

    for (; rewriter->next_need < plan->needs.count; rewriter->next_need++) {
        const struct need *need = table_at(&plan->needs, rewriter->next_need);
        if (need->process > process)
            break;
        if (need->process == process && !slim_plan_inherits(plan, need) &&
            replay_dso(rewriter->replay, need->dso))
            announce(rewriter, need);
    }
}

/* False if the record stays as it is. */
static bool draft_unwound(struct rewriter *rewriter)
{
    const struct batch *batch = rewriter->batch;
    const struct record *record = &batch->event->record;
    struct draft *draft = &rewriter->draft;
    if (batch->event->kind == EVENT_SAMPLE) {
        const struct attr *attr =
            &replay_header(rewriter->replay)->attrs.list.items[batch->event->sample.attr];
        if (unwound_replaces(attr))
            unwound_draft(draft, batch->event, attr, batch->count ? batch->samples : NULL);
        return unwound_replaces(attr);
    }
    if (record->type != RECORD_ATTR && record->type != RECORD_FEATURE)
        return false;
    struct cursor body = record_body(record);
    draft_begin(draft, record->type, record->misc);
    draft_bytes(draft, body.at, body.left);
    unsigned char *copy = draft->bytes + RECORD_HEADER_SIZE;
    if (record->type == RECORD_ATTR)
        unwound_amend_attr(copy, body.left, draft->swap);
    else if (cursor_u64(&body) == FEATURE_EVENT_DESC)
        unwound_amend_descriptions(copy + sizeof(uint64_t), body.left, draft->swap);
    return true;
}

static void write_event(struct rewriter *rewriter)
{
    const struct event *event = rewriter->batch->event;
    if (!event->record.bytes)
        return;
    keep_order(rewriter, event->time_ns);
    if (slim_at_process_fork(rewriter->batch)) {
        write_process_fork(rewriter);
        return;
    }
    if (rewriter->plan->binaries && draft_unwound(rewriter)) {
        writer_draft(&rewriter->writer, &rewriter->draft);
        return;
    }
    writer_bytes(&rewriter->writer, event->record.bytes, event->record.size);
    const unsigned char *bytes;
    for (size_t size; event->record.type == RECORD_TRACING_DATA &&
                      (size = reader_payload(replay_reader(rewriter->replay), &bytes));)
        writer_bytes(&rewriter->writer, bytes, size);
}

static void write_descriptions(struct writer *writer, struct source *source, size_t size)
{
    unsigned char *section = heap_alloc(HEAP_ANALYSIS, size + 1);
    size_t got = source_read(source, section, size);
    unwound_amend_descriptions(section, got, writer->swap);
    writer_bytes(writer, section, got);
    heap_free(HEAP_ANALYSIS, section, size + 1);
}

static void write_features(struct writer *writer, const struct reader *reader, bool unwinds)
{
    const struct header *header = reader_header(reader);
    struct source *source = reader_source(reader);
    bool features[FEATURE_COUNT];
    memcpy(features, header->has_feature, sizeof features);
    /* These two describe how the input was stored. */
    features[FEATURE_DIR_FORMAT] = features[FEATURE_COMPRESSED] = false;
    writer_end_records(writer, features);

    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!features[feature])
            continue;
        writer_begin_feature(writer, feature);
        source_seek(source, header->features[feature].offset);
        if (unwinds && feature == FEATURE_EVENT_DESC) {
            write_descriptions(writer, source, header->features[feature].size);
            continue;
        }
        unsigned char block[16384];
        for (uint64_t left = header->features[feature].size, got;
             (got = source_read(source, block, MIN(left, sizeof block))); left -= got)
            writer_bytes(writer, block, got);
    }
    writer_finish(writer);
}

static void write_mark(struct rewriter *rewriter, enum record_misc mark)
{
    draft_begin(&rewriter->draft, RECORD_FINISHED_ROUND, (uint16_t)mark);
    writer_draft(&rewriter->writer, &rewriter->draft);
}

static bool has_mark(const char *path)
{
    struct error ignored;
    struct event first;
    struct reader *reader = reader_open(path, ORDER_OF_FILE, &ignored);
    bool is_marked = reader && reader_next(reader, &first, &ignored) != STEP_ERROR &&
                     reader_stats(reader)->is_slimmed;
    reader_close(reader);
    return is_marked;
}

const struct output_kind slimmed_trace = {"a trace that slim rewrote", has_mark};

static bool rewrite(const char *trace, const struct slim_plan *plan, FILE *file,
                    struct slim_summary *summary, struct error *error)
{
    struct rewriter rewriter = {.plan = plan, .summary = summary};
    rewriter.replay = replay_open(trace, STRATEGY_LEAN, REPLAY_RECORDS, error);
    if (!rewriter.replay)
        return false;
    const struct header *header = replay_header(rewriter.replay);
    rewriter.draft.swap = header->swap;
    if (plan->binaries) {
        replay_locate_stacks(rewriter.replay, plan->binaries);
        array_for_each(const struct attr, attr, &header->attrs.list)
            unwound_amend_attr(attr->raw, attr->raw_size, header->swap);
    }
    writer_start(&rewriter.writer, file, header->swap, header->pipe_mode, &header->attrs);
    write_mark(&rewriter, MISC_SLIMMED);

    while ((rewriter.batch = replay_next(rewriter.replay, error)) && !ferror(file))
        write_event(&rewriter);
    if (plan->stats.damage.count)
        write_mark(&rewriter, MISC_FROM_PARTIAL);
    if (!rewriter.batch && !error->kind)
        write_features(&rewriter.writer, replay_reader(rewriter.replay), plan->binaries);
    replay_close(rewriter.replay);
    return rewriter.batch || !error->kind; /* a write error stays in the file */
}

/* Decoded, AUX data can reach any map of any task, and its index holds file offsets. */
static bool copy_unchanged(const char *trace, int fd, struct error *error)
{
    struct reader *reader = reader_open(trace, ORDER_OF_FILE, error);
    if (!reader)
        return false;
    source_seek(reader_source(reader), 0);
    bool copied = source_copy(reader_source(reader), fd, error);
    reader_close(reader);
    return copied;
}

static bool verify(const char *path, const struct slim_plan *expected, struct slim_summary *summary,
                   struct error *error)
{
    struct slim_plan found;
    bool same = slim_plan_make(&found, path, NULL, error) &&
                found.attribution == expected->attribution &&
                found.stats.samples == expected->stats.samples &&
                (!found.stats.damage.count || expected->stats.damage.count);
    summary->inherited_after = found.inherited_maps;
    slim_plan_free(&found);
    return same || fail_measurement(error, "the slimmed trace does not resolve as its input does, "
                                           "so it was not kept; please report this with the trace");
}

static bool check_paths(const char *trace, const char *output, struct error *error)
{
    struct stat status;
    if (same_text(trace, "-") ||
        (stat(trace, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return fail_input(error, "slim reads its input twice, so it cannot read standard input or "
                                 "a pipe; save the trace to a file first");
    if (file_is_same(trace, output) || file_is_same(trace, path_parent(output).text))
        return fail_input(error, "%s would overwrite the input; choose another output", output);
    return true;
}

bool slim(const char *trace, const char *output_path, const struct symbol_options *binaries,
          struct slim_summary *summary, struct error *error)
{
    struct slim_plan plan = {0};
    struct output output = {0};
    *summary = (struct slim_summary){0};
    bool done =
        check_paths(trace, output_path, error) && output_open(&output, output_path, error) &&
        slim_plan_make(&plan, trace, binaries, error) &&
        (!binaries || !plan.stats.has_aux_data ||
         fail_input(error, "--unwind cannot rewrite a trace with AUX data")) &&
        (plan.stats.has_aux_data ? copy_unchanged(trace, output.sink.fd, error)
                                 : rewrite(trace, &plan, output.file, summary, error)) &&
        output_flush(&output, error) && verify(output.temporary.path, &plan, summary, error);

    /* A trace tells much about a machine, so the copy is no more readable than the original. */
    struct stat status;
    if (done && stat(trace, &status) == 0 && !(status.st_mode & S_IROTH))
        fchmod(output.sink.fd, S_IRUSR | S_IWUSR);
    done = done && output_commit(&output, error);

    summary->stats = plan.stats;
    summary->unwound = plan.unwound;
    summary->inherited_before = plan.inherited_maps;
    summary->has_user_stacks = plan.has_user_stacks;
    output_abandon(&output);
    slim_plan_free(&plan);
    return done;
}

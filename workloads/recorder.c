#include "workloads/recorder.h"

enum {
    ATTR_SIZE = 128, /* the largest that perf 6.1 reads */
    SOFTWARE_EVENT = 1,
    PERIOD_NS = 250000,
    TICK_NS = 10000,
    ROUND_BYTES = 128 << 10,
};

/* cpu-clock; the trailer of every record but a sample is then pid, tid and time. */
static void draft_attr(struct draft *draft, bool has_callchains)
{
    draft_begin(draft, RECORD_ATTR, 0);
    draft_u32(draft, SOFTWARE_EVENT);
    draft_u32(draft, ATTR_SIZE);
    draft_u64(draft, 0);
    draft_u64(draft, PERIOD_NS);
    draft_u64(draft, SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_PERIOD |
                         (has_callchains ? SAMPLE_CALLCHAIN : 0));
    draft_u64(draft, 0);
    draft_u64(draft, (uint64_t)1 << ATTR_SAMPLE_ID_ALL_BIT);
    while (draft->size < RECORD_HEADER_SIZE + ATTR_SIZE)
        draft_u64(draft, 0);
    draft_u64(draft, 1); /* its one id */
}

void recorder_open(struct recorder *recorder, FILE *file, bool pipe_mode, bool has_callchains)
{
    *recorder = (struct recorder){.has_callchains = has_callchains};
    struct attrs attrs = attrs_new();
    struct error never;
    draft_attr(&recorder->draft, has_callchains);
    attrs_add(&attrs, cursor_over(recorder->draft.bytes + RECORD_HEADER_SIZE, ATTR_SIZE, false),
              &never);
    writer_start(&recorder->writer, file, false, pipe_mode, &attrs);
    if (pipe_mode)
        writer_draft(&recorder->writer, &recorder->draft);
    attrs_free(&attrs);
}

void recorder_start_clock(struct recorder *recorder)
{
    recorder->time_ns = 1000000000;
}

static void empty_buffers(struct recorder *recorder)
{
    for (size_t cpu = 0; cpu < RECORDER_CPUS; cpu++) {
        if (recorder->buffers[cpu].count)
            writer_bytes(&recorder->writer, recorder->buffers[cpu].items,
                         recorder->buffers[cpu].count);
        recorder->buffers[cpu].count = 0;
    }
    recorder->buffered = 0;
}

void recorder_close(struct recorder *recorder)
{
    empty_buffers(recorder);
    for (size_t cpu = 0; cpu < RECORDER_CPUS; cpu++)
        array_free(HEAP_ANALYSIS, &recorder->buffers[cpu]);
    writer_end_records(&recorder->writer, (bool[FEATURE_COUNT]){false});
    writer_finish(&recorder->writer);
}

static void draft_task_and_time(struct recorder *recorder, struct task_id task)
{
    draft_u32(&recorder->draft, (uint32_t)task.pid);
    draft_u32(&recorder->draft, (uint32_t)task.tid);
    draft_u64(&recorder->draft, recorder->time_ns);
}

static void submit(struct recorder *recorder, struct task_id task)
{
    struct draft *draft = &recorder->draft;
    if (!recorder->time_ns) {
        writer_draft(&recorder->writer, draft);
        return;
    }
    recorder->time_ns += TICK_NS;
    draft_seal(draft);
    size_t cpu = (uint32_t)task.tid % RECORDER_CPUS;
    memcpy(array_extend(HEAP_ANALYSIS, &recorder->buffers[cpu], draft->size), draft->bytes,
           draft->size);
    recorder->buffered += draft->size;
    if (recorder->buffered >= ROUND_BYTES) {
        empty_buffers(recorder);
        writer_round(&recorder->writer);
    }
}

static void submit_with_trailer(struct recorder *recorder, struct task_id task)
{
    draft_task_and_time(recorder, task);
    submit(recorder, task);
}

static void draft_kinship(struct recorder *recorder, struct task_id parent, struct task_id child)
{
    draft_u32(&recorder->draft, (uint32_t)child.pid);
    draft_u32(&recorder->draft, (uint32_t)parent.pid);
    draft_u32(&recorder->draft, (uint32_t)child.tid);
    draft_u32(&recorder->draft, (uint32_t)parent.tid);
    draft_u64(&recorder->draft, recorder->time_ns);
}

void record_fork(struct recorder *recorder, struct task_id parent, struct task_id child,
                 bool flagged)
{
    draft_begin(&recorder->draft, RECORD_FORK, flagged ? MISC_FORK_EXEC : 0);
    draft_kinship(recorder, parent, child);
    submit_with_trailer(recorder, parent);
    recorder->forks++;
}

void record_exit(struct recorder *recorder, struct task_id task)
{
    draft_begin(&recorder->draft, RECORD_EXIT, 0);
    draft_kinship(recorder, task, task);
    submit_with_trailer(recorder, task);
}

void record_comm(struct recorder *recorder, struct task_id task, const char *name, bool exec)
{
    draft_begin(&recorder->draft, RECORD_COMM, exec ? MISC_COMM_EXEC : 0);
    draft_u32(&recorder->draft, (uint32_t)task.pid);
    draft_u32(&recorder->draft, (uint32_t)task.tid);
    draft_text(&recorder->draft, name);
    submit_with_trailer(recorder, task);
}

void record_mmap(struct recorder *recorder, struct task_id task, enum cpumode mode,
                 const struct mmap_event *mmap)
{
    draft_mmap(&recorder->draft, mode, task.pid, task.tid, mmap);
    submit_with_trailer(recorder, task);
}

void record_sample(struct recorder *recorder, struct task_id task, enum cpumode mode, uint64_t ip,
                   const uint64_t *chain, size_t length)
{
    draft_begin(&recorder->draft, RECORD_SAMPLE, (uint16_t)mode);
    draft_u64(&recorder->draft, ip);
    draft_task_and_time(recorder, task);
    draft_u64(&recorder->draft, PERIOD_NS);
    if (recorder->has_callchains)
        draft_u64(&recorder->draft, length);
    for (size_t i = 0; recorder->has_callchains && i < length; i++)
        draft_u64(&recorder->draft, chain[i]);
    submit(recorder, task);
    recorder->samples++;
}

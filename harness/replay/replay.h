/*
 * A trace as one stream of located samples. The replay feeds every event to a machine, and hands
 * out batches: an event with the samples that it stands for, or else many plain samples at once.
 */
#pragma once

#include "replay/images.h"
#include "replay/sample.h"
#include "trace/reader.h"

struct replay;

enum replay_mode {
    /* In perf's order, one sample for each SAMPLE record. */
    REPLAY_RECORDS,
    /* As the lines of perf script: a record with counter readings is a sample for each counter
     * that has advanced. */
    REPLAY_LINES,
    /* The same samples, faster, for a caller that only counts them. They may overtake each other,
     * and the stream may start over once. */
    REPLAY_COUNTS,
};

/* Everything in it lasts until the next batch. */
struct batch {
    /* Of kind EVENT_OTHER if the samples are plain: they have no callchains or other such fields.
     */
    const struct event *event;
    const struct thread *thread; /* that the event is about, as from machine_apply */
    const struct sample *samples;
    size_t count;
    bool starts_over; /* forget every earlier batch; this one is empty */
};

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be parenthesised
#define batch_for_each(item, batch)                                                               \
    for (const struct sample *item = (batch)->samples; item != (batch)->samples + (batch)->count; \
         item++)
// NOLINTEND(bugprone-macro-parentheses)

/* `path` must outlive the replay. A strategy that reclaims tasks may read a file twice. */
struct replay *replay_open(const char *path, const struct strategy *strategy, enum replay_mode mode,
                           struct error *error);
void replay_close(struct replay *replay);

/*
 * From now on samples have their frames, however those were recorded. A sample whose user frames
 * were deferred then comes with the record that has them, or just before its thread moves on.
 * Without `binaries`, which it borrows, copies of user stacks are not unwound.
 */
void replay_locate_stacks(struct replay *replay, const struct symbol_options *binaries);

/* NULL at the end, which leaves `error->kind` at ERROR_NONE, and on failure. */
const struct batch *replay_next(struct replay *replay, struct error *error);

/* Where any other address lies now, for a thread of the latest batch. */
struct location replay_locate(const struct replay *replay, const struct thread *thread,
                              enum cpumode mode, uint64_t address);

/* The thread's address space stays to the end, even if its tid is used again. */
void replay_keep_maps(struct replay *replay, const struct thread *thread);

size_t replay_count_maps(const struct replay *replay, const struct thread *thread);
const struct thread *replay_find_thread(const struct replay *replay, int32_t tid); /* or NULL */
const struct dso *replay_dso(const struct replay *replay, size_t index); /* NULL past the last */
size_t replay_count_dsos(const struct replay *replay);
const struct kernel *replay_kernel(const struct replay *replay);
const struct header *replay_header(const struct replay *replay);

/* Images are numbered as the DSOs are. It borrows both arguments. */
struct symbolizer replay_symbolizer(const struct replay *replay,
                                    const struct symbol_options *options);

/* Call it for each batch; now and then it gives a notice. */
void replay_show_progress(struct replay *replay, const char *activity);

/* For copying what is not an event. */
struct reader *replay_reader(const struct replay *replay);

struct unwound_stacks {
    uint64_t by_end[STACK_ENDS];
    uint32_t copy_size; /* the least that was asked for, among those that were too deep */
};

/* What the replay has met so far. Plain data. */
struct replay_totals {
    struct trace_stats trace;
    struct storage_counts storage;
    uint64_t inherited_maps;
    bool has_callchains, has_user_stacks, has_branch_stacks;
    struct unwound_stacks unwound;
    uint64_t forgotten_samples; /* of tasks that a strategy had reclaimed too early */
};

struct replay_totals replay_totals(const struct replay *replay);

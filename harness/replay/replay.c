#include "replay/replay.h"

#include "base/notice.h"
#include "replay/chains.h"
#include "replay/deferred.h"
#include "replay/user_stacks.h"

/* How many exits a strategy that reclaims tasks remembers, when no first pass tells it better. */
enum {
    PIPE_WINDOW = 1024,
    SPECULATIVE_WINDOW = 128
};

enum {
    BATCHES_PER_NOTICE = 1 << 16
};

struct counter_value {
    uint64_t id;
    uint64_t thread; /* its serial, or 0 if all share the counter */
    uint64_t value;
};

struct replay {
    const char *path;
    enum replay_mode mode;
    /* Most traces give each tid one pid, and name no task long after its exit. Counting assumes so:
     * it skips the first pass and lets samples overtake, and starts over if that proves wrong. */
    bool is_speculative;

    struct reader *reader;
    struct machine machine;
    struct lifetimes lifetimes;
    struct table counter_values;

    bool locates_stacks;
    const struct symbol_options *binaries;
    struct rule_cache rules; /* all zero until a stack is unwound */
    struct unwound_stacks unwound;
    struct deferred deferred;
    struct located_frames frames; /* of the batch's samples, one after another */

    struct event event;
    enum step step;
    bool has_read_ahead; /* the event, or the end, has yet to be handed out */
    ARRAY(struct sample) samples;
    struct batch batch;
    uint64_t batches;
    bool has_callchains, has_user_stacks, has_branch_stacks;
};

static bool scan_lifetimes(struct replay *replay, struct error *error)
{
    enum step step;
    while ((step = reader_next(replay->reader, &replay->event, error)) == STEP_ITEM)
        lifetimes_note(&replay->lifetimes, &replay->event);
    lifetimes_finish(&replay->lifetimes);
    reader_close(replay->reader);
    replay->reader = step == STEP_END ? reader_open(replay->path, ORDER_OF_PERF, error) : NULL;
    return replay->reader;
}

/* Needs a stop even after a failure. */
static bool start(struct replay *replay, const struct strategy *strategy, bool may_speculate,
                  struct error *error)
{
    replay->lifetimes = lifetimes_new();
    replay->deferred = deferred_new();
    replay->has_read_ahead = false;
    replay->counter_values = TABLE_OF(HEAP_READER, struct counter_value, value);
    replay->reader = reader_open(replay->path, ORDER_OF_PERF, error);
    bool is_file = replay->reader && !source_is_pipe(reader_source(replay->reader));
    replay->is_speculative = may_speculate && is_file;
    if (replay->is_speculative)
        reader_let_samples_overtake(replay->reader);
    bool scans = strategy->reclaims_exited && is_file && !replay->is_speculative;
    bool started = replay->reader && (!scans || scan_lifetimes(replay, error));
    machine_init(&replay->machine, strategy,
                 (struct reaper_plan){scans ? &replay->lifetimes : NULL,
                                      is_file ? SPECULATIVE_WINDOW : PIPE_WINDOW});
    return started;
}

static void stop(struct replay *replay)
{
    rule_cache_free(&replay->rules);
    replay->unwound = (struct unwound_stacks){0};
    machine_free(&replay->machine);
    lifetimes_free(&replay->lifetimes);
    deferred_free(&replay->deferred);
    table_free(&replay->counter_values);
    reader_close(replay->reader);
}

struct replay *replay_open(const char *path, const struct strategy *strategy, enum replay_mode mode,
                           struct error *error)
{
    struct replay *replay = heap_new(HEAP_READER, struct replay);
    replay->path = path;
    replay->mode = mode;
    /* So that even an empty batch points somewhere. */
    *array_push(HEAP_READER, &replay->samples) = (struct sample){0};
    if (start(replay, strategy, mode == REPLAY_COUNTS, error))
        return replay;
    replay_close(replay);
    return NULL;
}

void replay_close(struct replay *replay)
{
    if (!replay)
        return;
    stop(replay);
    array_free(HEAP_READER, &replay->samples);
    array_free(HEAP_READER, &replay->frames.list);
    heap_free(HEAP_READER, replay, sizeof *replay);
}

void replay_locate_stacks(struct replay *replay, const struct symbol_options *binaries)
{
    replay->binaries = binaries;
    replay->locates_stacks = true;
}

static const struct batch *batch_of(struct replay *replay, const struct thread *thread)
{
    replay->batch = (struct batch){&replay->event, thread, replay->samples.items,
                                   .count = replay->samples.count};
    return &replay->batch;
}

static const struct batch *locate_plain(struct replay *replay, const struct plain_samples *due)
{
    const struct plain_layout layout = due->layout;
    struct sample *sample = array_extend(HEAP_READER, &replay->samples, due->count);
    struct event *task = &replay->event;
    const struct thread *thread = NULL;
    task->kind = EVENT_SAMPLE;
    for (size_t i = 0; i < due->count; i++) {
        struct plain_sample plain = plain_decode(&layout, due->bytes + i * layout.size);
        /* One more sample of the same task on the host changes nothing in the model. */
        if (!thread || plain.pid != task->pid || plain.tid != task->tid ||
            plain.mode >= CPUMODE_GUEST_KERNEL) {
            task->pid = plain.pid;
            task->tid = plain.tid;
            task->mode = plain.mode;
            thread = machine_apply(&replay->machine, task);
        }
        if (thread)
            *sample++ = (struct sample){
                thread,        machine_locate(&replay->machine, thread, plain.mode, plain.ip),
                plain.time_ns, plain.ip,
                plain.period,  0,
                plain.mode,    plain.cpu,
                .depth = 0};
    }
    task->kind = EVENT_OTHER;
    replay->samples.count = (size_t)(sample - replay->samples.items);
    return batch_of(replay, NULL);
}

static void add_readings(struct replay *replay, struct sample sample)
{
    const struct sample_event *fields = &replay->event.sample;
    const struct attrs *attrs = &replay_header(replay)->attrs;
    for (struct cursor readings = fields->readings; readings.left;) {
        struct cursor reading = cursor_slice(&readings, 1, fields->reading_size);
        uint64_t value = cursor_u64(&reading);
        cursor_take(&reading, fields->reading_id_at - sizeof value);
        uint64_t id = cursor_u64(&reading);
        const struct attr *attr = attrs_find(attrs, id);
        if (!attr)
            continue;
        struct counter_value key = {id, attr->inherit ? sample.thread->serial : 0, 0};
        struct counter_value *counter = table_put(&replay->counter_values, &key);
        sample.attr = (uint32_t)(attr - attrs->list.items);
        sample.period = value - counter->value;
        counter->value = value;
        if (sample.period)
            *array_push(HEAP_READER, &replay->samples) = sample;
    }
}

/* Appends a stack that may be in two parts, and returns its depth. */
static uint16_t locate_stack(struct replay *replay, const struct thread *thread,
                             struct cursor inner, struct cursor outer)
{
    struct located_frames *frames = &replay->frames;
    size_t first = frames->list.count;
    if (!chain_locate(inner, &replay->machine, thread, frames) ||
        !chain_locate(outer, &replay->machine, thread, frames))
        frames->list.count = first;
    return (uint16_t)(frames->list.count - first);
}

/* Adds the user frames that the chain at hand leaves to another part of the record. */
static enum stack_end add_user_frames(struct replay *replay, const struct thread *thread)
{
    const struct sample_event *record = &replay->event.sample;
    const struct header *header = replay_header(replay);
    const struct attr *attr = &header->attrs.list.items[record->attr];
    struct located_frames *frames = &replay->frames;
    size_t user = 0;
    while (user < frames->list.count && frames->list.items[user].mode != CPUMODE_USER)
        user++;
    if (attr->branch_sample_type & BRANCH_CALL_STACK && record->branches.left &&
        user < frames->list.count) {
        frames->list.count = user + 1;
        user_stack_from_branches(record->branches, &replay->machine, thread, frames);
    }
    if (!record->has_user_stack || !replay->binaries || user < frames->list.count)
        return STACK_WHOLE;
    if (!replay->rules.images.owner)
        replay->rules = rule_cache_new(replay_symbolizer(replay, replay->binaries),
                                       architecture_of(header->architecture, attr));
    enum stack_end end =
        user_stack_unwind(&record->user, attr, &replay->rules, &replay->machine, thread, frames);
    struct unwound_stacks *unwound = &replay->unwound;
    if (end == STACK_TOO_DEEP &&
        (!unwound->by_end[end] || attr->user_stack_size < unwound->copy_size))
        unwound->copy_size = attr->user_stack_size;
    unwound->by_end[end]++;
    return end;
}

/* The samples at hand are those of one record, and so share its stack. */
static void add_stack(struct replay *replay, const struct thread *thread)
{
    struct cursor chain = replay->event.sample.callchain;
    uint64_t cookie;
    if (chain_is_deferred(chain, &cookie) && !thread->exited) {
        array_for_each(const struct sample, sample, &replay->samples)
            deferred_hold(&replay->deferred, sample, chain, cookie);
        replay->samples.count = 0;
        return;
    }
    const struct sample_event *record = &replay->event.sample;
    locate_stack(replay, thread, chain, (struct cursor){0});
    enum stack_end end = record->has_user_stack || record->branches.left
                             ? add_user_frames(replay, thread)
                             : STACK_WHOLE;
    array_for_each(struct sample, sample, &replay->samples) {
        sample->depth = (uint16_t)replay->frames.list.count;
        sample->end = (uint8_t)end;
        sample->frames = replay->frames.list.items;
    }
}

/* `visit` may be NULL. */
static void release_held(struct replay *replay, struct visit_samples *visit,
                         struct cursor user_chain)
{
    if (!visit)
        return;
    const struct thread *thread = threads_find(&replay->machine.threads, visit->tid);
    bool swap = replay_header(replay)->swap;
    array_for_each(const struct held_sample, held, &visit->list) {
        struct sample sample = held->sample;
        sample.thread = thread;
        sample.location = machine_locate(&replay->machine, thread, sample.mode, sample.ip);
        sample.depth = locate_stack(
            replay, thread,
            cursor_over(visit->chains.items + held->chain_at, held->chain_size, swap), user_chain);
        *array_push(HEAP_READER, &replay->samples) = sample;
    }
    const struct located_frame *frames = replay->frames.list.items;
    array_for_each(struct sample, sample, &replay->samples) {
        sample->frames = frames;
        frames += sample->depth;
    }
    deferred_forget(&replay->deferred, visit);
}

/* Hands out samples whose user frames will never come, ahead of what shows that; or NULL. */
static const struct batch *release_abandoned(struct replay *replay)
{
    static const struct event nothing = {EVENT_OTHER};
    struct deferred *deferred = &replay->deferred;
    release_held(replay,
                 replay->step == STEP_ITEM ? deferred_abandoned_by(deferred, &replay->event)
                                           : table_at(&deferred->by_tid, 0),
                 (struct cursor){0});
    replay->has_read_ahead = replay->samples.count;
    batch_of(replay, NULL);
    replay->batch.event = &nothing;
    return replay->has_read_ahead ? &replay->batch : NULL;
}

static const struct batch *apply_event(struct replay *replay)
{
    const struct event *event = &replay->event;
    const struct thread *thread = machine_apply(&replay->machine, event);
    if (event->kind == EVENT_SAMPLE && thread) {
        struct sample *sample = replay->samples.items;
        *sample = (struct sample){
            .thread = thread,
            .location = machine_locate(&replay->machine, thread, event->mode, event->sample.ip),
            .time_ns = event->time_ns,
            .ip = event->sample.ip,
            .period = event->sample.period,
            .attr = event->sample.attr,
            .mode = event->mode,
            .cpu = event->sample.cpu,
        };
        replay->has_callchains |= event->sample.callchain.left || event->sample.has_user_stack;
        replay->has_user_stacks |= event->sample.has_user_stack;
        replay->has_branch_stacks |=
            event->sample.branches.left &&
            !(replay_header(replay)->attrs.list.items[event->sample.attr].branch_sample_type &
              BRANCH_CALL_STACK);
        if (event->sample.readings.left && replay->mode != REPLAY_RECORDS)
            add_readings(replay, *sample);
        else
            replay->samples.count = 1;
        if (replay->locates_stacks)
            add_stack(replay, thread);
    } else if (event->kind == EVENT_DEFERRED_CALLCHAIN && thread) {
        release_held(replay, deferred_completed_by(&replay->deferred, event),
                     event->deferred.callchain);
    }
    return batch_of(replay, thread);
}

static const struct batch *start_over(struct replay *replay, struct error *error)
{
    const struct strategy *strategy = replay->machine.threads.strategy;
    stop(replay);
    if (!start(replay, strategy, false, error))
        return NULL;
    replay->event.kind = EVENT_OTHER;
    batch_of(replay, NULL);
    replay->batch.starts_over = true;
    return &replay->batch;
}

const struct batch *replay_next(struct replay *replay, struct error *error)
{
    const struct machine *machine = &replay->machine;
    replay->samples.count = replay->frames.list.count = 0;
    if (replay->is_speculative && !replay->has_read_ahead) {
        if (machine->reaper.named_forgotten_task || machine->threads.saw_other_pid)
            return start_over(replay, error);
        struct plain_samples due = reader_next_plain(replay->reader);
        if (due.count)
            return locate_plain(replay, &due);
    }
    if (!replay->has_read_ahead)
        replay->step = reader_next(replay->reader, &replay->event, error);
    replay->has_read_ahead = false;
    enum step step = replay->step;
    if (replay->deferred.by_tid.count && step != STEP_ERROR && release_abandoned(replay))
        return &replay->batch;
    if (step == STEP_ITEM)
        return apply_event(replay);
    if (step == STEP_END)
        error->kind = ERROR_NONE;
    if (step == STEP_END && machine->reaper.plan.lifetimes &&
        replay->lifetimes.events != machine->reaper.events)
        error_set(error, ERROR_INPUT,
                  "the trace changed between two passes; is it still being recorded?");
    return NULL;
}

struct location replay_locate(const struct replay *replay, const struct thread *thread,
                              enum cpumode mode, uint64_t address)
{
    return frame_locate(&replay->machine, thread, mode, address);
}

void replay_keep_maps(struct replay *replay, const struct thread *thread)
{
    threads_keep_process(&replay->machine.threads, thread->process);
}

size_t replay_count_maps(const struct replay *replay, const struct thread *thread)
{
    return replay->machine.threads.strategy->storage->count(replay->machine.threads.instance,
                                                            &thread->process->space);
}

const struct thread *replay_find_thread(const struct replay *replay, int32_t tid)
{
    return threads_find(&replay->machine.threads, tid);
}

size_t replay_count_dsos(const struct replay *replay)
{
    return replay->machine.dsos.list.count;
}

const struct dso *replay_dso(const struct replay *replay, size_t index)
{
    return index < replay_count_dsos(replay) ? replay->machine.dsos.list.items[index] : NULL;
}

const struct kernel *replay_kernel(const struct replay *replay)
{
    return &replay->machine.kernel;
}

static struct image describe(const void *replay, uint32_t number)
{
    struct image image = dso_image(replay_dso(replay, number));
    const struct kernel *kernel = replay_kernel(replay);
    const struct dso *vmlinux = kernel->image.dso;
    image.kernel = (struct recorded_kernel){vmlinux ? vmlinux->build_id : (struct build_id){0},
                                            replay_header(replay)->kernel_release,
                                            {kernel->reference_name, kernel->reference_address}};
    return image;
}

struct symbolizer replay_symbolizer(const struct replay *replay,
                                    const struct symbol_options *options)
{
    return (struct symbolizer){options, describe, .owner = replay};
}

const struct header *replay_header(const struct replay *replay)
{
    return reader_header(replay->reader);
}

void replay_show_progress(struct replay *replay, const char *activity)
{
    if (++replay->batches % BATCHES_PER_NOTICE)
        return;
    double done = reader_progress(replay->reader);
    if (done >= 0)
        progress("%s: %.0f%%", activity, 100 * done);
    else
        progress("%s: %s records", activity,
                 text_count(reader_stats(replay->reader)->records).text);
}

struct reader *replay_reader(const struct replay *replay)
{
    return replay->reader;
}

struct replay_totals replay_totals(const struct replay *replay)
{
    const struct machine *machine = &replay->machine;
    return (struct replay_totals){*reader_stats(replay->reader),
                                  machine->threads.counts,
                                  machine->threads.inherited_maps,
                                  replay->has_callchains,
                                  replay->has_user_stacks,
                                  replay->has_branch_stacks,
                                  replay->unwound,
                                  machine->reaper.forgotten_samples};
}

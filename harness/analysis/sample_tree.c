#include "analysis/sample_tree.h"

#include "base/notice.h"
#include "stacks/tally.h"

#define NO_FRAME UINT32_MAX
#define OWN_ROW ((uint64_t)1 << 62)

static const struct amount_type amount_types[] = {{"samples", "count"}, {"period", "count"}};

/* An address within a DSO. */
struct place {
    uint64_t offset;
    uint32_t dso;
    uint32_t frame; /* of its symbol, or NO_FRAME */
};

/* A sample whose user frames are still to come. */
struct held_stack {
    uint32_t root, depth;
    uint64_t period;
    uint32_t *frames;
};

struct waiting_thread {
    uint64_t serial;
    uint64_t cookie;
    ARRAY(struct held_stack) stacks;
};

enum {
    RECENT_PLACES = 8192
};

struct builder {
    struct sample_tree *samples;
    uint32_t attr;
    struct table waiting;
    struct stack_tally tally;
    ARRAY(uint32_t) stack;   /* the frames at hand, innermost first */
    ARRAY(uint32_t) modules; /* by DSO: a name */
};

void sample_tree_free(struct sample_tree *samples)
{
    call_tree_free(&samples->tree);
    comm_log_free(&samples->comms);
    table_free(&samples->roots);
    heap_free(HEAP_ANALYSIS, samples->recent, RECENT_PLACES * sizeof *samples->recent);
    table_free(&samples->places);
    table_free(&samples->modules);
    array_free(HEAP_ANALYSIS, &samples->totals);
    replay_close(samples->replay);
}

static bool reopen(struct sample_tree *samples, struct error *error)
{
    replay_close(samples->replay);
    samples->replay =
        replay_open(samples->options.trace, samples->options.strategy, REPLAY_COUNTS, error);
    return samples->replay;
}

static size_t frames_wanted(const struct sample_tree *samples)
{
    return samples->options.max_stack ? samples->options.max_stack : SIZE_MAX;
}

static struct frames frames_in(const struct batch *batch)
{
    const struct event *event = batch->event;
    return event->kind == EVENT_DEFERRED_CALLCHAIN && batch->thread
               ? (struct frames){event->deferred.callchain, .mode = CPUMODE_USER}
               : batch_frames(batch);
}

/* Most frames are among a few thousand, which this keeps in the CPU's cache. */
static inline struct place *recent_place(const struct sample_tree *samples,
                                         struct location location)
{
    return &samples->recent[hash_mix(location.dso->index, location.offset) % RECENT_PLACES];
}

static inline bool is_place(const struct place *place, struct location location)
{
    return place->offset == location.offset && place->dso == location.dso->index;
}

static void forget_recent(struct sample_tree *samples)
{
    memset(samples->recent, 0xff, RECENT_PLACES * sizeof *samples->recent);
}

static inline void note_place(struct sample_tree *samples, struct location location)
{
    struct place *recent = location.dso ? recent_place(samples, location) : NULL;
    if (!recent || is_place(recent, location))
        return;
    *recent = (struct place){location.offset, location.dso->index, NO_FRAME};
    *(struct place *)table_put(&samples->places, recent) = *recent;
}

static inline uint32_t frame_of_symbol(struct sample_tree *samples, struct location location)
{
    struct place *recent = recent_place(samples, location);
    if (!is_place(recent, location)) {
        *recent = (struct place){location.offset, location.dso->index, NO_FRAME};
        const struct place *place = table_find(&samples->places, recent);
        recent->frame = place ? place->frame : NO_FRAME;
    }
    return recent->frame;
}

static void note_sample(struct sample_tree *samples, const struct sample *sample)
{
    while (samples->totals.count <= sample->attr)
        *array_push(HEAP_ANALYSIS, &samples->totals) = (struct event_total){0};
    samples->totals.items[sample->attr].samples++;
    samples->totals.items[sample->attr].period += sample->period;
    samples->period =
        samples->period == UINT64_MAX || samples->period == sample->period ? sample->period : 0;
    comm_log_entry(&samples->comms, sample->thread);
    note_place(samples, sample->location);
}

static void start_survey(struct sample_tree *samples)
{
    comm_log_free(&samples->comms);
    table_free(&samples->places);
    forget_recent(samples);
    samples->totals.count = 0;
    samples->period = UINT64_MAX;
}

static bool survey_batch(struct sample_tree *samples, const struct batch *batch,
                         struct error *error)
{
    if (batch->starts_over)
        start_survey(samples);
    if (batch->event->kind == EVENT_COMM)
        comm_log_rename(&samples->comms, batch->thread);
    batch_for_each(sample, batch) {
        if (filter_passes_time(&samples->options.report.filter, sample->time_ns))
            note_sample(samples, sample);
    }
    if (batch->count && samples->totals.count > batch->samples->attr &&
        samples->totals.items[batch->samples->attr].samples >= UINT32_MAX / 2)
        return fail_input(error, "call graphs are limited to %s samples",
                          text_count(UINT32_MAX / 2).text);
    struct frames frames = frames_in(batch);
    size_t depth = 0;
    for (uint64_t address;
         batch->thread && depth < frames_wanted(samples) && frames_next(&frames, &address); depth++)
        note_place(samples, replay_locate(samples->replay, batch->thread, frames.mode, address));
    return depth <= STACK_DEPTH_MAX || !samples->options.keeps_addresses ||
           fail_input(error,
                      "a call chain has %zu frames, and the limit is %d; cut them with --max-stack",
                      depth, STACK_DEPTH_MAX);
}

static const struct dso *dso_of_place(const void *place, void *samples)
{
    return replay_dso(((const struct sample_tree *)samples)->replay,
                      ((const struct place *)place)->dso);
}

static void name_place(void *item, uint32_t name, uint32_t tag, void *context)
{
    struct call_tree *tree = &((struct sample_tree *)context)->tree;
    struct frame frame = {name, names_add(&tree->names, dso_of_place(item, context)->short_name),
                          .line = tag & LINE_MAX_VALUE};
    ((struct place *)item)->frame = call_tree_add_frame(tree, frame);
}

/* Only the places that have a symbol stay. */
static void name_places(struct sample_tree *samples)
{
    struct table *places = &samples->places;
    struct symbolizer symbolizer;
    symbolizer_init(&symbolizer, &samples->options.symbols, samples->replay);
    table_seal(places);
    symbolizer_name_all(&symbolizer,
                        &(struct lookups){places->items, places->count, places->item_size,
                                          &samples->tree.names, samples, dso_of_place, name_place});
    samples->mismatches = symbolizer.mismatches;
    symbolizer_free(&symbolizer);
    const struct place *all = places->items;
    for (size_t i = 0, count = table_reopen(places); i < count; i++) {
        struct place place = all[i];
        if (place.frame != NO_FRAME)
            *(struct place *)table_put(places, &place) = place;
    }
}

bool sample_tree_survey(struct sample_tree *samples, const struct sample_tree_options *options,
                        struct error *error)
{
    *samples = (struct sample_tree){*options, call_tree_new(amount_types, LENGTH(amount_types), 0),
                                    .roots = TABLE_OF(HEAP_ANALYSIS, struct stack_root, frame),
                                    .places = TABLE_OF(HEAP_ANALYSIS, struct place, frame),
                                    .modules = TABLE_OF(HEAP_ANALYSIS, struct stack_module, dso)};
    samples->recent = heap_alloc(HEAP_ANALYSIS, RECENT_PLACES * sizeof *samples->recent);
    samples->comms = comm_log_new(&samples->tree.names);
    start_survey(samples);
    if (!reopen(samples, error))
        return false;
    for (const struct batch *batch;
         (batch = replay_next(samples->replay, error)) && survey_batch(samples, batch, error);)
        replay_show_progress(samples->replay, "Finding addresses");
    if (error->kind)
        return false;
    progress("Loading symbols");
    name_places(samples);
    forget_recent(samples);
    if (!options->keeps_addresses || samples->period == UINT64_MAX)
        samples->period = 0;
    samples->tree.type_count = samples->period ? 1 : LENGTH(amount_types);
    return true;
}

static uint32_t module_of(struct builder *builder, const struct dso *dso)
{
    struct sample_tree *samples = builder->samples;
    while (builder->modules.count <= dso->index)
        *array_push(HEAP_ANALYSIS, &builder->modules) = 0;
    uint32_t *name = &builder->modules.items[dso->index];
    if (!*name) {
        *name = names_add(&samples->tree.names, dso->short_name);
        if (!table_find(&samples->modules, name))
            ((struct stack_module *)table_put(&samples->modules, name))->dso = dso->index;
    }
    return *name;
}

static uint32_t frame_of(struct builder *builder, struct location location, uint64_t address,
                         size_t depth)
{
    struct sample_tree *samples = builder->samples;
    const struct dso *dso = location.dso;
    struct frame frame = {.module = dso ? module_of(builder, dso) : 0};
    uint32_t named = dso ? frame_of_symbol(samples, location) : NO_FRAME;
    if (named != NO_FRAME)
        return named;
    if (samples->options.keeps_addresses) {
        /* perf goes by the file offset for the sample itself, but by the address for its frames. */
        frame.address = depth || location.offset == address ? address : location.offset | OWN_ROW;
    } else {
        const char *name = dso ? dso->short_name : UNKNOWN_NAME;
        char label[512];
        text_format(label, sizeof label, *name == '[' ? "%s" : "[%s]", name);
        frame.function = names_add(&samples->tree.names, label);
    }
    return call_tree_add_frame(&samples->tree, frame);
}

static void push_frames(struct builder *builder, const struct thread *thread, struct frames *frames)
{
    const struct sample_tree *samples = builder->samples;
    uint64_t address;
    for (size_t depth = 1; depth <= frames_wanted(samples) && frames_next(frames, &address);
         depth++) {
        uint32_t frame = frame_of(
            builder, replay_locate(samples->replay, thread, frames->mode, address), address, depth);
        /* The first is mostly the sample's own frame again. */
        if (depth > 1 || builder->stack.count != 1 || builder->stack.items[0] != frame)
            *array_push(HEAP_ANALYSIS, &builder->stack) = frame;
    }
}

/* `inner` may be NULL. The first `depth` of the frames at hand lie between it and the root. */
static void count_stack(struct builder *builder, const struct held_stack *inner, size_t depth,
                        uint32_t root, uint64_t period)
{
    if (inner)
        stack_tally_push(&builder->tally, inner->frames, inner->depth);
    stack_tally_push(&builder->tally, builder->stack.items, depth);
    stack_tally_push(&builder->tally, &root, 1);
    stack_tally_count(&builder->tally, (inner ? inner->depth : 0) + depth + 1, period);
}

/* Counts a thread's held samples under the first `depth` of the frames at hand. */
static void release(struct builder *builder, struct waiting_thread *thread, size_t depth)
{
    array_for_each(struct held_stack, held, &thread->stacks) {
        size_t room =
            frames_wanted(builder->samples) - MIN(held->depth, frames_wanted(builder->samples));
        count_stack(builder, held, MIN(depth, room), held->root, held->period);
        heap_free(HEAP_ANALYSIS, held->frames, held->depth * sizeof *held->frames);
    }
    array_free(HEAP_ANALYSIS, &thread->stacks);
    table_remove(&builder->waiting, thread);
}

static void finish_counting(struct builder *builder)
{
    while (builder->waiting.count)
        release(builder, table_at(&builder->waiting, 0), 0);
    stack_tally_finish(&builder->tally);
}

static void hold(struct builder *builder, const struct sample *sample, uint64_t cookie,
                 uint32_t root)
{
    uint64_t serial = sample->thread->serial;
    struct waiting_thread *thread = table_find(&builder->waiting, &serial);
    if (thread && thread->cookie != cookie)
        release(builder, thread, 0); /* its user frames were lost */
    thread = table_put(&builder->waiting, &serial);
    thread->cookie = cookie;
    size_t size = builder->stack.count * sizeof *builder->stack.items;
    *array_push(HEAP_ANALYSIS, &thread->stacks) = (struct held_stack){
        root, (uint32_t)builder->stack.count, sample->period,
        size ? memcpy(heap_alloc(HEAP_ANALYSIS, size), builder->stack.items, size) : NULL};
}

/* Its frame, or NO_FRAME if the sample is not to be counted. */
static uint32_t root_of(struct builder *builder, const struct sample *sample)
{
    struct sample_tree *samples = builder->samples;
    const struct report_options *report = &samples->options.report;
    const struct thread *thread = sample->thread;
    uint32_t comm = comm_log_name(&samples->comms, comm_log_entry(&samples->comms, thread));
    if ((builder->attr != ALL_EVENTS && sample->attr != builder->attr) ||
        !filter_passes_time(&report->filter, sample->time_ns) ||
        !filter_passes_task(&report->filter, thread->pid, thread->tid) ||
        !filter_passes_comm(&report->filter, names_text(&samples->tree.names, comm)))
        return NO_FRAME;
    struct stack_root key = {sample->attr,
                             report->by[SORT_COMM] ? comm : 0,
                             report->by[SORT_PID] ? thread->pid : 0,
                             report->by[SORT_TID] ? thread->tid : 0,
                             report->by[SORT_CPU] ? sample->cpu : 0,
                             0};
    size_t known = samples->roots.count;
    struct stack_root *root = table_put(&samples->roots, &key);
    if (samples->roots.count > known)
        root->frame = call_tree_add_frame(&samples->tree,
                                          (struct frame){comm, .line = known & LINE_MAX_VALUE});
    return root->frame;
}

/* Rows are filtered later; but a whole stack goes by the place that it was taken in. */
static bool passes_as_stack(const struct sample_tree *samples, const struct sample *sample,
                            uint32_t own_frame)
{
    const struct filter *filter = &samples->options.report.filter;
    const struct frame *frame = table_at(&samples->tree.frames, own_frame);
    return filter_passes_dso(filter, sample->location.dso) &&
           filter_passes_symbol(filter, names_text(&samples->tree.names, frame->function));
}

static void add_sample(struct builder *builder, const struct sample *sample, struct frames frames)
{
    struct sample_tree *samples = builder->samples;
    uint32_t root = root_of(builder, sample);
    if (root == NO_FRAME)
        return;
    uint32_t own = frame_of(builder, sample->location, sample->ip, 0);
    builder->stack.count = 0;
    if (samples->options.keeps_addresses)
        *array_push(HEAP_ANALYSIS, &builder->stack) = own;
    else if (!passes_as_stack(samples, sample, own))
        return;
    push_frames(builder, sample->thread, &frames);
    if (frames.deferred) {
        hold(builder, sample, frames.cookie, root);
        return;
    }
    if (!builder->stack.count)
        *array_push(HEAP_ANALYSIS, &builder->stack) = own;
    count_stack(builder, NULL, builder->stack.count, root, sample->period);
}

static void add_batch(struct builder *builder, const struct batch *batch)
{
    struct frames frames = frames_in(batch);
    if (batch->starts_over) {
        finish_counting(builder);
        call_tree_zero(&builder->samples->tree);
    }
    if (batch->event->kind == EVENT_DEFERRED_CALLCHAIN && batch->thread) {
        struct waiting_thread *thread =
            table_find(&builder->waiting, &(uint64_t){batch->thread->serial});
        if (thread && thread->cookie == batch->event->deferred.cookie) {
            builder->stack.count = 0;
            push_frames(builder, batch->thread, &frames);
            release(builder, thread, builder->stack.count);
        }
    }
    batch_for_each(sample, batch)
        add_sample(builder, sample, frames);
}

bool sample_tree_build(struct sample_tree *samples, uint32_t attr, struct error *error)
{
    uint64_t surveyed = replay_totals(samples->replay).trace.records;
    if (!reopen(samples, error))
        return false;
    struct builder builder = {samples, attr, .tally.tree = &samples->tree,
                              .waiting = TABLE_OF(HEAP_ANALYSIS, struct waiting_thread, cookie)};
    for (const struct batch *batch; (batch = replay_next(samples->replay, error));) {
        add_batch(&builder, batch);
        replay_show_progress(samples->replay, "Counting stacks");
    }
    finish_counting(&builder);
    table_free(&builder.waiting);
    array_free(HEAP_ANALYSIS, &builder.stack);
    array_free(HEAP_ANALYSIS, &builder.modules);
    table_free(&samples->places);
    call_tree_seal(&samples->tree);
    return !error->kind &&
           (replay_totals(samples->replay).trace.records == surveyed ||
            fail_input(error, "the trace changed between two passes; is it still being recorded?"));
}

const struct stack_root *sample_tree_root(const struct sample_tree *samples, uint32_t node)
{
    return table_at(&samples->roots, call_tree_frame(&samples->tree, node)->line);
}

const struct dso *sample_tree_dso(const struct sample_tree *samples, const struct frame *frame)
{
    const struct stack_module *module =
        frame->module ? table_find(&samples->modules, &frame->module) : NULL;
    return module ? replay_dso(samples->replay, module->dso) : NULL;
}

#include "analysis/sample_tree.h"

#include "base/notice.h"
#include "stacks/tally.h"

#define OWN_ROW ((uint64_t)1 << 62)

static const struct amount_type amount_types[] = {{"samples", "count"}, {"period", "count"}};

/* A frame of the tree; or, if that is NO_FRAME, an address that has no symbol. */
struct link {
    uint64_t address;
    uint32_t frame, module;
};

/* A sample whose user frames are still to come. */
struct held_stack {
    uint32_t root, depth;
    uint64_t period;
    struct link *links;
};

struct waiting_thread {
    uint64_t serial;
    uint64_t cookie;
    ARRAY(struct held_stack) stacks;
};

/* The period of the samples that wait for one chain. */
struct waiting_period {
    uint64_t serial, cookie;
    uint64_t period;
};

struct builder {
    struct sample_tree *samples;
    uint32_t attr;
    struct table waiting;
    struct stack_tally tally;
    ARRAY(struct link) stack; /* the frames at hand, innermost first */
    ARRAY(uint32_t) modules;  /* by DSO: a name */
    uint32_t rare_name;
};

void sample_tree_free(struct sample_tree *samples)
{
    call_tree_free(&samples->tree);
    comm_log_free(&samples->comms);
    table_free(&samples->roots);
    places_free(&samples->places);
    rare_frames_free(&samples->rare);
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

/* perf goes by the file offset for a sample itself, but by the address for its frames. */
static uint64_t own_address(const struct sample *sample)
{
    return sample->location.offset == sample->ip ? sample->ip : sample->location.offset | OWN_ROW;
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
    places_add(&samples->places, sample->location);
    *rare_frames_weight(&samples->rare, own_address(sample)) += sample->period;
}

static void start_survey(struct sample_tree *samples)
{
    comm_log_free(&samples->comms);
    places_clear(&samples->places);
    samples->totals.count = 0;
    samples->period = UINT64_MAX;
}

/* Returns the depth. */
static size_t survey_chain(struct sample_tree *samples, const struct batch *batch, uint64_t period,
                           struct table *waiting)
{
    struct frames frames = frames_in(batch);
    struct waiting_period key = {batch->thread->serial}, *found;
    if (batch->event->kind == EVENT_DEFERRED_CALLCHAIN) {
        key.cookie = batch->event->deferred.cookie;
        if ((found = table_find(waiting, &key))) {
            period = found->period;
            table_remove(waiting, found);
        }
    }
    size_t depth = 0;
    for (uint64_t address; depth < frames_wanted(samples) && frames_next(&frames, &address);
         depth++) {
        places_add(&samples->places,
                   replay_locate(samples->replay, batch->thread, frames.mode, address));
        *rare_frames_weight(&samples->rare, address) += period;
    }
    key.cookie = frames.cookie;
    if (frames.deferred)
        ((struct waiting_period *)table_put(waiting, &key))->period += period;
    return depth;
}

static bool survey_batch(struct sample_tree *samples, const struct batch *batch,
                         struct table *waiting, struct error *error)
{
    uint64_t period = 0;
    if (batch->starts_over)
        start_survey(samples);
    if (batch->event->kind == EVENT_COMM)
        comm_log_rename(&samples->comms, batch->thread);
    batch_for_each(sample, batch) {
        period += sample->period;
        if (filter_passes_time(&samples->options.report.filter, sample->time_ns))
            note_sample(samples, sample);
    }
    if (batch->count && samples->totals.count > batch->samples->attr &&
        samples->totals.items[batch->samples->attr].samples >= UINT32_MAX / 2)
        return fail_input(error, "call graphs are limited to %s samples",
                          text_count(UINT32_MAX / 2).text);
    size_t depth = batch->thread ? survey_chain(samples, batch, period, waiting) : 0;
    return depth <= STACK_DEPTH_MAX || !samples->options.keeps_addresses ||
           fail_input(error,
                      "a call chain has %zu frames, and the limit is %d; cut them with --max-stack",
                      depth, STACK_DEPTH_MAX);
}

bool sample_tree_survey(struct sample_tree *samples, const struct sample_tree_options *options,
                        struct error *error)
{
    *samples = (struct sample_tree){*options,
                                    call_tree_new(amount_types, LENGTH(amount_types), 0),
                                    .roots = TABLE_OF(HEAP_ANALYSIS, struct stack_root, frame),
                                    .places = places_new(),
                                    .rare = rare_frames_new(),
                                    .modules = TABLE_OF(HEAP_ANALYSIS, struct stack_module, dso)};
    samples->comms = comm_log_new(&samples->tree.names);
    start_survey(samples);
    if (!reopen(samples, error))
        return false;
    struct table waiting = TABLE_OF(HEAP_ANALYSIS, struct waiting_period, period);
    for (const struct batch *batch; (batch = replay_next(samples->replay, error)) &&
                                    survey_batch(samples, batch, &waiting, error);)
        replay_show_progress(samples->replay, "Finding addresses");
    table_free(&waiting);
    if (error->kind)
        return false;
    progress("Loading symbols");
    struct symbolizer symbolizer;
    symbolizer_init(&symbolizer, &options->symbols, samples->replay);
    places_name(&samples->places, &symbolizer, samples->replay, &samples->tree);
    samples->mismatches = symbolizer.mismatches;
    symbolizer_free(&symbolizer);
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

static inline struct link link_at(struct builder *builder, struct location location,
                                  uint64_t address)
{
    struct sample_tree *samples = builder->samples;
    const struct dso *dso = location.dso;
    uint32_t module = dso ? module_of(builder, dso) : 0,
             named = places_frame(&samples->places, location);
    if (named != NO_FRAME)
        return (struct link){.frame = named};
    if (samples->options.keeps_addresses)
        return (struct link){address, NO_FRAME, module};
    const char *name = dso ? dso->short_name : UNKNOWN_NAME;
    char label[512];
    text_format(label, sizeof label, *name == '[' ? "%s" : "[%s]", name);
    struct frame whole_dso = {names_add(&samples->tree.names, label), module, {{0}}};
    return (struct link){.frame = call_tree_add_frame(&samples->tree, whole_dso)};
}

static void push_frames(struct builder *builder, const struct thread *thread, struct frames *frames)
{
    const struct sample_tree *samples = builder->samples;
    uint64_t address;
    for (size_t depth = 1; depth <= frames_wanted(samples) && frames_next(frames, &address);
         depth++) {
        struct link link = link_at(
            builder, replay_locate(samples->replay, thread, frames->mode, address), address);
        /* The first is mostly the sample's own frame again. */
        if (depth > 1 || builder->stack.count != 1 ||
            memcmp(builder->stack.items, &link, sizeof link) != 0)
            *array_push(HEAP_ANALYSIS, &builder->stack) = link;
    }
}

static uint32_t frame_of_address(struct builder *builder, struct link link, uint32_t root,
                                 bool is_own, uint64_t period)
{
    struct sample_tree *samples = builder->samples;
    struct frame frame = {.module = link.module, .address = link.address};
    if (rare_frames_has(&samples->rare, link.address)) {
        frame = (struct frame){builder->rare_name, link.module, .file = builder->rare_name};
        if (samples->options.report.by[SORT_SYM])
            rare_frames_add(&samples->rare, (struct rare_sighting){link.address, link.module, root,
                                                                   period, is_own});
    }
    return call_tree_add_frame(&samples->tree, frame);
}

/* `inner` may have no links. The first `depth` of those at hand lie between it and the root. */
static void count_stack(struct builder *builder, const struct held_stack *inner, size_t depth)
{
    depth += inner->depth;
    uint32_t *frames = stack_tally_reserve(&builder->tally, depth + 1);
    for (size_t i = 0; i < depth; i++) {
        struct link link =
            i < inner->depth ? inner->links[i] : builder->stack.items[i - inner->depth];
        frames[i] = link.frame != NO_FRAME
                        ? link.frame
                        : frame_of_address(builder, link, inner->root, i == 0, inner->period);
    }
    frames[depth] = inner->root;
    rare_frames_end_stack(&builder->samples->rare);
    stack_tally_count(&builder->tally, depth + 1, inner->period);
}

/* Counts a thread's held samples under the first `depth` of the frames at hand. */
static void release(struct builder *builder, struct waiting_thread *thread, size_t depth)
{
    array_for_each(struct held_stack, held, &thread->stacks) {
        size_t room =
            frames_wanted(builder->samples) - MIN(held->depth, frames_wanted(builder->samples));
        count_stack(builder, held, MIN(depth, room));
        heap_free(HEAP_ANALYSIS, held->links, held->depth * sizeof *held->links);
    }
    array_free(HEAP_ANALYSIS, &thread->stacks);
    table_remove(&builder->waiting, thread);
}

static void finish_counting(struct builder *builder)
{
    while (builder->waiting.count)
        release(builder, table_at(&builder->waiting, 0), 0);
    stack_tally_finish(&builder->tally);
    rare_frames_finish(&builder->samples->rare);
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
    struct link own = link_at(builder, sample->location, own_address(sample));
    builder->stack.count = 0;
    if (samples->options.keeps_addresses)
        *array_push(HEAP_ANALYSIS, &builder->stack) = own;
    else if (!passes_as_stack(samples, sample, own.frame))
        return;
    push_frames(builder, sample->thread, &frames);
    if (frames.deferred) {
        hold(builder, sample, frames.cookie, root);
        return;
    }
    if (!builder->stack.count)
        *array_push(HEAP_ANALYSIS, &builder->stack) = own;
    count_stack(builder, &(struct held_stack){root, .period = sample->period},
                builder->stack.count);
}

static void start_rare_rows(struct sample_tree *samples)
{
    uint64_t least_total = UINT64_MAX;
    array_for_each(const struct event_total, total, &samples->totals)
        least_total = total->samples ? MIN(least_total, total->period) : least_total;
    /* Halved, so that no rounding can matter. */
    double least = (double)(least_total / 2) * MIN(samples->options.rare_percent, 100) / 100;
    rare_frames_start(&samples->rare, (uint64_t)least, !samples->period);
}

static void add_batch(struct builder *builder, const struct batch *batch)
{
    struct frames frames = frames_in(batch);
    if (batch->starts_over) {
        finish_counting(builder);
        call_tree_zero(&builder->samples->tree);
        start_rare_rows(builder->samples);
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
                              .waiting = TABLE_OF(HEAP_ANALYSIS, struct waiting_thread, cookie),
                              .rare_name = names_add(&samples->tree.names, "(rare)")};
    start_rare_rows(samples);
    for (const struct batch *batch; (batch = replay_next(samples->replay, error));) {
        add_batch(&builder, batch);
        replay_show_progress(samples->replay, "Counting stacks");
    }
    finish_counting(&builder);
    table_free(&builder.waiting);
    array_free(HEAP_ANALYSIS, &builder.stack);
    array_free(HEAP_ANALYSIS, &builder.modules);
    places_free(&samples->places);
    call_tree_seal(&samples->tree);
    return !error->kind &&
           (replay_totals(samples->replay).trace.records == surveyed ||
            fail_input(error, "the trace changed between two passes; is it still being recorded?"));
}

const struct stack_root *sample_tree_root(const struct sample_tree *samples, uint32_t frame)
{
    return table_at(&samples->roots,
                    ((const struct frame *)table_at(&samples->tree.frames, frame))->line);
}

const struct dso *sample_tree_dso(const struct sample_tree *samples, const struct frame *frame)
{
    const struct stack_module *module =
        frame->module ? table_find(&samples->modules, &frame->module) : NULL;
    return module ? replay_dso(samples->replay, module->dso) : NULL;
}

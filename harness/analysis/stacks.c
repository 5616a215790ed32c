#include "analysis/stacks.h"

#define NONE UINT32_MAX

/* A node of the call tree. Under no parent, `offset` is the event and `dso` a comm log entry. */
struct frame {
    uint64_t offset;
    uint32_t parent, dso;
    uint64_t samples;
};

/* The same tree once frames that have the same name are one. */
struct named_frame {
    uint32_t parent, name;
    uint64_t samples;
};

/* A frame in need of a name. */
struct lookup {
    uint64_t offset;
    uint32_t dso, frame;
};

struct place {
    uint64_t offset;
    uint32_t dso;
};

/* A sample whose user frames are still to come. */
struct held_stack {
    uint32_t root, depth;
    struct place *places;
};

struct waiting_thread {
    uint64_t serial;
    uint64_t cookie;
    ARRAY(struct held_stack) stacks;
};

struct stacks {
    struct filter filter;
    struct names names;
    struct comm_log comms;
    struct table frames, waiting;
    ARRAY(struct place) places; /* the stack at hand, innermost first */
    ARRAY(uint64_t) samples;    /* by event */
    ARRAY(uint32_t) labels;     /* by frame, at the end: a name, and then a named frame */
    const struct replay *replay;
};

struct stacks *stacks_new(const struct replay *replay, const struct filter *filter)
{
    struct stacks *stacks = heap_new(HEAP_ANALYSIS, struct stacks);
    stacks->replay = replay;
    stacks->filter = *filter;
    stacks->names = names_new(HEAP_ANALYSIS);
    stacks->comms = comm_log_new(&stacks->names);
    stacks->frames = TABLE_OF(HEAP_ANALYSIS, struct frame, samples);
    stacks->waiting = TABLE_OF(HEAP_ANALYSIS, struct waiting_thread, cookie);
    return stacks;
}

static uint32_t frame_under(struct stacks *stacks, uint32_t parent, struct place place)
{
    struct frame key = {place.offset, parent, place.dso, 0};
    return table_position(&stacks->frames, table_put(&stacks->frames, &key));
}

static uint32_t descend(struct stacks *stacks, uint32_t frame, const struct place *places,
                        size_t depth)
{
    while (depth--)
        frame = frame_under(stacks, frame, places[depth]);
    return frame;
}

static void count_at(struct stacks *stacks, uint32_t frame)
{
    ((struct frame *)table_at(&stacks->frames, frame))->samples++;
}

/* Counts a thread's held samples under the first `depth` of the places at hand. */
static void release(struct stacks *stacks, struct waiting_thread *thread, size_t depth)
{
    array_for_each(struct held_stack, held, &thread->stacks) {
        uint32_t user = descend(stacks, held->root, stacks->places.items, depth);
        count_at(stacks, descend(stacks, user, held->places, held->depth));
        heap_free(HEAP_ANALYSIS, held->places, held->depth * sizeof *held->places);
    }
    array_free(HEAP_ANALYSIS, &thread->stacks);
    table_remove(&stacks->waiting, thread);
}

static void release_all(struct stacks *stacks)
{
    while (stacks->waiting.count)
        release(stacks, table_at(&stacks->waiting, 0), 0);
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    release_all(stacks);
    names_free(&stacks->names);
    comm_log_free(&stacks->comms);
    table_free(&stacks->frames);
    table_free(&stacks->waiting);
    array_free(HEAP_ANALYSIS, &stacks->places);
    array_free(HEAP_ANALYSIS, &stacks->samples);
    array_free(HEAP_ANALYSIS, &stacks->labels);
    heap_free(HEAP_ANALYSIS, stacks, sizeof *stacks);
}

static void push_place(struct stacks *stacks, struct location location)
{
    *array_push(HEAP_ANALYSIS, &stacks->places) =
        location.dso ? (struct place){location.offset, location.dso->index}
                     : (struct place){0, NONE};
}

static struct frames locate_chain(struct stacks *stacks, const struct thread *thread,
                                  struct cursor chain)
{
    struct frames frames = {.cursor = chain, .mode = CPUMODE_USER};
    stacks->places.count = 0;
    for (uint64_t address; frames_next(&frames, &address);)
        push_place(stacks, replay_locate(stacks->replay, thread, frames.mode, address));
    return frames;
}

static void hold(struct stacks *stacks, uint64_t serial, uint64_t cookie, uint32_t root)
{
    struct waiting_thread *thread = table_find(&stacks->waiting, &serial);
    if (thread && thread->cookie != cookie)
        release(stacks, thread, 0); /* its user frames were lost */
    thread = table_put(&stacks->waiting, &serial);
    thread->cookie = cookie;
    size_t size = stacks->places.count * sizeof(struct place);
    *array_push(HEAP_ANALYSIS, &thread->stacks) = (struct held_stack){
        .root = root,
        .depth = (uint32_t)stacks->places.count,
        .places = size ? memcpy(heap_alloc(HEAP_ANALYSIS, size), stacks->places.items, size) : NULL,
    };
}

static void add_sample(struct stacks *stacks, const struct sample *sample, struct cursor chain)
{
    uint32_t attr = sample->attr;
    while (stacks->samples.count <= attr)
        *array_push(HEAP_ANALYSIS, &stacks->samples) = 0;
    stacks->samples.items[attr]++;
    struct location leaf = sample->location;
    if (!filter_passes_dso(&stacks->filter, leaf.dso))
        return;

    uint32_t root = frame_under(
        stacks, NONE, (struct place){attr, comm_log_entry(&stacks->comms, sample->thread)});
    struct frames frames = locate_chain(stacks, sample->thread, chain);
    if (frames.deferred) {
        hold(stacks, sample->thread->serial, frames.cookie, root);
        return;
    }
    if (!stacks->places.count)
        push_place(stacks, leaf);
    count_at(stacks, descend(stacks, root, stacks->places.items, stacks->places.count));
}

void stacks_add(struct stacks *stacks, const struct batch *batch)
{
    const struct event *event = batch->event;
    if (event->kind == EVENT_COMM)
        comm_log_rename(&stacks->comms, batch->thread);
    if (event->kind == EVENT_DEFERRED_CALLCHAIN && batch->thread) {
        struct waiting_thread *thread =
            table_find(&stacks->waiting, &(uint64_t){batch->thread->serial});
        if (thread && thread->cookie == event->deferred.cookie) {
            locate_chain(stacks, batch->thread, event->deferred.callchain);
            release(stacks, thread, stacks->places.count);
        }
    }
    batch_for_each(sample, batch)
        add_sample(stacks, sample,
                   event->kind == EVENT_SAMPLE ? event->sample.callchain : (struct cursor){0});
}

uint64_t stacks_samples(const struct stacks *stacks, uint32_t attr)
{
    return attr < stacks->samples.count ? stacks->samples.items[attr] : 0;
}

static const struct dso *dso_of_lookup(const void *item, void *context)
{
    return replay_dso(((const struct stacks *)context)->replay, ((const struct lookup *)item)->dso);
}

static void label_frame(void *item, uint32_t name, uint32_t tag, void *context)
{
    (void)tag;
    struct stacks *stacks = context;
    stacks->labels.items[((const struct lookup *)item)->frame] = name;
}

/* The label of a frame without a symbol: its comm or [DSO]. NONE leaves the whole stack out. */
static uint32_t plain_label(struct stacks *stacks, const struct frame *frame, uint32_t attr)
{
    if (frame->parent == NONE) {
        uint32_t comm = comm_log_name(&stacks->comms, frame->dso);
        bool shown = frame->offset == attr &&
                     filter_passes_comm(&stacks->filter, names_text(&stacks->names, comm));
        return shown ? comm : NONE;
    }
    if (stacks->labels.items[frame->parent] == NONE)
        return NONE;
    char label[512];
    const char *name =
        frame->dso == NONE ? UNKNOWN_NAME : replay_dso(stacks->replay, frame->dso)->short_name;
    text_format(label, sizeof label, *name == '[' ? "%s" : "[%s]", name);
    return names_add(&stacks->names, label);
}

static void label_frames(struct stacks *stacks, struct symbolizer *symbolizer, uint32_t attr)
{
    ARRAY(struct lookup) lookups = {0};
    for (uint32_t i = 0; i < stacks->frames.count; i++) {
        const struct frame *frame = table_at(&stacks->frames, i);
        uint32_t label = plain_label(stacks, frame, attr);
        *array_push(HEAP_ANALYSIS, &stacks->labels) = label;
        if (label != NONE && frame->parent != NONE && frame->dso != NONE)
            *array_push(HEAP_ANALYSIS, &lookups) = (struct lookup){frame->offset, frame->dso, i};
    }
    symbolizer_name_all(symbolizer,
                        &(struct lookups){lookups.items, lookups.count, sizeof *lookups.items,
                                          &stacks->names, stacks, dso_of_lookup, label_frame});
    array_free(HEAP_ANALYSIS, &lookups);
}

static void visit_stacks(const struct stacks *stacks, const struct table *tree,
                         stack_visitor *visit)
{
    const struct named_frame *frames = tree->items;
    ARRAY(const char *) path = {0};
    for (uint32_t leaf = 0; leaf < tree->count; leaf++) {
        if (!frames[leaf].samples)
            continue;
        path.count = 0;
        for (uint32_t at = leaf; at != NONE; at = frames[at].parent)
            *array_push(HEAP_ANALYSIS, &path) = NULL;
        size_t depth = path.count;
        for (uint32_t at = leaf; at != NONE; at = frames[at].parent)
            path.items[--depth] = names_text(&stacks->names, frames[at].name);
        visit(path.items, path.count, frames[leaf].samples);
    }
    array_free(HEAP_ANALYSIS, &path);
}

void stacks_finish(struct stacks *stacks, struct symbolizer *symbolizer, uint32_t attr,
                   stack_visitor *visit)
{
    release_all(stacks);
    table_seal(&stacks->frames);
    label_frames(stacks, symbolizer, attr);

    /* Parents come before their children, so one sweep turns each label into a named frame. */
    struct table tree = TABLE_OF(HEAP_ANALYSIS, struct named_frame, samples);
    uint32_t *labels = stacks->labels.items;
    for (size_t i = 0; i < stacks->labels.count; i++) {
        const struct frame *frame = table_at(&stacks->frames, i);
        if (labels[i] == NONE)
            continue;
        struct named_frame key = {frame->parent == NONE ? NONE : labels[frame->parent], labels[i],
                                  0};
        struct named_frame *named = table_put(&tree, &key);
        named->samples += frame->samples;
        labels[i] = table_position(&tree, named);
    }
    visit_stacks(stacks, &tree, visit);
    table_free(&tree);
}

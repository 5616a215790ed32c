#include "report/sample_tree.h"

#include "report/sample_passes.h"
#include "stacks/tally.h"

/* A frame of the tree; or, if that is NO_FRAME, an address that has no symbol. */
struct link {
    uint64_t address;
    uint32_t frame, module;
};

struct builder {
    struct sample_tree *samples;
    struct relay tally;
    ARRAY(struct link) stack; /* the frames at hand, innermost first */
    ARRAY(uint32_t) modules;  /* by DSO: a name */
    uint32_t rare_unmapped;
    const struct stack_root *latest_root;
};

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

static inline void push_link(struct builder *builder, struct link link)
{
    if (builder->stack.count == builder->stack.capacity)
        *array_push(HEAP_ANALYSIS, &builder->stack) = link;
    else
        builder->stack.items[builder->stack.count++] = link;
}

static void push_label(struct builder *builder, const char *name, uint32_t module)
{
    struct call_tree *tree = &builder->samples->tree;
    char label[512];
    text_format(label, sizeof label, *name == '[' ? "%s" : "[%s]", name);
    struct frame frame = {names_add(&tree->names, label), .module = module};
    push_link(builder, (struct link){.frame = call_tree_add_frame(tree, frame)});
}

static inline void push_place(struct builder *builder, const struct dso *dso, struct place place,
                              uint64_t address)
{
    struct sample_tree *samples = builder->samples;
    uint32_t module = dso ? module_of(builder, dso) : 0,
             first = places_frames(&samples->places, place);
    if (first != NO_FRAME) {
        const uint32_t *frame = &samples->places.frames.items[first];
        do
            push_link(builder, (struct link){.frame = *frame & ~HAS_INLINER});
        while (*frame++ & HAS_INLINER);
    } else if (samples->options.keeps_addresses) {
        push_link(builder, (struct link){address, NO_FRAME, module});
    } else {
        push_label(builder, dso ? dso->short_name : UNKNOWN_NAME, module);
    }
}

/* Those at hand are the sample's own, or none. */
static void push_frames(struct builder *builder, const struct sample *sample)
{
    size_t own = builder->stack.count;
    for (size_t i = 0, depth = depth_wanted(builder->samples, sample); i < depth; i++) {
        const struct located_frame *frame = &sample->frames[i];
        push_place(builder, frame->location.dso, frame_place(builder->samples, frame),
                   frame->address);
        /* The first is mostly the sample's own frame again. */
        const struct link *links = builder->stack.items;
        if (!i && builder->stack.count == 2 * own &&
            memcmp(links, links + own, own * sizeof *links) == 0)
            builder->stack.count = own;
    }
}

static struct frame rare_frame_in(uint32_t module)
{
    return (struct frame){.module = module, .kind = FRAME_RARE};
}

static uint32_t frame_of_address(struct builder *builder, struct link link, uint32_t root,
                                 bool is_own, uint64_t period)
{
    struct sample_tree *samples = builder->samples;
    if (!rare_frames_has(&samples->rare, link.address))
        return call_tree_add_frame(&samples->tree, unnamed_frame(link.module, link.address));
    if (report_is_by_frame(&samples->options.report))
        rare_frames_add(&samples->rare,
                        (struct rare_occurrence){link.address, link.module, root, period, is_own});
    return link.module ? call_tree_add_frame(&samples->tree, rare_frame_in(link.module))
                       : builder->rare_unmapped;
}

static void count_stack(struct builder *builder, uint32_t root, uint32_t type, uint64_t period)
{
    size_t depth = builder->stack.count;
    uint32_t *frames = stack_tally_add(&builder->tally, depth + 1, type, period);
    for (size_t i = 0; i < depth; i++) {
        struct link link = builder->stack.items[i];
        frames[i] = link.frame != NO_FRAME ? link.frame
                                           : frame_of_address(builder, link, root, i == 0, period);
    }
    frames[depth] = root;
    rare_frames_end_stack(&builder->samples->rare);
}

static void finish_counting(struct builder *builder)
{
    relay_finish(&builder->tally);
    rare_frames_finish(&builder->samples->rare);
}

static uint32_t type_of(const struct sample_tree *samples, const struct sample *sample)
{
    return !samples->types.count                       ? 0
           : sample->attr < samples->first_types.count ? samples->first_types.items[sample->attr]
                                                       : NOT_COUNTED;
}

/* Its frame, or NO_FRAME if the sample is not to be counted. */
static uint32_t root_of(struct builder *builder, const struct sample *sample)
{
    struct sample_tree *samples = builder->samples;
    const struct report_options *report = &samples->options.report;
    const struct thread *thread = sample->thread;
    uint32_t comm = comm_log_name(&samples->comms, comm_log_entry(&samples->comms, thread));
    if (type_of(samples, sample) == NOT_COUNTED ||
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
    if (builder->latest_root && memcmp(builder->latest_root, &key, samples->roots.key_size) == 0)
        return builder->latest_root->frame;
    struct stack_root *root = table_put(&samples->roots, &key);
    if (samples->roots.count > known)
        root->frame =
            call_tree_add_frame(&samples->tree, (struct frame){comm, .kind = FRAME_ROOT,
                                                               .line = known & LINE_MAX_VALUE});
    builder->latest_root = root;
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

static void add_sample(struct builder *builder, const struct sample *sample)
{
    struct sample_tree *samples = builder->samples;
    uint32_t root = root_of(builder, sample);
    if (root == NO_FRAME)
        return;
    builder->stack.count = 0;
    push_place(builder, sample->location.dso, place_of(sample->location, false),
               own_address(sample));
    if (!samples->options.keeps_addresses) {
        if (!passes_as_stack(samples, sample, builder->stack.items[builder->stack.count - 1].frame))
            return;
        builder->stack.count = sample->depth ? 0 : builder->stack.count;
    }
    push_frames(builder, sample);
    if (sample->end != STACK_WHOLE && !samples->options.keeps_addresses)
        push_label(builder, "cut short", 0);
    count_stack(builder, root, type_of(samples, sample), sample->period);
}

static void start_rare_rows(struct sample_tree *samples)
{
    uint64_t least_total = UINT64_MAX;
    array_for_each(const struct event_total, total, &samples->totals)
        least_total = total->samples ? MIN(least_total, total->period) : least_total;
    /* Halved, so that no rounding can matter. */
    double least = (double)least_total / 2 * MIN(samples->options.rare_percent, 100) / 100;
    rare_frames_start(&samples->rare, (uint64_t)least, !samples->period);
}

static void add_batch(struct builder *builder, const struct batch *batch)
{
    if (batch->starts_over) {
        finish_counting(builder);
        call_tree_zero(&builder->samples->tree);
        start_rare_rows(builder->samples);
    }
    batch_for_each(sample, batch)
        add_sample(builder, sample);
}

bool sample_tree_build(struct sample_tree *samples, struct error *error)
{
    uint64_t surveyed = replay_totals(samples->replay).trace.records;
    if (!reopen(samples, error))
        return false;
    struct builder builder = {samples, .tally = stack_tally_new(&samples->tree)};
    if (samples->options.keeps_addresses)
        builder.rare_unmapped = call_tree_add_frame(&samples->tree, rare_frame_in(0));
    start_rare_rows(samples);
    for (const struct batch *batch; (batch = replay_next(samples->replay, error));) {
        add_batch(&builder, batch);
        replay_show_progress(samples->replay, "Counting stacks");
    }
    finish_counting(&builder);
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

#include "report/sample_tree.h"

#include "base/notice.h"
#include "stacks/tally.h"

/* A frame of the tree; or, if that is NO_FRAME, an address that has no symbol. */
struct link {
    uint64_t address;
    uint32_t frame, dso;
};

struct module_ids {
    uint32_t name, rare_frame;
};

struct builder {
    struct sample_tree *samples;
    struct relay tally;
    ARRAY(struct link) stack;         /* the frames at hand, innermost first */
    ARRAY(struct module_ids) modules; /* by DSO */
    struct load_biases biases;
    uint32_t rare_unmapped;
    const struct stack_root *latest_root;
};

static struct frame rare_frame_in(uint32_t module)
{
    return (struct frame){.module = module, .kind = FRAME_RARE};
}

static __attribute__((noinline)) void name_module(struct builder *builder, uint32_t index)
{
    struct sample_tree *samples = builder->samples;
    while (builder->modules.count <= index)
        *array_push(HEAP_ANALYSIS, &builder->modules) = (struct module_ids){0};
    uint32_t name = names_add(&samples->tree.names, replay_dso(samples->replay, index)->short_name);
    builder->modules.items[index] =
        (struct module_ids){name, samples->options.keeps_addresses
                                      ? call_tree_add_frame(&samples->tree, rare_frame_in(name))
                                      : NO_FRAME};
    if (!table_find(&samples->modules, &name))
        ((struct stack_module *)table_put(&samples->modules, &name))->dso = index;
}

static inline uint32_t module_of(struct builder *builder, uint32_t dso)
{
    if (dso >= builder->modules.count || !builder->modules.items[dso].name)
        name_module(builder, dso);
    return builder->modules.items[dso].name;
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

/* Takes the log's next place, and returns its DSO's index or NO_IMAGE. */
static inline uint32_t push_place(struct builder *builder)
{
    struct sample_tree *samples = builder->samples;
    uint32_t number, dso = NO_IMAGE, module = 0, first = NO_FRAME;
    uint64_t address = 0;
    bool has_address = stack_log_next_place(&samples->log, &number, &address);
    if (number != NO_PLACE) {
        const struct place *place = places_at(&samples->places, number);
        uint64_t *bias = load_bias_of(&builder->biases, dso = place_dso(place));
        *bias = has_address ? address - place->offset : *bias;
        address = place->offset + *bias;
        module = module_of(builder, dso);
        first = place->frames;
    }
    if (first != NO_FRAME) {
        const uint32_t *frame = &samples->places.frames.items[first];
        do
            push_link(builder, (struct link){.frame = *frame & ~HAS_INLINER});
        while (*frame++ & HAS_INLINER);
    } else if (samples->options.keeps_addresses) {
        push_link(builder, (struct link){address, NO_FRAME, dso});
    } else {
        push_label(builder, module ? names_text(&samples->tree.names, module) : UNKNOWN_NAME,
                   module);
    }
    return dso;
}

/* Those at hand are the sample's own, or none. */
static void push_frames(struct builder *builder, size_t depth)
{
    size_t own = builder->stack.count;
    for (size_t i = 0; i < depth; i++) {
        push_place(builder);
        /* The first is mostly the sample's own frame again. */
        const struct link *links = builder->stack.items;
        if (!i && builder->stack.count == 2 * own &&
            memcmp(links, links + own, own * sizeof *links) == 0)
            builder->stack.count = own;
    }
}

static uint32_t frame_of_address(struct builder *builder, struct link link, uint32_t root,
                                 bool is_own, uint64_t period)
{
    struct sample_tree *samples = builder->samples;
    struct module_ids ids = link.dso == NO_IMAGE ? (struct module_ids){0, builder->rare_unmapped}
                                                 : builder->modules.items[link.dso];
    if (!rare_frames_has(&samples->rare, link.address))
        return call_tree_add_frame(&samples->tree, unnamed_frame(ids.name, link.address));
    if (report_is_by_frame(&samples->options.report))
        rare_frames_add(&samples->rare,
                        (struct rare_occurrence){link.address, ids.name, root, period, is_own});
    return ids.rare_frame;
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

static uint32_t type_of(const struct sample_tree *samples, const struct logged_sample *sample)
{
    return !samples->types.count                       ? 0
           : sample->attr < samples->first_types.count ? samples->first_types.items[sample->attr]
                                                       : NOT_COUNTED;
}

/* Its frame, or NO_FRAME if the sample is not to be counted. */
static uint32_t root_of(struct builder *builder, const struct logged_sample *sample)
{
    struct sample_tree *samples = builder->samples;
    const struct report_options *report = &samples->options.report;
    uint32_t comm = comm_log_name(&samples->comms, sample->comm);
    if (type_of(samples, sample) == NOT_COUNTED ||
        !filter_passes_task(&report->filter, sample->pid, sample->tid) ||
        !filter_passes_comm(&report->filter, names_text(&samples->tree.names, comm)))
        return NO_FRAME;
    struct stack_root key = {sample->attr,
                             report->by[SORT_COMM] ? comm : 0,
                             report->by[SORT_PID] ? sample->pid : 0,
                             report->by[SORT_TID] ? sample->tid : 0,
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
static bool passes_as_stack(const struct sample_tree *samples, uint32_t dso, uint32_t own_frame)
{
    const struct filter *filter = &samples->options.report.filter;
    const struct frame *frame = table_at(&samples->tree.frames, own_frame);
    return filter_passes_dso(filter, replay_dso(samples->replay, dso)) &&
           filter_passes_symbol(filter, names_text(&samples->tree.names, frame->function));
}

static void add_sample(struct builder *builder, const struct logged_sample *sample)
{
    struct sample_tree *samples = builder->samples;
    builder->stack.count = 0;
    uint32_t root = root_of(builder, sample), dso = push_place(builder);
    if (!samples->options.keeps_addresses) {
        if (!passes_as_stack(samples, dso, builder->stack.items[builder->stack.count - 1].frame))
            root = NO_FRAME;
        builder->stack.count = sample->places > 1 ? 0 : builder->stack.count;
    }
    push_frames(builder, sample->places - 1U);
    if (sample->is_cut_short && !samples->options.keeps_addresses)
        push_label(builder, "cut short", 0);
    if (root != NO_FRAME)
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

bool sample_tree_build(struct sample_tree *samples, struct error *error)
{
    struct builder builder = {samples, .tally = stack_tally_new(&samples->tree)};
    if (samples->options.keeps_addresses)
        builder.rare_unmapped = call_tree_add_frame(&samples->tree, rare_frame_in(0));
    start_rare_rows(samples);
    progress("Counting stacks");
    stack_log_rewind(&samples->log);
    for (struct logged_sample sample; stack_log_next_sample(&samples->log, &sample);)
        add_sample(&builder, &sample);
    relay_finish(&builder.tally);
    rare_frames_finish(&samples->rare);
    array_free(HEAP_ANALYSIS, &builder.biases.by_dso);
    array_free(HEAP_ANALYSIS, &builder.stack);
    array_free(HEAP_ANALYSIS, &builder.modules);
    places_free(&samples->places);
    call_tree_seal(&samples->tree);
    *error = samples->log.error;
    stack_log_free(&samples->log);
    return !error->kind;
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

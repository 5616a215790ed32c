/* The replay of a sample tree. */
#include "base/notice.h"
#include "report/sample_tree.h"

static const struct amount_type amount_types[] = {{"samples", "count"}, {"period", "count"}};

/* They follow a struct logged_sample. */
struct visit {
    uint64_t offset, address;
    uint32_t dso;
};

struct survey {
    struct sample_tree *samples;
    struct relay visits;
    struct load_biases biases; /* the second thread's, like the places, the log and the weights */
};

void sample_tree_free(struct sample_tree *samples)
{
    call_tree_free(&samples->tree);
    comm_log_free(&samples->comms);
    table_free(&samples->roots);
    places_free(&samples->places);
    stack_log_free(&samples->log);
    rare_frames_free(&samples->rare);
    table_free(&samples->modules);
    array_free(HEAP_ANALYSIS, &samples->totals);
    array_free(HEAP_ANALYSIS, &samples->periods);
    array_free(HEAP_ANALYSIS, &samples->first_types);
    array_free(HEAP_ANALYSIS, &samples->types);
    words_free(&samples->type_names);
    replay_close(samples->replay);
}

static inline void log_visit(struct survey *survey, const struct visit *visit)
{
    struct sample_tree *samples = survey->samples;
    if (visit->dso == NO_IMAGE) {
        stack_log_add_place(&samples->log, NO_PLACE, &visit->address);
        return;
    }
    uint64_t *bias = load_bias_of(&survey->biases, visit->dso & ~PAST_CALL);
    stack_log_add_place(&samples->log, places_add(&samples->places, visit->dso, visit->offset),
                        *bias == visit->address - visit->offset ? NULL : &visit->address);
    *bias = visit->address - visit->offset;
}

static void log_visits(const void *items, size_t size, void *context)
{
    struct survey *survey = context;
    struct sample_tree *samples = survey->samples;
    for (const char *at = items, *end = at + size; at < end;) {
        const struct logged_sample *sample = (const void *)at;
        const struct visit *visit = (const void *)(sample + 1), *last = visit + sample->places;
        stack_log_add_sample(&samples->log, sample);
        for (; visit < last; visit++) {
            samples->rare.weights[rare_bucket(visit->address)] += sample->period;
            log_visit(survey, visit);
        }
        at = (const char *)last;
    }
}

static size_t depth_wanted(const struct sample_tree *samples, const struct sample *sample)
{
    return samples->options.max_stack ? MIN(samples->options.max_stack, sample->depth)
                                      : sample->depth;
}

static void add_visits(struct survey *survey, const struct sample *sample)
{
    struct sample_tree *samples = survey->samples;
    const struct place_naming *naming = &samples->options.naming;
    const struct thread *thread = sample->thread;
    uint32_t past_call = naming->has_inlines || naming->detail != DETAIL_FUNCTION ? PAST_CALL : 0;
    size_t depth = depth_wanted(samples, sample);
    struct logged_sample *logged =
        relay_extend(&survey->visits, sizeof *logged + (1 + depth) * sizeof(struct visit));
    *logged = (struct logged_sample){sample->period,
                                     sample->attr,
                                     comm_log_entry(&samples->comms, thread),
                                     thread->pid,
                                     thread->tid,
                                     sample->cpu,
                                     (uint16_t)(1 + depth),
                                     sample->end != STACK_WHOLE};
    struct visit *visit = (void *)(logged + 1);
    uint64_t offset = sample->location.offset;
    *visit++ = (struct visit){offset, offset == sample->ip ? offset : offset | OWN_OFFSET_MARK,
                              image_of(sample->location.dso)};
    for (const struct located_frame *frame = sample->frames; depth--; frame++)
        *visit++ = (struct visit){frame->location.offset, frame->address,
                                  image_of(frame->location.dso) |
                                      (frame->kind == ADDRESS_RETURN ? past_call : 0)};
}

static void note_sample(struct survey *survey, const struct sample *sample)
{
    struct sample_tree *samples = survey->samples;
    while (samples->totals.count <= sample->attr) {
        *array_push(HEAP_ANALYSIS, &samples->totals) = (struct event_total){0};
        *array_push(HEAP_ANALYSIS, &samples->periods) = UINT64_MAX;
    }
    uint64_t *period = &samples->periods.items[sample->attr];
    *period = *period == UINT64_MAX || *period == sample->period ? sample->period : 0;
    samples->totals.items[sample->attr].samples++;
    samples->totals.items[sample->attr].period += sample->period;
    samples->period =
        samples->period == UINT64_MAX || samples->period == sample->period ? sample->period : 0;
    add_visits(survey, sample);
}

static void start_survey(struct sample_tree *samples)
{
    comm_log_free(&samples->comms);
    places_clear(&samples->places);
    stack_log_free(&samples->log);
    samples->totals.count = samples->periods.count = 0;
    samples->period = UINT64_MAX;
}

static bool survey_batch(struct survey *survey, const struct batch *batch, struct error *error)
{
    struct sample_tree *samples = survey->samples;
    size_t depth = 0;
    relay_offer(&survey->visits);
    if (batch->starts_over) {
        relay_finish(&survey->visits);
        start_survey(samples);
        survey->biases.by_dso.count = 0;
    }
    if (batch->event->kind == EVENT_COMM)
        comm_log_rename(&samples->comms, batch->thread);
    batch_for_each(sample, batch) {
        depth = MAX(depth, depth_wanted(samples, sample));
        if (filter_passes_time(&samples->options.report.filter, sample->time_ns))
            note_sample(survey, sample);
    }
    if (batch->count && samples->totals.count > batch->samples->attr &&
        samples->totals.items[batch->samples->attr].samples >= UINT32_MAX / 2)
        return fail_input(error, "call graphs are limited to %s samples",
                          text_count(UINT32_MAX / 2).text);
    return depth <= STACK_DEPTH_MAX || !samples->options.keeps_addresses ||
           fail_input(error,
                      "a call chain has %zu frames, and the limit is %d; cut them with --max-stack",
                      depth, STACK_DEPTH_MAX);
}

bool sample_tree_survey(struct sample_tree *samples, const struct sample_tree_options *options,
                        struct error *error)
{
    *samples = (struct sample_tree){*options, call_tree_new(amount_types, LENGTH(amount_types), 0),
                                    .roots = TABLE_OF(HEAP_ANALYSIS, struct stack_root, frame),
                                    .places = places_new(),
                                    .modules = TABLE_OF(HEAP_ANALYSIS, struct stack_module, dso)};
    rare_frames_init(&samples->rare);
    samples->comms = comm_log_new(&samples->tree.names);
    start_survey(samples);
    samples->replay = replay_open(options->trace, options->strategy, REPLAY_COUNTS, error);
    if (!samples->replay)
        return false;
    replay_locate_stacks(samples->replay, &samples->options.symbols);
    struct survey survey = {samples, .visits = {log_visits, .context = &survey}};
    for (const struct batch *batch;
         (batch = replay_next(samples->replay, error)) && survey_batch(&survey, batch, error);)
        replay_show_progress(samples->replay, "Reading stacks");
    relay_finish(&survey.visits);
    array_free(HEAP_ANALYSIS, &survey.biases.by_dso);
    if (error->kind)
        return false;
    progress("Loading symbols");
    struct symbolizer symbolizer = replay_symbolizer(samples->replay, &options->symbols);
    places_name(&samples->places, &symbolizer, samples->replay, &samples->tree, options->naming);
    samples->mismatches = symbolizer.mismatches;
    symbolizer_free(&symbolizer);
    if (!options->keeps_addresses || samples->period == UINT64_MAX)
        samples->period = 0;
    samples->tree.type_count = samples->period ? 1 : LENGTH(amount_types);
    return true;
}

static uint32_t add_types(struct sample_tree *samples, const char *event)
{
    uint32_t first = (uint32_t)samples->types.count;
    for (size_t i = 0; i < LENGTH(amount_types); i++)
        *array_push(HEAP_ANALYSIS, &samples->types) = (struct amount_type){
            first ? words_format(&samples->type_names, "%s_%s", event, amount_types[i].name)
                  : amount_types[i].name,
            amount_types[i].unit};
    return first;
}

void sample_tree_split_events(struct sample_tree *samples, uint32_t first, const char *only)
{
    const struct attrs *attrs = &replay_header(samples->replay)->attrs;
    uint64_t period = UINT64_MAX;
    add_types(samples, NULL);
    for (uint32_t attr = 0; attr < samples->totals.count; attr++) {
        uint32_t twin = 0, type = NOT_COUNTED;
        bool is_sampled = samples->totals.items[attr].samples;
        while (twin < attr &&
               (!attrs_are_twins(attrs, twin, attr) || !samples->totals.items[twin].samples))
            twin++;
        if (is_sampled && attrs_are_twins(attrs, first, attr) &&
            (!only || attrs_is_called(attrs, attr, only))) {
            type = 0;
            period = period == UINT64_MAX || period == samples->periods.items[attr]
                         ? samples->periods.items[attr]
                         : 0;
        } else if (is_sampled && !only) {
            type = twin < attr ? samples->first_types.items[twin]
                               : add_types(samples, attrs->list.items[attr].name);
        }
        *array_push(HEAP_ANALYSIS, &samples->first_types) = type;
    }
    samples->tree.types = samples->types.items;
    samples->tree.type_count = samples->types.count;
    /* Where all periods are one, counts are in proportion to them and easier to read. */
    samples->tree.main_type = period ? 0 : 1;
}

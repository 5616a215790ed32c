#include "explain/census.h"

#include "report/histogram.h"
#include "stacks/tree_rows.h"
#include "symbols/demangle.h"

enum {
    COMMON_FIELD_BYTES = 8,
    TIDS_PER_PAGE = 16,
    SMALLEST_MAP_ARRAY = 32,
    SYMBOLS_PER_BLOCK = 32,
    BLOCK_BYTES = 17,
};

/* What perf holds for one tid until a fork reuses it. A process's maps count for its leader. */
struct holding {
    uint32_t maps, inherited_maps, hit_maps;
    uint32_t comms : 28;
    bool was_sampled : 1;
    bool exists : 1;
    bool is_process : 1;
    bool exited : 1;
};

struct holdings_page {
    uint32_t number;
    struct holding tids[TIDS_PER_PAGE];
};

struct parent {
    struct digest comm;
    struct culprit culprit;
};

struct hit {
    uint64_t process, dso;
};

enum {
    HITS_MAX = 8192 /* forgetting them all then counts a few twice */
};

struct counter_state {
    struct census *census;
    struct replay *replay;
    struct table pages, parents;
    ARRAY(uint32_t) loads;  /* the kernel's, then by DSO: a position in `loaded`, plus 1 */
    struct table hits;      /* of struct hit, for the latest processes */
    struct table unwinders; /* of struct hit */
    struct table payloads;  /* their hashes */
    uint64_t samples;
};

static struct holding *holding_of(struct counter_state *state, int32_t tid)
{
    struct holdings_page *page =
        table_put(&state->pages, &(uint32_t){(uint32_t)tid / TIDS_PER_PAGE});
    return &page->tids[(uint32_t)tid % TIDS_PER_PAGE];
}

static uint32_t maps_of(const struct counter_state *state, const struct thread *thread)
{
    return (uint32_t)replay_count_maps(state->replay, thread);
}

static void rank(struct culprit top[CENSUS_TOP], struct culprit candidate)
{
    for (size_t i = 0; i < CENSUS_TOP; i++) {
        if (candidate.weight > top[i].weight) {
            struct culprit displaced = top[i];
            top[i] = candidate;
            candidate = displaced;
        }
    }
}

static uint64_t map_array_capacity(uint64_t maps)
{
    uint64_t capacity = maps ? SMALLEST_MAP_ARRAY : 0;
    while (capacity < maps)
        capacity *= 2;
    return capacity;
}

static void add_holding(struct census *census, const struct holding *holding)
{
    census->trimmed_slots += holding->exited ? holding->maps : map_array_capacity(holding->maps);
    census->threads += holding->exists;
    census->exited_threads += holding->exists && holding->exited;
    census->processes += holding->is_process;
    census->comms += (uint64_t)holding->comms + holding->exists;
    census->maps += holding->maps;
    census->inherited_maps += MIN(holding->inherited_maps, holding->maps);
    census->hit_maps += holding->hit_maps;
    census->hit_slots += map_array_capacity(holding->hit_maps);
    census->map_slots += map_array_capacity(holding->maps);
}

static void note_fork(struct counter_state *state, const struct thread *child)
{
    bool is_process = child->process->threads == 1;
    uint32_t maps = is_process ? maps_of(state, child) : 0;
    /* A row of the histogram keeps its first thread alive. Any sampled one is taken to be such. */
    struct holding *holding = holding_of(state, child->tid);
    if (holding->was_sampled)
        add_holding(state->census, holding);
    *holding = (struct holding){maps, maps, .exists = true, .is_process = is_process};
    if (!maps)
        return;

    /* Until it execs, a child bears its parent's name. */
    struct digest comm = child->comm ? child->comm->digest : (struct digest){0};
    struct culprit *parent = &((struct parent *)table_put(&state->parents, &comm))->culprit;
    if (!parent->count++)
        text_format(parent->name, sizeof parent->name, "%s",
                    child->comm ? child->comm->text : UNKNOWN_NAME);
    parent->weight += maps;
}

static void note_hit(struct counter_state *state, const struct thread *thread,
                     const struct dso *dso, unsigned views)
{
    if (!dso)
        return;
    struct census *census = state->census;
    size_t source = dso_is_in_kallsyms(dso) ? 0 : dso->index + 1;
    while (state->loads.count <= source)
        *array_push(HEAP_ANALYSIS, &state->loads) = 0;
    if (!state->loads.items[source]) {
        *array_push(HEAP_ANALYSIS, &census->loaded) =
            (struct binary_cost){state->samples, .dso = dso->index};
        state->loads.items[source] = (uint32_t)census->loaded.count;
    }
    census->loaded.items[state->loads.items[source] - 1].views |= views;
    if (dso_is_in_kallsyms(dso))
        return;
    if (state->hits.count == HITS_MAX)
        table_free(&state->hits);
    size_t known = state->hits.count;
    table_put(&state->hits, &(struct hit){(uint32_t)thread->pid, dso->index});
    holding_of(state, thread->pid)->hit_maps += (uint32_t)(state->hits.count - known);
}

static void note_frame(struct counter_state *state, const struct sample *sample,
                       const struct located_frame *frame)
{
    const struct dso *dso = frame->location.dso;
    state->census->log.frames++;
    state->census->log.unmapped_frames += !dso;
    if (!frame->lacks_rule || !dso || dso->kind != DSO_FILE)
        return;
    size_t known = state->unwinders.count;
    table_put(&state->unwinders, &(struct hit){sample->thread->process->id, dso->index});
    state->census->loaded.items[state->loads.items[dso->index + 1] - 1].unwinders +=
        state->unwinders.count - known;
}

static void note_sample(struct counter_state *state, const struct sample *sample)
{
    const unsigned every_view = (1U << VIEWS) - 1, with_frames = every_view & ~(1U << VIEW_FLAT);
    note_hit(state, sample->thread, sample->location.dso, every_view);
    for (uint32_t i = 0; i < sample->depth; i++) {
        const struct dso *dso = sample->frames[i].location.dso;
        /* Of a run of frames in one DSO, the outermost is in every view that any is. */
        if (i + 1 < sample->depth && sample->frames[i + 1].location.dso == dso)
            continue;
        bool is_outer = sample->depth - i <= view_rules[VIEW_SHALLOW].max_stack;
        note_hit(state, sample->thread, dso, with_frames & ~(is_outer ? 0 : 1U << VIEW_SHALLOW));
    }
    for (uint32_t i = 0; i < sample->depth; i++)
        note_frame(state, sample, &sample->frames[i]);
    state->census->log.period_bytes += varint_size(sample->period);
    state->samples++;
}

static bool has_only_tracepoints(const struct attrs *attrs)
{
    array_for_each(const struct attr, attr, &attrs->list) {
        if (!attr->is_tracepoint && !starts_with(attr->name, "dummy"))
            return false;
    }
    return true;
}

/* The fields that every tracepoint starts with are not part of its text. */
static void note_payload(struct counter_state *state, const struct sample_event *sample)
{
    if (!has_only_tracepoints(&replay_header(state->replay)->attrs))
        return;
    struct cursor fields = sample->raw;
    uint64_t hash = sample->attr;
    cursor_take(&fields, COMMON_FIELD_BYTES);
    while (fields.left >= sizeof(uint32_t))
        hash = hash_mix(hash + 1, cursor_u32(&fields));
    size_t known = state->payloads.count;
    table_put(&state->payloads, &hash);
    state->census->payloads = state->payloads.count;
    state->census->payload_bytes += state->payloads.count > known ? sample->raw.left : 0;
}

static void note_event(struct counter_state *state, const struct batch *batch)
{
    const struct event *event = batch->event;
    const struct thread *thread = batch->thread;
    batch_for_each(sample, batch)
        note_sample(state, sample);
    if (event->kind == EVENT_SAMPLE && event->sample.raw.left)
        note_payload(state, &event->sample);
    if (event->kind == EVENT_EXIT)
        holding_of(state, event->tid)->exited = true;
    if (!thread)
        return;

    if (event->kind == EVENT_FORK)
        note_fork(state, thread);
    if (event->kind == EVENT_MMAP)
        holding_of(state, thread->pid)->maps = maps_of(state, thread);

    struct holding *holding = holding_of(state, thread->tid);
    holding->exists = true;
    holding->was_sampled |= event->kind == EVENT_SAMPLE;
    holding->is_process |= thread->pid == thread->tid;
    if (event->kind == EVENT_COMM)
        holding->comms++;
}

static void add_up_holdings(struct counter_state *state, struct census *census)
{
    for (size_t i = 0; i < state->pages.count; i++) {
        const struct holdings_page *page = table_at(&state->pages, i);
        for (size_t tid = 0; tid < TIDS_PER_PAGE; tid++)
            add_holding(census, &page->tids[tid]);
    }
    for (size_t i = 0; i < state->parents.count; i++)
        rank(census->parents, ((const struct parent *)table_at(&state->parents, i))->culprit);
    for (const struct dso *dso; (dso = replay_dso(state->replay, census->dsos)); census->dsos++)
        census->dso_name_bytes += strlen(dso->path) + strlen(dso->short_name) + 2;
}

/* The series packs a symbol as five numbers, and what its name does not share with the last. */
static uint64_t packed_size(const struct symbol *symbol, const struct symbol *last,
                            const char *name, const char *last_name)
{
    size_t same = 0;
    while (last && name[same] && name[same] == last_name[same])
        same++;
    size_t rest = strlen(name + same);
    return (last ? varint_size(symbol->start - last->start - last->size) : 1 + BLOCK_BYTES) +
           varint_size(symbol->size) + 1 + varint_size(same) + varint_size(rest) + rest;
}

/* perf loads every symbol of a DSO that any sample or frame hits, and stores it demangled. */
static void count_symbols(struct census *census, struct symbolizer *symbolizer,
                          struct binary_cost *binary)
{
    const struct dso *dso = replay_dso(symbolizer->owner, binary->dso);
    struct loaded loaded = symbolizer_load(symbolizer, binary->dso);
    struct symtab symtab = loaded.symtab;
    binary->file = loaded.file;
    binary->is_packed = dso->kind != DSO_JIT;
    struct demangled buffer;
    char last_name[SYMBOL_NAME_MAX];
    const struct symbol *last = NULL;
    array_for_each(const struct symbol, symbol, &symtab.symbols) {
        if (last && symbol->name <= last->name)
            continue; /* another piece of an earlier symbol */
        demangle_keep_parameters(true);
        const char *name = demangle(symtab_name(&symtab, symbol), &buffer);
        binary->name_bytes[1] += strlen(name) + 1;
        bool starts_block = binary->symbols++ % SYMBOLS_PER_BLOCK == 0;
        binary->packed_bytes += packed_size(symbol, starts_block ? NULL : last, name, last_name);
        text_format(last_name, sizeof last_name, "%s", name);
        last = symbol;
        demangle_keep_parameters(false);
        binary->name_bytes[0] += strlen(demangle(symtab_name(&symtab, symbol), &buffer)) + 1;
    }
    symtab_free(&symtab);

    census->symbols += binary->symbols;
    struct culprit culprit = {"", binary->symbols,
                              binary->symbols * PERF_SYMBOL_BYTES + binary->name_bytes[0]};
    text_format(culprit.name, sizeof culprit.name, "%s",
                dso_is_in_kallsyms(dso) ? KERNEL_NAME : dso->path);
    rank(census->binaries, culprit);
}

static const struct report_options perf_default = {
    .by = {[SORT_COMM] = true, [SORT_DSO] = true, [SORT_SYM] = true}};

static bool count_chains(struct census *census, const char *trace,
                         const struct symbol_options *options, struct error *error)
{
    struct sample_tree samples;
    bool is_whole = sample_tree_survey(&samples,
                                       &(struct sample_tree_options){trace, STRATEGY_LEAN, *options,
                                                                     perf_default, 0, true,
                                                                     .naming.has_inlines = true},
                                       error) &&
                    sample_tree_build(&samples, error);
    if (is_whole) {
        uint64_t before = heap_counts()->peak_bytes;
        chain_census_take(&samples.tree, false, census->chains);
        memcpy(census->inlined_chains, census->chains, sizeof census->chains);
        if (call_tree_has_inlines(&samples.tree))
            chain_census_take(&samples.tree, true, census->inlined_chains);
        /* `report` takes no census, but does make rows. */
        struct tree_rows rows = tree_rows_new(&samples.tree, ROWS_BY_FRAME);
        census->own_peak_bytes = MAX(before, heap_counts()->live_bytes);
        tree_rows_free(&rows);
    }
    sample_tree_free(&samples);
    return is_whole;
}

static void count_plain_rows(struct census *census, struct histogram *histogram,
                             struct symbolizer *symbolizer)
{
    struct chain_counts counts = {histogram_finish(histogram, symbolizer)};
    for (size_t i = 0; i < counts.rows; i++)
        counts.unresolved_rows += !histogram_row(histogram, i).symbol;
    for (enum view view = 0; view < VIEWS; view++)
        census->chains[view] = census->inlined_chains[view] = counts;
}

bool census_take(struct census *census, const char *trace, const struct symbol_options *options,
                 struct error *error)
{
    *census = (struct census){0};
    struct counter_state state = {
        .census = census,
        .pages = TABLE_OF(HEAP_ANALYSIS, struct holdings_page, tids),
        .parents = TABLE_OF(HEAP_ANALYSIS, struct parent, culprit),
        .payloads = {HEAP_ANALYSIS, sizeof(uint64_t), .item_size = sizeof(uint64_t)},
        .unwinders = {HEAP_ANALYSIS, sizeof(struct hit), .item_size = sizeof(struct hit)},
        .hits = {HEAP_ANALYSIS, sizeof(struct hit), .item_size = sizeof(struct hit)},
    };
    state.replay = replay_open(trace, STRATEGY_LEAN, REPLAY_LINES, error);
    if (!state.replay)
        return false;
    replay_locate_stacks(state.replay, options);
    struct histogram *histogram = histogram_new(&perf_default);
    for (const struct batch *batch;
         (batch = replay_next(state.replay, error)) && histogram_add(histogram, batch, error);)
        note_event(&state, batch);
    add_up_holdings(&state, census);
    array_free(HEAP_ANALYSIS, &state.loads);
    table_free(&state.hits);
    table_free(&state.payloads);
    table_free(&state.unwinders);
    table_free(&state.pages);
    table_free(&state.parents);
    census->totals = replay_totals(state.replay);
    census->pipe_mode = replay_header(state.replay)->pipe_mode;
    census->trace_hash = reader_hash(replay_reader(state.replay));

    struct symbolizer symbolizer = replay_symbolizer(state.replay, options);
    count_plain_rows(census, histogram, &symbolizer);
    histogram_free(histogram);
    census->mismatches = symbolizer.mismatches;
    census->own_peak_bytes = heap_counts()->peak_bytes;
    bool is_whole = !error->kind &&
                    (!census->totals.has_callchains || count_chains(census, trace, options, error));
    array_for_each(struct binary_cost, binary, &census->loaded)
        count_symbols(census, &symbolizer, binary);
    symbolizer_free(&symbolizer);
    replay_close(state.replay);
    return is_whole;
}

void census_free(struct census *census)
{
    array_free(HEAP_ANALYSIS, &census->loaded);
}

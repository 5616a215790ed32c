#include "rescue/buildids.h"

void file_list_free(struct file_list *list)
{
    names_free(&list->paths);
    table_free(&list->files);
}

static void list_dso(struct file_list *list, const struct dso *dso,
                     const struct symbol_options *options)
{
    bool is_on_disk = dso->path[0] == '/' && (dso->kind == DSO_FILE || dso->kind == DSO_MODULE);
    if (!is_on_disk && !dso->build_id.size)
        return;

    uint64_t bytes;
    struct build_id here = sources_file_build_id(options, dso->path, &bytes);
    struct listed_file key = {
        .path = names_add(&list->paths, dso->path),
        .id = dso->build_id.size ? dso->build_id : here,
    };
    struct listed_file *file = table_put(&list->files, &key);
    file->bytes = here.size && build_id_equal(&here, &key.id) ? bytes : 0;
}

struct hits {
    ARRAY(bool) by_dso;
};

static void mark_hit(struct hits *hits, const struct dso *dso)
{
    if (!dso)
        return;
    while (hits->by_dso.count <= dso->index)
        *array_push(HEAP_ANALYSIS, &hits->by_dso) = false;
    hits->by_dso.items[dso->index] = true;
}

static bool list_hits(struct file_list *list, const char *trace, const struct strategy *strategy,
                      const struct symbol_options *options, struct error *error)
{
    struct replay *replay = replay_open(trace, strategy, REPLAY_RECORDS, error);
    if (!replay)
        return false;
    struct hits hits = {0};
    replay_locate_stacks(replay, options);
    for (const struct batch *batch; (batch = replay_next(replay, error));) {
        batch_for_each(sample, batch) {
            mark_hit(&hits, sample->location.dso);
            for (uint32_t i = 0; i < sample->depth; i++)
                mark_hit(&hits, sample->frames[i].location.dso);
        }
    }
    for (size_t i = 0; i < hits.by_dso.count; i++)
        if (hits.by_dso.items[i])
            list_dso(list, replay_dso(replay, i), options);
    list->totals = replay_totals(replay);
    array_free(HEAP_ANALYSIS, &hits.by_dso);
    replay_close(replay);
    return !error->kind;
}

static bool list_mmaps(struct file_list *list, const char *trace, const struct strategy *strategy,
                       const struct symbol_options *options, struct error *error)
{
    (void)strategy;
    struct reader *reader = reader_open(trace, ORDER_OF_FILE, error);
    if (!reader)
        return false;
    struct dsos dsos = dsos_new();
    struct event event;
    enum step step;
    while ((step = reader_next(reader, &event, error)) == STEP_ITEM) {
        /* No pid, so that the JIT regions of all processes, which are no files, cost one DSO. */
        if (event.kind == EVENT_MMAP)
            dsos_for_mmap(&dsos, event.mode, &event.mmap, 0);
        else if (event.kind == EVENT_BUILD_ID)
            dsos_add_build_id(&dsos, event.mode, &event.build_id);
    }
    array_for_each(struct dso *, dso, &dsos.list) {
        if ((*dso)->is_mapped)
            list_dso(list, *dso, options);
    }
    list->totals.trace = *reader_stats(reader);
    dsos_free(&dsos);
    reader_close(reader);
    return step == STEP_END;
}

struct registry buildid_methods =
    REGISTRY("method", &(const struct buildid_method){"hits", list_hits},
             &(const struct buildid_method){"mmaps", list_mmaps});

bool buildids_list(struct file_list *list, const char *trace, const struct buildid_method *method,
                   const struct strategy *strategy, const struct symbol_options *options,
                   struct error *error)
{
    *list = (struct file_list){
        .paths = names_new(HEAP_ANALYSIS),
        .files = TABLE_OF(HEAP_ANALYSIS, struct listed_file, bytes),
    };
    return method->list(list, trace, strategy, options, error);
}

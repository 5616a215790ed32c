#include "report/places.h"

struct naming {
    const struct replay *replay;
    struct call_tree *tree;
};

static void forget_recent(struct places *places)
{
    memset(places->recent, 0xff, RECENT_PLACES * sizeof *places->recent);
}

struct places places_new(void)
{
    struct places places = {TABLE_OF(HEAP_ANALYSIS, struct place, frame),
                            .recent =
                                heap_alloc(HEAP_ANALYSIS, RECENT_PLACES * sizeof *places.recent)};
    forget_recent(&places);
    return places;
}

void places_clear(struct places *places)
{
    table_free(&places->all);
    forget_recent(places);
}

void places_free(struct places *places)
{
    table_free(&places->all);
    heap_free(HEAP_ANALYSIS, places->recent, RECENT_PLACES * sizeof *places->recent);
    places->recent = NULL;
}

void places_flush(struct places *places)
{
    uint32_t positions[TABLE_BATCH];
    table_put_all(&places->all, places->pending, places->pending_count, positions);
    places->pending_count = 0;
}

static uint32_t image_of_place(const void *place, void *context)
{
    (void)context;
    return ((const struct place *)place)->dso;
}

static void name_place(void *item, uint32_t name, uint32_t tag, void *context)
{
    const struct naming *naming = context;
    struct place *place = item;
    const char *module = replay_dso(naming->replay, place->dso)->short_name;
    struct frame frame = {name, names_add(&naming->tree->names, module),
                          .line = tag & LINE_MAX_VALUE};
    place->frame = call_tree_add_frame(naming->tree, frame);
}

void places_name(struct places *places, struct symbolizer *symbolizer, const struct replay *replay,
                 struct call_tree *tree)
{
    struct table found = places->all;
    table_seal(&found);
    for (size_t i = 0; i < found.count; i++)
        ((struct place *)table_at(&found, i))->frame = NO_FRAME;
    symbolizer_name_all(symbolizer, &(struct lookups){found.items, found.count, found.item_size,
                                                      replay_count_dsos(replay), &tree->names,
                                                      &(struct naming){replay, tree},
                                                      image_of_place, name_place});
    places->all = TABLE_OF(HEAP_ANALYSIS, struct place, frame);
    for (size_t i = 0; i < found.count; i++) {
        const struct place *place = table_at(&found, i);
        if (place->frame != NO_FRAME)
            *(struct place *)table_put(&places->all, place) = *place;
    }
    table_free(&found);
    forget_recent(places);
}

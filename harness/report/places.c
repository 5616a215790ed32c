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

static const struct dso *dso_of_place(const void *place, void *naming)
{
    return replay_dso(((const struct naming *)naming)->replay, ((const struct place *)place)->dso);
}

static void name_place(void *place, uint32_t name, uint32_t tag, void *naming)
{
    struct call_tree *tree = ((struct naming *)naming)->tree;
    struct frame frame = {name, names_add(&tree->names, dso_of_place(place, naming)->short_name),
                          .line = tag & LINE_MAX_VALUE};
    ((struct place *)place)->frame = call_tree_add_frame(tree, frame);
}

void places_name(struct places *places, struct symbolizer *symbolizer, const struct replay *replay,
                 struct call_tree *tree)
{
    struct table found = places->all;
    table_seal(&found);
    for (size_t i = 0; i < found.count; i++)
        ((struct place *)table_at(&found, i))->frame = NO_FRAME;
    symbolizer_name_all(symbolizer, &(struct lookups){found.items, found.count, found.item_size,
                                                      &tree->names, &(struct naming){replay, tree},
                                                      dso_of_place, name_place});
    places->all = TABLE_OF(HEAP_ANALYSIS, struct place, frame);
    for (size_t i = 0; i < found.count; i++) {
        const struct place *place = table_at(&found, i);
        if (place->frame != NO_FRAME)
            *(struct place *)table_put(&places->all, place) = *place;
    }
    table_free(&found);
    forget_recent(places);
}

#include "report/places.h"

#include "report/source_line.h"
#include "symbols/demangle.h"

struct naming {
    const struct replay *replay;
    struct call_tree *tree;
    struct symbolizer *symbolizer;
    struct places *places;
    struct place_naming how;
    uint32_t *starts; /* of each place's frames, by its number */
};

static void forget_recent(struct places *places)
{
    memset(places->recent, 0xff, RECENT_PLACES * sizeof *places->recent);
}

struct places places_new(void)
{
    struct places places = {TABLE_OF(HEAP_ANALYSIS, struct place, frames),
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
    array_free(HEAP_ANALYSIS, &places->frames);
}

static uint32_t image_of_place(const void *place, void *context)
{
    (void)context;
    return place_dso(place);
}

static void add_detail(const struct naming *naming, uint32_t image, uint64_t offset,
                       const struct source_place *source, struct frame *frame)
{
    struct names *names = &naming->tree->names;
    if (naming->how.detail == DETAIL_LINE && source->file) {
        frame->file = names_add(names, source_place_path(source).text);
        frame->line = source->line & LINE_MAX_VALUE;
    } else if (naming->how.detail >= DETAIL_SOURCE_LINE) {
        frame->file =
            names_add(names, source_line_of(naming->symbolizer, image, "", offset, source).text);
    }
    if (naming->how.detail == DETAIL_SOURCE_LINE_ALONE)
        *frame = (struct frame){frame->file, frame->module, .file = frame->file};
}

static void name_place(void *item, uint32_t name, uint32_t tag, void *context)
{
    const struct naming *naming = context;
    struct call_tree *tree = naming->tree;
    struct place *place = item;
    uint32_t image = place_dso(place);
    uint32_t module = names_add(&tree->names, replay_dso(naming->replay, image)->short_name);
    uint64_t offset = place->offset - (place->dso & PAST_CALL ? 1 : 0);
    struct source_place sources[INLINE_DEPTH_MAX];
    size_t count =
        naming->how.has_inlines || naming->how.detail != DETAIL_FUNCTION
            ? binary_find_lines(symbolizer_binary(naming->symbolizer, image), offset, sources)
            : 0;
    /* Without its inline frames, a function has the innermost line. */
    sources[0] =
        !count ? (struct source_place){0} : sources[naming->how.has_inlines ? 0 : count - 1];
    count = naming->how.has_inlines ? MAX(count, 1) : 1;
    naming->starts[place->number] = (uint32_t)naming->places->frames.count;
    while (count--) {
        struct frame frame = {name, module, .line = tag & LINE_MAX_VALUE};
        if (count) {
            struct demangled buffer;
            const char *inlined =
                sources[count].function ? demangle(sources[count].function, &buffer) : "??";
            frame =
                (struct frame){names_add(&tree->names, naming->how.marks_inlines
                                                           ? path_of("%s (inlined)", inlined).text
                                                           : inlined),
                               module, .kind = FRAME_INLINED};
        }
        add_detail(naming, image, offset, &sources[count], &frame);
        *array_push(HEAP_ANALYSIS, &naming->places->frames) =
            call_tree_add_frame(tree, frame) | (count ? HAS_INLINER : 0);
    }
}

void places_name(struct places *places, struct symbolizer *symbolizer, const struct replay *replay,
                 struct call_tree *tree, struct place_naming how)
{
    struct place *all = places->all.items;
    size_t count = places->all.count, size = (count + 1) * sizeof(uint32_t);
    table_seal(&places->all);
    struct naming naming = {replay, tree, symbolizer,
                            places, how,  memset(heap_alloc(HEAP_ANALYSIS, size), 0xff, size)};
    for (uint32_t number = 0; number < count; number++)
        all[number].number = number;
    symbolizer_name_all(symbolizer,
                        &(struct lookups){all, count, sizeof *all, replay_count_dsos(replay),
                                          &tree->names, &naming, image_of_place, name_place});
    /* That has reordered them. */
    for (size_t i = 0; i < count; i++) {
        while (all[i].number != i) {
            struct place displaced = all[all[i].number];
            all[all[i].number] = all[i];
            all[i] = displaced;
        }
    }
    for (size_t i = 0; i < count; i++)
        all[i].frames = naming.starts[i];
    heap_free(HEAP_ANALYSIS, naming.starts, size);
}

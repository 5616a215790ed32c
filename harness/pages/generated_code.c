#include "pages/generated_code.h"

#include "base/hash.h"
#include "profile/raw_profile.h"
#include "replay/images.h"
#include "symbols/symbolizer.h"

struct generated_place {
    uint64_t frame;
    const struct dso *map;
    uint64_t address;
};

struct generated_code generated_code_new(void)
{
    return (struct generated_code){TABLE_OF(HEAP_SYMBOLS, struct generated_place, map)};
}

void generated_code_free(struct generated_code *code)
{
    table_free(&code->places);
}

uint64_t generated_code_frame(struct generated_code *code, const struct dso *map, uint64_t address)
{
    uint64_t frame =
        RUNTIME_FRAMES + hash_mix(hash_mix(1, (uint64_t)map->first_pid), address) % RUNTIME_FRAMES;
    *(struct generated_place *)table_put(&code->places, &frame) =
        (struct generated_place){frame, map, address};
    return frame;
}

static struct image describe(const void *place, uint32_t number)
{
    (void)number;
    return dso_image(((const struct generated_place *)place)->map);
}

void generated_code_name(const struct generated_code *code, struct runtime_frames *frames)
{
    static const struct symbol_options on_this_machine;
    struct symbolizer symbolizer = {&on_this_machine, describe};
    for (size_t i = 0; i < code->places.count; i++) {
        const struct generated_place *place = symbolizer.owner = table_at(&code->places, i);
        const char *name = symbolizer_name(&symbolizer, place->map->index, place->address);
        runtime_frames_add(frames, (struct runtime_frame){
                                       place->frame, GENERATED_CODE, name ? name : GENERATED_CODE,
                                       "", .kind = name ? FRAME_OF_RUNTIME : FRAME_FUNCTION});
    }
    symbolizer_free(&symbolizer);
}

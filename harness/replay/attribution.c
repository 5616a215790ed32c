#include "replay/attribution.h"

#include <inttypes.h>

uint64_t attribution_mix_thread(uint64_t hash, const struct thread *thread)
{
    return hash_mix(hash_mix(hash, (uint32_t)thread->tid),
                    thread->comm ? thread->comm->digest.low : 0);
}

uint64_t attribution_mix_location(uint64_t hash, struct location location)
{
    const struct dso *dso = location.dso;
    return hash_mix(hash_mix(hash, dso ? dso->path_hash + dso->index : 0), location.offset);
}

uint64_t attribution_mix_sample(uint64_t hash, const struct sample *sample)
{
    hash = attribution_mix_location(attribution_mix_thread(hash, sample->thread), sample->location);
    for (uint32_t i = 0; i < sample->depth; i++)
        hash = attribution_mix_location(hash, sample->frames[i].location);
    return hash;
}

struct side {
    const struct strategy *strategy;
    struct replay *replay;
    const struct batch *batch;
    const struct sample *sample;
    struct location location; /* of the address at hand */
    const char *comm;
    struct short_text placeholder;
};

static bool agree(const struct side *a, const struct side *b)
{
    struct location x = a->location, y = b->location;
    return !x.dso == !y.dso && x.offset == y.offset && same_text(a->comm, b->comm) &&
           (!x.dso || (x.dso->index == y.dso->index && same_text(x.dso->path, y.dso->path)));
}

/* Leaves the sides at the first address on which they differ. */
static bool find_difference(struct side sides[2], uint64_t *address)
{
    for (struct side *side = sides; side < sides + 2; side++) {
        side->comm = thread_name(side->sample->thread, &side->placeholder);
        side->location = side->sample->location;
    }
    *address = sides->sample->ip;
    /* Where frames are unwound, one that lies elsewhere also leads elsewhere. */
    for (uint32_t i = 0; agree(&sides[0], &sides[1]); i++) {
        if (i == MIN(sides[0].sample->depth, sides[1].sample->depth))
            return sides[0].sample->depth != sides[1].sample->depth;
        *address = sides->sample->frames[i].address;
        for (struct side *side = sides; side < sides + 2; side++)
            side->location = side->sample->frames[i].location;
    }
    return true;
}

static void describe(struct comparison *comparison, const struct side sides[2], uint64_t address)
{
    const struct sample *sample = sides->sample;
    text_format(comparison->first, sizeof comparison->first,
                "address 0x%" PRIx64 " of tid %" PRId32 " at time %" PRIu64, address,
                sample->thread->tid, sample->time_ns);
    for (const struct side *side = sides; side < sides + 2; side++)
        text_append(comparison->first, sizeof comparison->first, "%s %s says %s, %.200s+0x%" PRIx64,
                    side == sides ? ":" : ";", side->strategy->name, side->comm,
                    side->location.dso ? side->location.dso->path : "[unknown]",
                    side->location.offset);
}

bool attribution_compare(const char *path, const struct strategy *reference,
                         const struct strategy *other, struct comparison *comparison,
                         struct error *error)
{
    struct side sides[2] = {
        {reference, .replay = replay_open(path, reference, REPLAY_RECORDS, error)},
        {.strategy = other}};
    sides[1].replay = sides[0].replay ? replay_open(path, other, REPLAY_RECORDS, error) : NULL;
    *comparison = (struct comparison){0};
    for (size_t i = 0; i < LENGTH(sides) && sides[1].replay; i++)
        replay_locate_stacks(sides[i].replay, NULL);
    while (sides[1].replay && (sides[0].batch = replay_next(sides[0].replay, error)) &&
           (sides[1].batch = replay_next(sides[1].replay, error))) {
        for (size_t i = 0; i < MIN(sides[0].batch->count, sides[1].batch->count); i++) {
            uint64_t address;
            sides[0].sample = &sides[0].batch->samples[i];
            sides[1].sample = &sides[1].batch->samples[i];
            if (find_difference(sides, &address) && !comparison->differing++)
                describe(comparison, sides, address);
        }
    }
    replay_close(sides[0].replay);
    replay_close(sides[1].replay);
    return !error->kind;
}

#include "analysis/attribution.h"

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

static bool attribute_alike(const struct replay *a, const struct replay *b)
{
    struct short_text placeholders[2];
    struct location x = replay_locate(a), y = replay_locate(b);
    if (!x.dso != !y.dso || x.offset != y.offset)
        return false;
    return (!x.dso || (x.dso->index == y.dso->index && same_text(x.dso->path, y.dso->path))) &&
           same_text(thread_name(a->thread, &placeholders[0]),
                     thread_name(b->thread, &placeholders[1]));
}

bool attribution_compare(const char *path, const struct strategy *reference,
                         const struct strategy *other, uint64_t *differing, struct error *error)
{
    struct replay a = {0}, b = {0};
    enum step step = STEP_ERROR;
    *differing = 0;
    if (replay_open(&a, path, reference, error) && replay_open(&b, path, other, error)) {
        while ((step = replay_next(&a, error)) == STEP_ITEM &&
               (step = replay_next(&b, error)) == STEP_ITEM)
            *differing +=
                replay_at_sample(&a) && !(replay_at_sample(&b) && attribute_alike(&a, &b));
    }
    replay_close(&a);
    replay_close(&b);
    return step == STEP_END;
}

#include "pages/first_touches.h"

#include <math.h>

struct owned_bytes {
    uint64_t owner;
    double bytes, copied_by, copied_from;
};

struct first_touches first_touches_new(struct owners *owners)
{
    return (struct first_touches){owners, TABLE_OF(HEAP_ANALYSIS, struct owned_bytes, bytes),
                                  TABLE_OF(HEAP_ANALYSIS, struct placed_bytes, bytes)};
}

void first_touches_free(struct first_touches *touches)
{
    for (size_t i = 0; i < touches->owned.count; i++)
        owners_drop(touches->owners,
                    (uint32_t)((struct owned_bytes *)table_at(&touches->owned, i))->owner);
    table_free(&touches->owned);
    table_free(&touches->places);
}

static struct owned_bytes *row_of(struct first_touches *touches, uint32_t owner)
{
    size_t known = touches->owned.count;
    struct owned_bytes *row = table_put(&touches->owned, &(uint64_t){owner});
    if (touches->owned.count > known)
        owners_hold(touches->owners, owner);
    return row;
}

void first_touches_add(struct first_touches *touches, uint32_t owner, uint32_t copied_from,
                       double bytes)
{
    struct owned_bytes *row = row_of(touches, owner);
    row->bytes += bytes;
    if (copied_from) {
        row->copied_by += bytes;
        row_of(touches, copied_from)->copied_from += bytes;
    }
}

void first_touches_add_data(struct first_touches *touches, uint64_t place, double bytes)
{
    ((struct placed_bytes *)table_put(&touches->places, &place))->bytes += (uint64_t)round(bytes);
}

static uint64_t *add_stack(const struct first_touches *touches, const struct owned_bytes *row,
                           struct raw_profile *profile)
{
    const struct owner *owner = touches->owners->list.items[row->owner];
    return raw_profile_add_stack(profile, owner->root, owner->frames, owner->depth);
}

void first_touches_write(const struct first_touches *touches, struct raw_profile *profile)
{
    for (size_t i = 0; i < touches->owned.count; i++) {
        const struct owned_bytes *row = table_at(&touches->owned, i);
        uint64_t *amounts = add_stack(touches, row, profile);
        amounts[INUSE_SPACE] = (uint64_t)round(row->bytes);
        amounts[COPIED_BY] = (uint64_t)round(row->copied_by);
        amounts[COPIED_FROM] = (uint64_t)round(row->copied_from);
    }
    for (size_t i = 0; i < touches->places.count; i++)
        *array_push(HEAP_ANALYSIS, &profile->places) =
            *(const struct placed_bytes *)table_at(&touches->places, i);
}

void first_touches_write_growth(const struct first_touches *touches,
                                const struct first_touches *earlier, struct raw_profile *profile)
{
    for (size_t i = 0; i < touches->owned.count; i++) {
        const struct owned_bytes *now = table_at(&touches->owned, i),
                                 *then = table_find(&earlier->owned, &now->owner);
        double gained = round(now->bytes - (then ? then->bytes : 0));
        if (gained > 0 && touches->owners->list.items[now->owner]->depth)
            add_stack(touches, now, profile)[INUSE_SPACE] = (uint64_t)gained;
    }
}

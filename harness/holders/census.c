#include "holders/census.h"

#include <math.h>

const struct holder_kind_form holder_kinds[HOLDER_KINDS] = {
    [HOLDER_BLOCKS] = {"blocks", "[blocks]"}, [HOLDER_OVERHEAD] = {"overhead", "[overhead]"},
    [HOLDER_FREE] = {"free", "[free]"},       [HOLDER_OBJECTS] = {"objects", "[objects]"},
    [HOLDER_PAGES] = {"pages", "[pages]"},    [HOLDER_COPIES] = {"copies", "[copies]"},
    [HOLDER_KERNEL] = {"kernel", "[kernel]"}};

static const struct amount_type types[HELD_AMOUNTS] = {
    {"footprint_space", "bytes"}, {"blocks", "count"}, {"returnable_space", "bytes"}};

struct census *census_new(struct owners *owners)
{
    struct census *census = heap_new(HEAP_ANALYSIS, struct census);
    *census = (struct census){owners, TABLE_OF(HEAP_ANALYSIS, struct holder, held),
                              first_touches_new(owners), .references = 1};
    return census;
}

void census_keep(struct census **slot, struct census *census)
{
    struct census *old = *slot;
    if ((*slot = census))
        census->references++;
    if (!old || --old->references)
        return;
    for (size_t i = 0; i < old->holders.count; i++)
        owners_drop(old->owners, ((const struct holder *)table_at(&old->holders, i))->owner);
    table_free(&old->holders);
    first_touches_free(&old->touches);
    heap_free(HEAP_ANALYSIS, old, sizeof *old);
}

void census_add(struct census *census, enum holder_kind kind, uint32_t owner, struct held held)
{
    if (held.bytes <= 0 && !held.blocks)
        return;
    size_t known = census->holders.count;
    struct holder *holder = table_put(&census->holders, &(struct holder){kind, owner});
    if (census->holders.count > known)
        owners_hold(census->owners, owner);
    holder->held.bytes += held.bytes;
    holder->held.blocks += held.blocks;
    holder->held.returnable_bytes += held.returnable_bytes;
}

void census_add_label(struct census *census, enum holder_kind kind, const char *label,
                      struct held held)
{
    census_add(census, kind, owners_label(census->owners, label), held);
}

double census_total(const struct census *census)
{
    double total = 0;
    for (size_t i = 0; i < census->holders.count; i++)
        total += ((const struct holder *)table_at(&census->holders, i))->held.bytes;
    return total;
}

static void write_holders(const struct census *census, int64_t sign, struct raw_profile *profile)
{
    for (size_t i = 0; i < census->holders.count; i++) {
        const struct holder *holder = table_at(&census->holders, i);
        const struct owner *owner = census->owners->list.items[holder->owner];
        uint64_t *amounts =
            raw_profile_add_stack(profile, owner->root, owner->frames, owner->depth) + INUSE_SPACE;
        profile->stacks.items[profile->stacks.count - 1].heading =
            holder_kinds[holder->kind].heading;
        amounts[HELD_BYTES] = (uint64_t)(sign * llround(holder->held.bytes));
        amounts[HELD_BLOCKS] = (uint64_t)(sign * llround(holder->held.blocks));
        amounts[HELD_RETURNABLE] = (uint64_t)(sign * llround(holder->held.returnable_bytes));
    }
}

void census_write(const struct census *census, const struct census *earlier,
                  struct raw_profile *profile)
{
    raw_profile_restart_with(profile, types, HELD_AMOUNTS);
    write_holders(census, 1, profile);
    if (earlier) {
        write_holders(earlier, -1, profile);
        profile->seconds = census->seconds - earlier->seconds;
    }
}

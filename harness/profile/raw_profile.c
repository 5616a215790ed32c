#include "profile/raw_profile.h"

#include "base/text.h"

struct position {
    uint64_t hash;
    size_t stack; /* plus 1 */
};

void raw_profile_free(struct raw_profile *profile)
{
    array_free(HEAP_ANALYSIS, &profile->modules);
    array_free(HEAP_ANALYSIS, &profile->stacks);
    array_free(HEAP_ANALYSIS, &profile->addresses);
    array_free(HEAP_ANALYSIS, &profile->places);
    table_free(&profile->positions);
}

const struct amount_type inuse_space = {"inuse_space", "bytes"},
                         exit_space = {"exit_space", "bytes"},
                         growth_space = {"growth_space", "bytes"},
                         page_amounts[] = {{"footprint_space", "bytes"},
                                           {"copied_by_space", "bytes"},
                                           {"copied_from_space", "bytes"}};

void raw_profile_restart_with(struct raw_profile *profile, const struct amount_type *types,
                              size_t count)
{
    raw_profile_free(profile);
    *profile = (struct raw_profile){.amount_count = count,
                                    .types = types,
                                    .positions = TABLE_OF(HEAP_ANALYSIS, struct position, stack),
                                    .program_module = UINT32_MAX};
}

void raw_profile_restart(struct raw_profile *profile)
{
    raw_profile_restart_with(profile, NULL, HEAP_AMOUNTS);
}

const char *raw_stack_root(enum stack_kind kind, uint32_t depth)
{
    if (kind == STACK_TOO_EARLY)
        return "(before the probe started)";
    if (kind == STACK_TOO_MANY)
        return "(past the limit on stacks)";
    return depth > JOURNAL_DEPTH ? TOO_DEEP : NULL;
}

uint64_t *raw_profile_add_stack(struct raw_profile *profile, const char *root,
                                const uint64_t *frames, size_t depth)
{
    struct raw_stack *stack = array_push(HEAP_ANALYSIS, &profile->stacks);
    *stack = (struct raw_stack){profile->addresses.count, depth, root};
    if (depth)
        memcpy(array_extend(HEAP_ANALYSIS, &profile->addresses, depth), frames,
               depth * sizeof *frames);
    return stack->amounts;
}

static uint64_t *amounts_of(struct raw_profile *profile, const struct journal_stack *stack)
{
    struct position *position = table_put(&profile->positions, &stack->hash);
    if (!position->stack) {
        raw_profile_add_stack(profile, raw_stack_root(stack->kind, stack->depth), stack->frames,
                              MIN(stack->depth, JOURNAL_DEPTH));
        position->stack = profile->stacks.count;
    }
    return profile->stacks.items[position->stack - 1].amounts;
}

static void add_all(struct raw_profile *profile, const struct journal *journal,
                    const struct journal_stack *stack)
{
    const struct stamped_amount *heap = &stack->pools[POOL_HEAP];
    struct amount at_peak = amount_at_peak(heap, journal->peak[POOL_HEAP]);
    const uint64_t added[HEAP_AMOUNTS] = {
        stack->ever.blocks,
        stack->ever.bytes,
        at_peak.blocks,
        at_peak.bytes,
        heap->now.blocks,
        heap->now.bytes,
        amount_at_peak(&stack->pools[POOL_MAPPED], journal->peak[POOL_MAPPED]).bytes};
    uint64_t *amounts = amounts_of(profile, stack);
    for (size_t i = 0; i < HEAP_AMOUNTS; i++)
        amounts[i] += added[i];
}

void raw_profile_add_journal(struct raw_profile *profile, const struct journal *journal,
                             enum journal_view view, uint64_t tree_peak_bytes)
{
    uint64_t end = MIN(__atomic_load_n(&journal->used_bytes, __ATOMIC_ACQUIRE), JOURNAL_BYTES);
    profile->program_module = journal->program;
    for (uint64_t at = sizeof *journal; at + sizeof(struct journal_stack) <= end;) {
        const struct journal_stack *stack = (const void *)((const char *)journal + at);
        const struct stamped_amount *own = &stack->pools[POOL_TREE];
        if ((at += journal_stack_bytes(stack->depth)) > end)
            break;
        uint64_t bytes = view == VIEW_NOW       ? stack->pools[POOL_HEAP].now.bytes
                         : view == VIEW_OWN_NOW ? own->now.bytes
                                                : amount_at_peak(own, tree_peak_bytes).bytes;
        if (view == VIEW_ALL)
            add_all(profile, journal, stack);
        else if ((int64_t)bytes > 0)
            amounts_of(profile, stack)[INUSE_SPACE] += bytes;
    }
}

void raw_profile_add_rest(struct raw_profile *profile, const char *name, uint64_t bytes)
{
    raw_profile_add_stack(profile, name, NULL, 0)[INUSE_SPACE] = bytes;
}

void raw_profile_subtract(struct raw_profile *profile, const struct raw_profile *earlier)
{
    for (size_t i = 0; i < profile->positions.count; i++) {
        const struct position *now = table_at(&profile->positions, i),
                              *then = table_find(&earlier->positions, &now->hash);
        uint64_t *bytes = &profile->stacks.items[now->stack - 1].amounts[INUSE_SPACE];
        if (then)
            *bytes -= MIN(*bytes, earlier->stacks.items[then->stack - 1].amounts[INUSE_SPACE]);
    }
}

void raw_profile_set_modules(struct raw_profile *profile, const struct module *modules,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct module *module = array_push(HEAP_ANALYSIS, &profile->modules);
        *module = modules[i];
        module->path[sizeof module->path - 1] = '\0';
        module->id.size = MIN(module->id.size, BUILD_ID_BYTES);
        if (i == profile->program_module)
            text_format(profile->program, sizeof profile->program, "%s", module->path);
    }
}

uint64_t raw_profile_total(const struct raw_profile *profile)
{
    uint64_t total = 0;
    array_for_each(const struct raw_stack, stack, &profile->stacks)
        total += stack->amounts[INUSE_SPACE];
    return total;
}

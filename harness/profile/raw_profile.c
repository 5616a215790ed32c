#include "profile/raw_profile.h"

#include "base/text.h"

void raw_profile_free(struct raw_profile *profile)
{
    array_free(HEAP_ANALYSIS, &profile->modules);
    array_free(HEAP_ANALYSIS, &profile->stacks);
    array_free(HEAP_ANALYSIS, &profile->addresses);
}

static const char *root_of(size_t id, const struct journal_stack *stack)
{
    if (id == STACK_TOO_EARLY)
        return "(before the probe started)";
    if (id == STACK_TOO_MANY)
        return "(past the limit on stacks)";
    return stack->depth > JOURNAL_DEPTH ? "(past the limit on depth)" : NULL;
}

static void add_stack(struct raw_profile *profile, const struct journal *journal, size_t id)
{
    const struct journal_stack *stack = (const void *)&journal->words[id];
    const struct stamped_holding *heap = &stack->pools[POOL_HEAP];
    struct holding at_peak = holding_at_peak(heap, journal->peak[POOL_HEAP]);
    struct raw_stack raw = {
        profile->addresses.count,
        MIN(stack->depth, JOURNAL_DEPTH),
        root_of(id, stack),
        {stack->ever.blocks, stack->ever.bytes, at_peak.blocks, at_peak.bytes, heap->now.blocks,
         heap->now.bytes,
         holding_at_peak(&stack->pools[POOL_MAPPED], journal->peak[POOL_MAPPED]).bytes}};
    if (raw.depth)
        memcpy(array_extend(HEAP_ANALYSIS, &profile->addresses, raw.depth), stack->frames,
               raw.depth * sizeof *stack->frames);
    *array_push(HEAP_ANALYSIS, &profile->stacks) = raw;
}

void raw_profile_from_journal(struct raw_profile *profile, const struct journal *journal,
                              uint64_t peak_bytes)
{
    raw_profile_free(profile);
    *profile = (struct raw_profile){.amount_count = HEAP_AMOUNTS};
    if (!journal) {
        *array_push(HEAP_ANALYSIS, &profile->stacks) = (struct raw_stack){
            .root = "(past the limit on processes)", .amounts[INUSE_SPACE] = peak_bytes};
        return;
    }
    for (size_t i = 0; i < MIN(journal->module_count, JOURNAL_MODULES); i++) {
        struct module *module = array_push(HEAP_ANALYSIS, &profile->modules);
        *module = journal->modules[i];
        module->path[sizeof module->path - 1] = '\0';
        module->id.size = MIN(module->id.size, BUILD_ID_BYTES);
        if (i == 0)
            text_format(profile->program, sizeof profile->program, "%s", module->path);
    }
    size_t end = MIN(journal->word_count, JOURNAL_WORDS - STACK_WORDS - JOURNAL_DEPTH);
    for (size_t id = 0; id < end;
         id += journal_stack_words(((const struct journal_stack *)&journal->words[id])->depth))
        add_stack(profile, journal, id);
}

uint64_t raw_profile_total(const struct raw_profile *profile)
{
    uint64_t total = 0;
    array_for_each(const struct raw_stack, stack, &profile->stacks)
        total += stack->amounts[INUSE_SPACE];
    return total;
}

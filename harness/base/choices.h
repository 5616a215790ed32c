/* Entries that a user has chosen from a registry, in order and without repeats. All zero is empty.
 */
#pragma once

#include "base/array.h"

struct choices {
    ARRAY(const void *) list;
};

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be parenthesised
#define choices_for_each(type, entry, choices)                                        \
    for (const type *entry, *const *entry##_at = (const void *)(choices)->list.items; \
         entry##_at &&                                                                \
         (const void *)entry##_at <                                                   \
             (const void *)((choices)->list.items + (choices)->list.count) &&         \
         (entry = *entry##_at);                                                       \
         entry##_at++)
// NOLINTEND(bugprone-macro-parentheses)

static inline bool choices_have(const struct choices *choices, const void *entry)
{
    for (size_t i = 0; i < choices->list.count; i++)
        if (choices->list.items[i] == entry)
            return true;
    return false;
}

static inline void choices_add(struct choices *choices, const void *entry)
{
    if (!choices_have(choices, entry))
        *array_push(HEAP_ANALYSIS, &choices->list) = entry;
}

static inline void choices_free(struct choices *choices)
{
    array_free(HEAP_ANALYSIS, &choices->list);
}

/*
 * Things that a user chooses by name: those built in, then any added at run time. An entry is any
 * structure that starts with its `const char *name`.
 */
#pragma once

#include "base/error.h"

struct registry {
    const char *what;            /* for messages, such as "strategy" */
    const void *const *built_in; /* up to a NULL; may itself be NULL */
    const void **added;
    size_t added_count;
};

// clang-format off
#define REGISTRY(noun, ...) {.what = (noun), .built_in = (const void *const[]){__VA_ARGS__, NULL}}
// clang-format on

/* An entry that is nothing but its name. */
#define WORD(name) (&(const char *const){name})

static inline const char *entry_name(const void *entry)
{
    return *(const char *const *)entry;
}

/* NULL past the last. */
const void *registry_at(const struct registry *registry, size_t position);

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be parenthesised
#define registry_for_each(type, entry, registry)              \
    for (const type *entry = registry_at(registry, 0); entry; \
         entry = registry_at(registry, registry_position(registry, entry) + 1))
// NOLINTEND(bugprone-macro-parentheses)

size_t registry_position(const struct registry *registry, const void *entry);

/* NULL if there is none. */
const void *registry_find(const struct registry *registry, const char *name);

/* The same, but the failure lists the names that there are. */
const void *registry_choose(const struct registry *registry, const char *name, struct error *error);

/* Borrows the entry for good. Fails if its name is taken, or unfit for a list or a file name. */
bool registry_add(struct registry *registry, const void *entry, struct error *error);

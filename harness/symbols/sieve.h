/*
 * Finds, in a first pass over a large symbol table, the few starts that can bear on the wanted
 * addresses: those of symbols that cover one, and the last before each, which may be stretched over
 * it or stop another from being stretched.
 */
#pragma once

#include "base/sort.h"
#include "base/table.h"

struct sieve {
    const struct keys *wanted;
    uint64_t
        *last_starts; /* for the gap below each wanted address, and above all: a start plus 1 */
    struct table starts;
};

struct sieve sieve_new(const struct keys *wanted);
void sieve_free(struct sieve *sieve);

void sieve_note(struct sieve *sieve, uint64_t start, uint64_t size);

/* Call it after each table whose symbols are stretched on their own. */
void sieve_end_table(struct sieve *sieve);

static inline bool sieve_keeps(const struct sieve *sieve, uint64_t start)
{
    return table_find(&sieve->starts, &start);
}

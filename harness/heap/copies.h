/*
 * Keeps a block in the tree's heap after its owner has freed it or ended, for as long as a forked
 * copy still has it. Such blocks rest with the youngest copy, and pass to older ones from there.
 */
#pragma once

#include "base/array.h"

#include <sys/types.h>

struct remnant {
    uint64_t birth; /* only copies with a later serial have it */
    uint64_t bytes;
};

struct copy {
    pid_t pid, owner; /* the second is 0 once that has ended */
    uint64_t serial, siblings;
    uint64_t inherited_bytes; /* at its fork */
    uint64_t passed_bytes;    /* because it has freed as much */
    ARRAY(struct remnant) remnants;
};

/* All zero is empty. */
struct copies {
    ARRAY(struct copy) list; /* oldest first */
};

void copies_free(struct copies *copies);

void copies_add(struct copies *copies, pid_t pid, pid_t owner, uint64_t serial,
                uint64_t inherited_bytes);

/* Both may be NULL. */
struct copy *copies_find(const struct copies *copies, pid_t pid);
struct copy *copies_youngest(const struct copies *copies, pid_t owner);

/* The next three return the bytes that nobody has any more. */

/* `owner` has freed these blocks. */
uint64_t copies_leave(struct copies *copies, pid_t owner, struct remnant remnant);

/* The copy has only this much left of what it inherited. */
uint64_t copies_note_frees(struct copies *copies, struct copy *copy, uint64_t left_bytes);

/* A program has ended, with `own_bytes` of its own still allocated. */
uint64_t copies_end(struct copies *copies, pid_t pid, uint64_t own_bytes);

/*
 * Places in a language's own code. A frame of one is a hash of its names, so it means the same in
 * every process and in mapbench, and the names travel apart from the stacks, in a shared log.
 */
#pragma once

#include "allocators/probe/journal.h"
#include "base/hash.h"

#include <stdatomic.h>

enum runtime_id {
    RUNTIME_NONE,
    RUNTIME_PYTHON,
    RUNTIME_GO,
    RUNTIME_NODE,
    RUNTIME_JVM,
    RUNTIMES
};

/* Longer names are cut. */
struct place {
    uint32_t runtime, line;
    char function[512], file[1024];
};

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = hash_mix(hash + 1, (unsigned char)*text);
    while (*text++);
    return hash;
}

static inline uint64_t place_frame(const struct place *place)
{
    uint64_t hash = hash_mix(1, (uint64_t)place->runtime << 32 | place->line);
    return RUNTIME_FRAMES +
           hash_text(hash_text(hash, place->function), place->file) % RUNTIME_FRAMES;
}

/* The function and the file follow, each with its NUL, and then zeros up to a whole word. */
struct logged_place {
    uint16_t bytes, runtime; /* the first counts all of that */
    uint32_t line;
};

#define PLACE_LOG_BYTES (32 * MIB)

struct place_log {
    _Atomic uint64_t used_bytes;    /* of the records; it may pass their room */
    _Atomic uint64_t seen[1 << 17]; /* frames, by hash. One that is missed is only logged again. */
    char records[];
};

#define PLACE_RECORDS_BYTES (PLACE_LOG_BYTES - sizeof(struct place_log))

#pragma once

#include "base/util.h"

/* 128 bits of XXH3: wide enough to stand for the text itself as a table key. */
struct digest {
    uint64_t low, high;
};

struct digest digest_of(const char *text);

/* Folds `value` into a running hash. Results files store such hashes, so it must not change. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value ^ value >> 32) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

/*
 * The requested size of each live block, kept outside the heap so that no block grows.
 * It takes no locks, because only a block's owner touches its entry; that makes it safe in a fork.
 */
#pragma once

#include "base/util.h"

enum noted {
    NOTED,
    NO_ROOM,
    ALREADY_NOTED, /* so the block there before was freed behind the probe's back */
};

enum noted sizes_put(const void *block, size_t size);

/* Forgets the block and returns its size; 0 if it was never noted. */
size_t sizes_take(const void *block);

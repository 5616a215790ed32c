/* Tells from outside, without a tracer, whether a process has exec'd between two looks. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

/* What an exec sets and a fork copies. */
struct image {
    uint64_t started; /* with its id, this tells the process from any other */
    pid_t parent, live_thread;
    bool has_execd; /* since its fork */
    char name[16];
    /* All 0 for a process that may not be read, such as a setuid one. */
    uint64_t device, inode; /* of its program */
    uint64_t code_start, environment_end;
};

enum image_state {
    IMAGE_NONE,    /* the process has ended */
    IMAGE_LOADING, /* it is in an exec or an exit, so only `started` is known */
    IMAGE_LOADED
};

enum image_state image_read(pid_t pid, struct image *image);

/* An exec of the same program at the same addresses cannot be told from none. */
bool image_is_same(const struct image *a, const struct image *b);

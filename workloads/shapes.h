/* A shape is a parent and a sequence of steps, which it starts over and over. */
#pragma once

#include "base/registry.h"

enum action {
    DO_NOTHING_MORE,
    DO_FORK,          /* the current task forks; the child becomes current */
    DO_THREAD,        /* the same with a thread */
    DO_EXEC,          /* of the step's binary; FIRST_TOOL means each tool in turn */
    DO_SOMETIMES_MAP, /* one task in 16 maps a library over one that it inherited */
    DO_SOMETIMES_RENAME,
    DO_SPLIT,        /* the current task maps a page into the middle of one of the parent's files */
    DO_PARENT_SPLIT, /* the shape's parent does */
    DO_RECOMPILE,    /* the current task replaces part of its JIT code */
    DO_PARENT_RECOMPILE, /* the shape's parent does */
    DO_WORK,
    DO_EXIT, /* the task before it becomes current again */
};

struct shape_step {
    enum action action;
    unsigned binary;
};

struct shape_size {
    uint64_t forks, maps, samples;
};

enum {
    LANES_MAX = 40,
    RESIDENTS_MAX = 200,
    STEPS_MAX = 24
};

struct shape {
    const char *name;
    const char *summary;
    struct shape_size size;
    unsigned parent;     /* its binary */
    unsigned lanes;      /* sequences under way at once */
    unsigned residents;  /* children that outlive the trace, and start the sequences */
    bool has_jit;        /* the parent's maps are anonymous code */
    bool is_system_wide; /* flagged forks for residents, pid reuse, idle and late samples */
    unsigned depth;      /* of its call chains, at most; 0 for none */
    bool splits_maps;    /* so samples spread evenly over a few maps, to fall in every remainder */
    struct shape_step steps[STEPS_MAX];
};

extern struct registry shapes;

/*
 * Whether a server leaks. A collector or a cache makes a sawtooth, so this looks at the floor: the
 * lowest point of each cycle. A leak lifts the floor all the time. Warming up lifts it less and
 * less, and a table that is enlarged lifts it once. The size of the process has no bearing.
 */
#pragma once

#include "base/trend.h"

enum leak_answer {
    LEAK_UNKNOWN,
    LEAK_YES,
    LEAK_NO,
    LEAK_ANSWERS
};

extern const char *const leak_answer_names[LEAK_ANSWERS];

struct leak {
    enum leak_answer answer;
    bool has_rate;
    /* In bytes a second, and never negative. With LEAK_NO, `high` is what could have hidden.
     * `low` is 0 unless the floor kept rising. */
    double rate, low, high;
    double watch_seconds; /* that should settle an unknown answer */
};

/* `footprints` counts from `ready_seconds` on. Threads are the sign of a garbage collector. */
struct leak leak_judge(const struct trend *footprints, double ready_seconds, bool has_threads);

/* Of several runs. Most must agree, so that the medians of their rates bear the answer out. */
enum leak_answer leak_by_vote(size_t yes, size_t no, size_t runs);

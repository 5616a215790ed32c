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

/* Memory that is resident already, so that a leak can fill it and leave the footprint as it is. */
enum leak_hiding_place {
    HIDDEN_NOWHERE,
    HIDDEN_IN_FREE_MEMORY,
    HIDDEN_IN_JAVA_HEAP,
    HIDING_PLACES
};

extern const char *const leak_hiding_place_names[HIDING_PLACES]; /* the first is NULL */

struct leak {
    enum leak_answer answer;
    enum leak_hiding_place hidden_in;
    bool has_rate;
    /* In bytes a second, and never negative. With LEAK_NO, `high` is what could have hidden.
     * `low` is 0 unless the floor kept rising. */
    double rate, low, high;
    double watch_seconds; /* that should settle an unknown answer */
};

/* `trend` counts from `ready_seconds` on. It may have a garbage collector if it has threads. */
struct leak leak_judge(const struct trend *trend, double ready_seconds, bool may_collect);

/*
 * The footprint decides, unless the live heap rises where it does not. Java's heap is often of one
 * size from start to end, and only a full collection would show how much of it is live.
 */
struct leak leak_of_both(struct leak footprint, struct leak heap, bool has_java);

/* Of several runs. Most must agree, so that the medians of their rates bear the answer out. */
enum leak_answer leak_by_vote(size_t yes, size_t no, size_t runs);

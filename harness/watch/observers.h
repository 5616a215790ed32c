/* Those who are told what a watched tree does. Any number of them see the same execution. */
#pragma once

#include "footprint/gauge.h"
#include "process/traps.h"

/* Of a reading. */
enum occasion {
    OCCASION_IN_PASSING, /* no task is about to free memory, and one that is will stop for us */
    OCCASION_MAY_FALL,
    OCCASION_FINAL
};

/* Each function may be NULL. Under the tracer, the member is stopped during the first five. */
struct observer {
    void *context;
    void (*began)(void *context, struct tree *tree, struct member *member);     /* a program */
    void (*releasing)(void *context, struct tree *tree, struct member *member); /* much memory */
    /* Its memory is still there. */
    void (*ending)(void *context, struct tree *tree, struct member *member);
    void (*ended)(void *context, struct tree *tree, struct member *member); /* also by an exec */
    void (*forked)(void *context, struct tree *tree, struct member *child); /* it has not run yet */
    void (*tick)(void *context, struct tree *tree);
    void (*final)(void *context, struct tree *tree); /* the command exits, or is to be stopped */

    /* These are told if the footprint is read. */
    void (*started)(void *context, struct gauge *gauge); /* before any but `began` */
    bool (*wants_reading)(void *context); /* asked at each tick and each trapped call */
    void (*read)(void *context, const struct footprint *footprint, bool is_final);
    /*
     * Asked after each reading, such as whether that is a new peak. If it says yes, the tracer
     * stops every task that runs, reads again, and calls `still` before it lets them go on. The
     * poller cannot stop anything, and calls `still` at once.
     */
    bool (*wants_still)(void *context, const struct footprint *footprint, enum occasion occasion);
    void (*still)(void *context, struct tree *tree, const struct footprint *footprint,
                  bool is_final);

    /* Only the tracer tells of these. */
    void (*task_began)(void *context, pid_t tid); /* it has not run yet */
    void (*task_ended)(void *context, pid_t tid);
    void (*sandboxing)(void *context, struct member *member); /* is about to add a seccomp filter */
    /* Returns whether the signal was the observer's own, and so is not to be delivered. */
    bool (*signalled)(void *context, pid_t tid, int number);
    /* Just before a trapped call. Returns whether `returned` is to be told of it. */
    bool (*calling)(void *context, struct member *member, pid_t tid, const struct trap *trap);
    void (*returned)(void *context, struct member *member, pid_t tid, const struct trap *trap,
                     int64_t result);
};

/* A bit for each observer, by its position. */
typedef uint32_t observer_set;

/* They are told in this order. All zero is none. */
struct observers {
    size_t count;
    struct observer items[8 * sizeof(observer_set)];
};

void observers_add(struct observers *observers, struct observer observer);

#define observers_for_each(observer_, observers)                                                  \
    for (const struct observer *observer_ = (observers)->items; /* NOLINT(*-macro-parentheses) */ \
         (observer_) < (observers)->items + (observers)->count; (observer_)++)

#define TELL(observers, what, ...)                      \
    do {                                                \
        observers_for_each(told, observers) {           \
            if (told->what)                             \
                told->what(told->context, __VA_ARGS__); \
        }                                               \
    } while (0)

bool observers_follow_releases(const struct observers *observers);
bool observers_follow_calls(const struct observers *observers);
bool observers_have_ticks(const struct observers *observers);

bool observers_want_reading(const struct observers *observers);
bool observers_own_signal(const struct observers *observers, pid_t tid, int number);

/* Returns those that are to hear of its return. */
observer_set observers_tell_call(const struct observers *observers, struct member *member,
                                 pid_t tid, const struct trap *trap);
void observers_tell_return(const struct observers *observers, observer_set followers,
                           struct member *member, pid_t tid, const struct trap *trap,
                           int64_t result);

observer_set observers_wanting_still(const struct observers *observers,
                                     const struct footprint *footprint, enum occasion occasion);
void observers_tell_still(const struct observers *observers, observer_set askers, struct tree *tree,
                          const struct footprint *footprint, bool is_final);

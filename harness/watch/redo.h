/* What is left to do of a system call that was interrupted. The task that made it is stopped. */
#pragma once

#include "watch/registers.h"

/* False for a call that has had its effect although it was interrupted. */
bool redo_is_possible(const struct made_call *call);

struct timeout {
    bool is_set;
    bool is_hidden; /* it has one that is not among its arguments, such as a socket's */
    double seconds;
    int64_t result; /* of the call, when they have passed */
};

/* Of a call that ended with EINTR. */
struct timeout redo_timeout(const struct made_call *call, pid_t tid);

/* Gives the call that moves the next piece of what is left, and returns its length; or 0. */
uint64_t redo_rest(const struct made_call *call, pid_t tid, struct made_call *rest);

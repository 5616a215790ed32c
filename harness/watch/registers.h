/* A stopped task's system call, in its registers. Only on x86-64 can they be changed so. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

/* A system call as the program made it. */
struct made_call {
    uint64_t number, arguments[6];
    int64_t result;
};

/* False unless it is on its way back from one. */
bool registers_ended_call(pid_t tid, struct made_call *call);

/* Sets it back to the instruction that it has just made a call with, to make this one. */
bool registers_call_again(pid_t tid, const struct made_call *call);

/* Makes it return from this call: from another, or instead of the one that it `is_set_back` for. */
void registers_return(pid_t tid, const struct made_call *call, bool is_set_back);

/* Makes it return from this call, and no longer count as on its way back from one. */
void registers_return_for_good(pid_t tid, const struct made_call *call);

/* At a trap: makes it carry out this call in place of its own. */
bool registers_replace_call(pid_t tid, const struct made_call *call);

/* An address below its stack pointer where a signal's frame could go; 0 if there is none. */
uint64_t registers_spare_stack(pid_t tid, size_t bytes);

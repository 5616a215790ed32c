/*
 * Makes a running process stop at its closes from now on. Few programs have a RAM file that a close
 * can end, and to stop at every close would slow a build by a tenth. Only the process itself can
 * add to its filter, so a task that is stopped before a call makes that other call first.
 */
#pragma once

#include "process/traps.h"
#include "watch/registers.h"

/* One task's. All zero is none. */
struct injection {
    uint64_t address; /* below its stack */
    struct made_call call;
    struct closing_filter overwritten;
};

/* At a trap. If it succeeds, the task must go on to that call's return. */
bool injection_start(struct injection *injection, pid_t tid);

/* There. Sets the task back to the call that it meant to make, and says whether ours worked. */
bool injection_finish(struct injection *injection, pid_t tid);

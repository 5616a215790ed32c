/* Real children that hold still while a test looks at them. */
#pragma once

#include "unit.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child ends with the test, even if that fails. */
static inline pid_t fork_tied(void)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static inline int next_status(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, WUNTRACED | __WALL), child);
    return status;
}

/* Returns once the child has called `prepare`, which may be NULL, and stopped. */
static inline pid_t stopped_child(void (*prepare)(void))
{
    pid_t child = fork_tied();
    if (!child) {
        if (prepare)
            prepare();
        raise(SIGSTOP);
        _exit(0);
    }
    int status = next_status(child);
    assert_true(WIFSTOPPED(status));
    return child;
}

/* Returns once it has ended, and leaves it to be reaped. */
static inline void kill_unreaped(pid_t child)
{
    kill(child, SIGKILL);
    waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT);
}

static inline void end_child(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, __WALL);
}

/* For what changes a process for good. `holds` must assert nothing. */
static inline bool holds_in_a_child(bool (*holds)(void))
{
    pid_t child = fork_tied();
    if (!child)
        _exit(!holds());
    return next_status(child) == 0;
}

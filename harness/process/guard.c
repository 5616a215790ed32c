#include "process/guard.h"

#include "base/clock.h"
#include "base/notice.h"
#include "process/proc.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOOK_SECONDS = 1,
    STUCK_LOOKS = 3, /* in one and the same uninterruptible sleep */
    PARENT_DIED = SIGUSR1
};

/* Each is stopped before its children are listed, so that it cannot add to them. */
static void kill_descendants(pid_t command)
{
    struct pids found = {0};
    *array_push(HEAP_ANALYSIS, &found.list) = command;
    for (size_t i = 0; i < found.list.count; i++) {
        kill(found.list.items[i], SIGSTOP);
        proc_children(found.list.items[i], &found);
    }
    kill(-command, SIGKILL);
    array_for_each(const pid_t, pid, &found.list)
        kill(*pid, SIGKILL);
}

static _Noreturn void stand_by(pid_t parent, pid_t command, double deadline)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, PARENT_DIED);
    setpgid(0, 0); /* whoever kills our parent's group must not kill us */
    prctl(PR_SET_PDEATHSIG, PARENT_DIED);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    uint64_t sleep_number = 0;
    for (int looks = 0; getppid() == parent;) {
        sigtimedwait(&wanted, NULL, &(struct timespec){.tv_sec = LOOK_SECONDS});
        uint64_t before = sleep_number;
        sleep_number = proc_sleeps(parent, false);
        looks = proc_state(parent) == 'D' && sleep_number == before ? looks + 1 : 0;
        if (looks >= STUCK_LOOKS && getppid() == parent &&
            (proc_was_told_to_end(parent) || (deadline && clock_seconds() >= deadline))) {
            warn("the command keeps mapbench stuck in the kernel, so both are killed");
            kill(parent, SIGKILL);
            break;
        }
    }
    kill_descendants(command);
    _exit(0);
}

pid_t guard_start(pid_t command, double patience_seconds)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid(), guard = fork();
    if (!guard)
        stand_by(parent, command, patience_seconds ? clock_seconds() + patience_seconds : 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return guard;
}

void guard_end(pid_t guard)
{
    if (guard > 0 && kill(guard, SIGKILL) == 0)
        waitpid(guard, NULL, 0);
}

#include "pages/throttles.h"

#include "base/file.h"
#include "pages/rings.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    LEAST_FAULTS = 2,       /* with one, a task would stop before each fault is over */
    FIRST_SHARE = 8,        /* of the room that is free */
    SPARE_DESCRIPTORS = 64, /* for /proc and for binaries */
};

struct throttle {
    pid_t tid;
    int fd;
    uint64_t faults;
    bool was_used;
};

void throttle_signal_on_overflow(int fd, pid_t tid)
{
    fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid});
    fcntl(fd, F_SETSIG, THROTTLE_SIGNAL);
    fcntl(fd, F_SETFL, O_ASYNC);
}

struct throttles throttles_new(uint64_t room)
{
    return (struct throttles){TABLE_OF(HEAP_READER, struct throttle, fd), room};
}

void throttles_free(struct throttles *throttles)
{
    for (size_t i = 0; i < throttles->tasks.count; i++)
        close(((const struct throttle *)table_at(&throttles->tasks, i))->fd);
    table_free(&throttles->tasks);
}

static uint64_t free_room(const struct throttles *throttles)
{
    return throttles->room - MIN(throttles->room, throttles->granted);
}

static bool leaves_spare_descriptors(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur;
}

void throttles_add(struct throttles *throttles, pid_t tid)
{
    throttles_remove(throttles, tid);
    uint64_t faults = MAX(free_room(throttles) / FIRST_SHARE, LEAST_FAULTS);
    int fd = fault_counter_open(tid, faults);
    if (fd < 0 || !leaves_spare_descriptors(fd)) {
        file_close(fd);
        return;
    }
    *(struct throttle *)table_put(&throttles->tasks, &tid) =
        (struct throttle){tid, fd, faults, true};
    throttles->granted += faults;
    throttle_signal_on_overflow(fd, tid);
}

void throttles_remove(struct throttles *throttles, pid_t tid)
{
    struct throttle *throttle = table_find(&throttles->tasks, &tid);
    if (!throttle)
        return;
    close(throttle->fd);
    throttles->granted -= throttle->faults;
    table_remove(&throttles->tasks, throttle);
}

static void grant(struct throttles *throttles, struct throttle *throttle, uint64_t faults)
{
    faults = MAX(faults, LEAST_FAULTS);
    if (faults == throttle->faults || ioctl(throttle->fd, PERF_EVENT_IOC_PERIOD, &faults) != 0)
        return;
    throttles->granted += faults - throttle->faults;
    throttle->faults = faults;
}

bool throttles_renew(struct throttles *throttles, pid_t tid)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) != 0 || info.si_code != POLL_IN)
        return false;
    struct throttle *throttle = table_find(&throttles->tasks, &tid);
    if (throttle) {
        /* Half of what would be free without it, so that busy tasks end up with equal shares. */
        uint64_t others = throttles->granted - throttle->faults;
        grant(throttles, throttle, (throttles->room - MIN(throttles->room, others)) / 2);
        throttle->was_used = true;
    }
    return true;
}

void throttles_reclaim(struct throttles *throttles)
{
    for (size_t i = 0; i < throttles->tasks.count; i++) {
        struct throttle *throttle = table_at(&throttles->tasks, i);
        if (!throttle->was_used && free_room(throttles) < throttles->room / 2)
            grant(throttles, throttle, LEAST_FAULTS);
        throttle->was_used = false;
    }
}

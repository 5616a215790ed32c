/*
 * Takes the place of libc's clocks and sleeps in one test program. Time passes only when the test
 * or the code under test waits, and only once every descendant has come to rest. So a minute takes
 * no time, and a busy machine changes nothing.
 */
#pragma once

#include "unit.h"

#include "base/file.h"
#include "process/proc.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define assert_between(value, low, high) \
    assert_in_range(llround((value)*1e6), llround((low)*1e6), llround((high)*1e6))
#define assert_seconds(value, wanted) assert_between(value, wanted, (wanted) + 1e-4)

static struct {
    double seconds, own_cpu_seconds;
    double others_cpu_seconds; /* is added to what each process has really used */
} simulated = {1000};

int clock_gettime(clockid_t clock, struct timespec *time)
{
    double seconds = clock == CLOCK_MONOTONIC ? simulated.seconds : simulated.own_cpu_seconds;
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_THREAD_CPUTIME_ID) {
        int result = (int)syscall(SYS_clock_gettime, clock, time);
        if (result || clock >= 0)
            return result;
        seconds = (double)time->tv_sec + (double)time->tv_nsec / 1e9 + simulated.others_cpu_seconds;
    }
    *time = (struct timespec){(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    return 0;
}

/* A task's state says that it sleeps a little before it does. This file waits until it is so. */
static inline struct short_text call_of(pid_t tid)
{
    struct short_text call = {0};
    file_read_path(proc_path(tid, "syscall").text, call.text, sizeof call.text - 1);
    return call;
}

static inline bool is_off_the_cpu(pid_t tid)
{
    return !starts_with(call_of(tid).text, "running");
}

/* As opposed to a sleep that ends by itself, such as for a file system's server. */
static inline bool waits_for_the_test(pid_t tid)
{
    static const long waits[] = {
#ifdef __x86_64__
        SYS_pause,           SYS_epoll_wait,
#endif
        SYS_ppoll,           SYS_wait4,          SYS_write,        SYS_writev,
        SYS_semtimedop,      SYS_epoll_pwait,    SYS_epoll_pwait2, SYS_rt_sigtimedwait,
        SYS_clock_nanosleep, SYS_restart_syscall};
    struct short_text call = call_of(tid);
    char *arguments;
    long number = strtol(call.text, &arguments, 10);
    if (arguments == call.text)
        return false;
    for (size_t i = 0; i < LENGTH(waits); i++)
        if (number == waits[i])
            return true;
    strtoull(arguments, &arguments, 16);
    strtoull(arguments, &arguments, 16);
    return number == SYS_read && strtoull(arguments, NULL, 16) == 1; /* a cue */
}

static inline bool is_at_rest(pid_t tid, char state)
{
    if (state == 't' || state == 'T')
        return is_off_the_cpu(tid);
    return state == 'Z' || (state == 'S' && waits_for_the_test(tid));
}

/* Adds up how often they have slept. False if one has not come to rest. */
static inline bool descendants_rest(pid_t pid, uint64_t *sleeps)
{
    struct pids children = {0}, threads = {0};
    bool rests = true;
    proc_children(pid, &children);
    array_for_each(const pid_t, child, &children.list) {
        proc_threads(*child, &threads);
        rests = rests && descendants_rest(*child, sleeps);
    }
    array_for_each(const pid_t, tid, &threads.list) {
        char state = proc_state(*tid);
        rests = rests && is_at_rest(*tid, state);
        *sleeps += state == 'Z' ? 1 : proc_sleeps(*tid, false) << 16;
    }
    array_free(HEAP_ANALYSIS, &children.list);
    array_free(HEAP_ANALYSIS, &threads.list);
    return rests;
}

/* It takes two looks, as one of them may wake another that was looked at already. */
static inline void await_rest(void)
{
    for (;; nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL)) {
        uint64_t first = 0, second = 0;
        if (descendants_rest(getpid(), &first) && descendants_rest(getpid(), &second) &&
            first == second)
            return;
    }
}

int usleep(useconds_t microseconds)
{
    await_rest();
    simulated.seconds += microseconds / 1e6;
    return 0;
}

int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    if (!sigismember(set, SIGCHLD)) /* the guard, which has a clock of its own */
        return (int)syscall(SYS_rt_sigtimedwait, set, info, timeout, NSIG / 8);
    await_rest();
    *info = (siginfo_t){0};
    waitid(P_ALL, 0, info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL);
    if (info->si_pid)
        return SIGCHLD;
    simulated.seconds += (double)timeout->tv_sec + (double)(timeout->tv_nsec + 2) / 1e9;
    errno = EAGAIN;
    return -1;
}

/* At the start of a test. Orphans come to us from then on, so that they too are waited for. */
static inline void simulate_time(void)
{
    pid_t child = fork();
    if (!child)
        _exit(raise(SIGSTOP));
    waitpid(child, NULL, WUNTRACED);
    bool can_watch = *call_of(child).text && ptrace(PTRACE_SEIZE, child, 0, 0) == 0;
    kill(child, SIGKILL);
    while (waitpid(child, NULL, 0) > 0)
        continue;
    if (!can_watch) {
        print_message("this system has no ptrace, or does not say what a task waits for\n");
        skip();
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    simulated.seconds = 1000;
    simulated.others_cpu_seconds = 0;
}

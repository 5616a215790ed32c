/* Ways in which a program is hard on its watcher. The first argument names one. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1L << 20)

static char *fill(size_t bytes)
{
    return memset(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
                  bytes);
}

static int status_of(long child)
{
    int status;
    return waitpid((pid_t)child, &status, 0) == child ? status != 0 : 1;
}

static int traces_itself(void)
{
    pid_t child = fork();
    if (!child)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
    return status_of(child);
}

static int clones_untraced(void)
{
    char *page = fill(4096);
    long child = syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0);
    if (!child)
        _exit(munmap(page, 4096) != 0);
    return status_of(child);
}

static int strict_by_prctl(void)
{
    return (int)syscall(SYS_exit, prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0);
}

static int strict_by_seccomp(void)
{
    return (int)syscall(SYS_exit, syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL) != 0);
}

static int is_refused(unsigned verdict)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 0, 1),
                                 BPF_STMT(BPF_RET, verdict), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
    return syscall(SYS_getppid) < 0 && errno == ENOSYS;
}

static int has_trace_rule(void)
{
    return !is_refused(SECCOMP_RET_TRACE);
}

/* As libseccomp does, it first sees whether the call exists. */
static int has_sandbox(void)
{
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == 0 ||
           syscall(SYS_clone3, NULL, 0) == 0 || !is_refused(SECCOMP_RET_ERRNO | ENOSYS);
}

static volatile sig_atomic_t was_signalled;

static void on_signal(int number)
{
    was_signalled = number;
}

static int handles_ttin(void)
{
    signal(SIGTTIN, on_signal);
    kill(getpid(), SIGTTIN);
    return was_signalled != SIGTTIN;
}

/* A child that stayed stopped would keep the pipe open for ever. */
static int kills_forkers(void)
{
    for (unsigned round = 0; round < 60; round++) {
        int ends[2];
        pid_t forker = pipe(ends) == 0 ? fork() : -1;
        if (!forker) {
            signal(SIGCHLD, SIG_IGN);
            while (fork())
                continue;
            _exit(0);
        }
        close(ends[1]);
        usleep(1000 + round * 37 % 2000);
        if (forker < 0 || kill(forker, SIGKILL) != 0 || !status_of(forker) ||
            read(ends[0], &round, 1) != 0)
            return 1;
        close(ends[0]);
    }
    return 0;
}

static void *answer_forks(void *context)
{
    int faults = *(int *)context;
    struct uffd_msg message;
    for (size_t bytes = 4 * MIB; poll(&(struct pollfd){faults, POLLIN, 0}, 1, -1); bytes *= 2) {
        munmap(fill(bytes), bytes); /* a new peak, while the fork waits for this thread */
        if (read(faults, &message, sizeof message) > 0)
            close((int)message.arg.fork.ufd);
    }
    return NULL;
}

static int fork_waits_for_thread(void)
{
    static int faults;
    pthread_t thread;
    faults = (int)syscall(SYS_userfaultfd, O_NONBLOCK | UFFD_USER_MODE_ONLY);
    struct uffdio_register range = {{(size_t)fill(MIB), MIB}, UFFDIO_REGISTER_MODE_MISSING, 0};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API, UFFD_FEATURE_EVENT_FORK, 0}) ||
        ioctl(faults, UFFDIO_REGISTER, &range) || pthread_create(&thread, 0, answer_forks, &faults))
        exit(77);
    pid_t child = fork();
    if (!child)
        _exit(0);
    return status_of(child);
}

static int stops_often(void)
{
    for (int i = 0; i < 5000; i++)
        madvise(NULL, 0, MADV_DONTNEED);
    return 0;
}

static void await_read_of_first_thread(void)
{
    for (char call[16] = ""; strtol(call, NULL, 10) != SYS_read || !strchr(call, ' ');) {
        int fd = open("/proc/self/syscall", O_RDONLY);
        if (read(fd, memset(call, 0, sizeof call), sizeof call - 1) <= 0 || close(fd) != 0)
            abort();
    }
}

static void *signal_then_write(void *end)
{
    await_read_of_first_thread();
    tgkill(getpid(), getpid(), SIGWINCH);
    await_read_of_first_thread();
    return write(*(int *)end, "", 1) == 1 ? NULL : end;
}

static int waits_on_socket(void)
{
    static int ends[2];
    pthread_t other;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){600, 0}, sizeof(struct timeval));
    pthread_create(&other, NULL, signal_then_write, &ends[1]);
    return read(ends[0], &(char){0}, 1) != 1;
}

static int fills(void)
{
    return !fill(32 * MIB);
}

int main(int count, char **words)
{
#define WAY(name)                                  \
    if (count > 1 && strcmp(words[1], #name) == 0) \
    return puts("begun") < 0 || fflush(stdout) || name()
    WAY(traces_itself);
    WAY(clones_untraced);
    WAY(strict_by_prctl);
    WAY(strict_by_seccomp);
    WAY(has_trace_rule);
    WAY(has_sandbox);
    WAY(handles_ttin);
    WAY(kills_forkers);
    WAY(fork_waits_for_thread);
    WAY(stops_often);
    WAY(waits_on_socket);
    WAY(fills);
    return 2;
}

#include "measure/launch.h"

#include "base/file.h"
#include "base/text.h"
#include "measure/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The latest child, which leads its own process group. */
static volatile sig_atomic_t group;

static sigset_t only_sigchld(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

static void redirect(int from, int to)
{
    dup2(from >= 0 ? from : open("/dev/null", O_RDWR | O_CLOEXEC), to);
}

static void prepare_child(const struct launch *launch)
{
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < LENGTH(handled); i++)
        signal(handled[i], SIG_DFL);
    sigset_t blocked = only_sigchld();
    sigprocmask(SIG_UNBLOCK, &blocked, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    redirect(launch->input, STDIN_FILENO);
    redirect(launch->output, STDOUT_FILENO);
    redirect(launch->errors, STDERR_FILENO);
    if (launch->shared_fd)
        fcntl(launch->shared_fd, F_SETFD, 0);
    for (size_t i = 0; i < SETTINGS_MAX; i++)
        if (launch->settings[i])
            putenv((char *)launch->settings[i]); /* glibc unsets a name without a value */
    if (launch->steady) {
        personality((unsigned)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    }
}

/* The child waits on `channel` for a byte, and answers only if its exec fails. */
static _Noreturn void become_child(const struct launch *launch, int channel)
{
    char go;
    prepare_child(launch);
    if (read(channel, &go, 1) == 1) {
        execvp(launch->argv[0], (char *const *)launch->argv);
        int code = errno;
        file_write_all(channel, &code, sizeof code);
    }
    _exit(127);
}

static const char *advice_for(const char *program, int code)
{
    if (code != ENOENT)
        return "";
    if (strchr(program, '='))
        return "; to set a variable, put env before it";
    if (!strchr(program, '/') && access(program, X_OK) == 0)
        return "; for the one in this folder, put ./ before it";
    return "; if it is only part of a command or path, quote the whole";
}

static bool release_child(const struct launch *launch, int channel, double *started,
                          struct error *error)
{
    if (launch->ptrace_options && ptrace(PTRACE_SEIZE, (pid_t)group, 0,
                                         (long)(launch->ptrace_options | PTRACE_O_EXITKILL)) != 0)
        return fail_measurement(error,
                                "cannot follow %s with ptrace: %s; run outside any debugger "
                                "or sandbox that forbids it",
                                launch->argv[0], strerror(errno));
    if (started)
        *started = clock_seconds();
    int code;
    if (file_write_all(channel, "", 1) && read(channel, &code, sizeof code) == sizeof code)
        return fail_measurement(error, "cannot run %s: %s%s", launch->argv[0], strerror(code),
                                launch->ptrace_options ? advice_for(launch->argv[0], code) : "");
    return true;
}

pid_t launch_start(const struct launch *launch, double *started, struct error *error)
{
    sigset_t blocked = only_sigchld();
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    fflush(stdout);

    int channel[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 ? fork() : -1;
    if (pid == 0) {
        close(channel[0]);
        become_child(launch, channel[1]);
    }
    if (pid < 0)
        error_set(error, ERROR_MEASUREMENT, "cannot start %s: %s", launch->argv[0],
                  strerror(errno));
    file_close(channel[1]);
    if (pid > 0) {
        setpgid(pid, pid);
        group = pid;
        if (!release_child(launch, channel[0], started, error)) {
            launch_finish();
            pid = -1;
        }
    }
    file_close(channel[0]);
    return pid;
}

pid_t launch_wait(double deadline, int *status, struct rusage *usage)
{
    sigset_t wanted = only_sigchld();
    for (;;) {
        double left = MIN(deadline - clock_seconds(), 60);
        if (left <= 0)
            return 0;
        pid_t pid = wait4(-1, status, WNOHANG | __WALL, usage);
        if (pid != 0)
            return pid;
        long nanoseconds = (long)(left * 1e9);
        sigtimedwait(&wanted, NULL,
                     &(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000});
    }
}

void launch_finish(void)
{
    if (!group)
        return;
    kill(-group, SIGKILL);
    int status;
    /* A tracee stops once more on its way out. */
    for (pid_t pid; (pid = waitpid(-group, &status, __WALL)) > 0;)
        if (WIFSTOPPED(status))
            ptrace(PTRACE_CONT, pid, 0, 0);
    group = 0;
}

bool launch_run(const struct launch *launch, int *status, struct error *error)
{
    pid_t child = launch_start(launch, NULL, error);
    if (child < 0)
        return false;
    pid_t ended;
    do
        ended = launch_wait(INFINITY, status, NULL);
    while (ended > 0 && ended != child);
    launch_finish();
    return ended == child || fail_measurement(error, "lost track of %s", launch->argv[0]);
}

void launch_interrupt(void)
{
    if (!group)
        return;
    kill(-group, SIGTERM);
    for (int tries = 0; tries < 50 && waitpid(group, NULL, WNOHANG) == 0; tries++)
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    launch_finish();
}

bool launch_check(const char *name, int status, int errors, struct error *error)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return true;
    if (WIFEXITED(status))
        error_set(error, ERROR_MEASUREMENT, "%s failed with exit status %d", name,
                  WEXITSTATUS(status));
    else
        error_set(error, ERROR_MEASUREMENT, "%s was killed by signal %d (%s)%s", name,
                  WTERMSIG(status), strsignal(WTERMSIG(status)),
                  WTERMSIG(status) == SIGKILL ? ", perhaps for lack of memory" : "");

    char tail[400];
    off_t size = errors < 0 ? 0 : lseek(errors, 0, SEEK_END);
    ssize_t length = size <= 0 ? 0
                               : file_read_at(errors, tail, sizeof tail,
                                              (uint64_t)MAX(size - (off_t)sizeof tail, 0));
    for (ssize_t i = 0; i < length; i++)
        if (tail[i] == '\n' || tail[i] == '\0')
            tail[i] = ' ';
    if (length > 0)
        text_append(error->text, sizeof error->text, "; it said: %.*s", (int)length, tail);
    return false;
}

void launch_first_line(const char *const *argv, char *line, size_t size)
{
    struct error ignored;
    int status, output = file_open_scratch(&ignored);
    struct launch launch = {.argv = argv, .input = -1, .output = output, .errors = -1};
    bool ran = output >= 0 && launch_run(&launch, &status, &ignored) && status == 0;
    ssize_t length = ran ? file_read_at(output, line, size - 1, 0) : 0;
    line[MAX(length, 0)] = '\0';
    line[strcspn(line, "\n")] = '\0';
    file_close(output);
}

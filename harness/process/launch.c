#include "process/launch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "process/descriptors.h"
#include "process/guard.h"
#include "process/traps.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHEAP_SWEEP_SECONDS 10e-6
#define SWEEP_SECONDS_MAX 2e-3
#define IDLE_PER_SWEEP 4

/* Unfinished children, as kill takes them: negative for one that leads a process group. */
static volatile sig_atomic_t targets[2];
static pid_t guards[LENGTH(targets)];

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
    /* One of these that is ignored was so before mapbench started, and stays so. */
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    for (size_t i = 0; i < LENGTH(handled); i++)
        if (signal(handled[i], SIG_DFL) == SIG_IGN && handled[i] != launch->stop_signal)
            signal(handled[i], SIG_IGN);
    signal(SIGXFSZ, SIG_DFL);
    sigset_t blocked = only_sigchld();
    sigprocmask(SIG_UNBLOCK, &blocked, NULL);
    if (!launch->in_foreground)
        setpgid(0, 0);
    if (!launch->is_guarded) /* or its guard would not find its descendants */
        prctl(PR_SET_PDEATHSIG, SIGKILL);

    redirect(launch->input, STDIN_FILENO);
    redirect(launch->output, STDOUT_FILENO);
    redirect(launch->errors, STDERR_FILENO);
    if (launch->shared_fd)
        fcntl(launch->shared_fd, F_SETFD, 0);
    for (const char *const *setting = launch->settings; setting && *setting; setting++)
        putenv((char *)*setting); /* glibc unsets a name without a value */
    if (launch->steady) {
        personality((unsigned)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    }
}

/*
 * The child waits on `channel` to hear whether it is traced, and says whether it has set its traps.
 * After that it answers only if its exec fails.
 */
static _Noreturn void become_child(const struct launch *launch, int channel)
{
    bool is_traced;
    prepare_child(launch);
    descriptors_restore_limit();
    if (read(channel, &is_traced, 1) == 1) {
        bool has_traps = is_traced && launch->ptrace_options & PTRACE_O_TRACESECCOMP &&
                         traps_install(launch->traps_paging);
        file_write_all(channel, &has_traps, 1);
        if (!launch->folder || chdir(launch->folder) == 0)
            execvp(launch->argv[0], (char *const *)launch->argv);
        int code = errno;
        file_write_all(channel, &code, sizeof code);
    }
    _exit(127);
}

/* Lets it through the traps of its own execs, one for each folder of PATH that it tries. */
static void await_exec(pid_t pid)
{
    siginfo_t info;
    while (waitid(P_PID, (id_t)pid, &info, WSTOPPED | WEXITED | WNOWAIT) == 0 &&
           info.si_code == CLD_TRAPPED && info.si_status >> 8 != PTRACE_EVENT_EXEC &&
           info.si_status >> 8 != PTRACE_EVENT_EXIT)
        ptrace(PTRACE_CONT, pid, 0, (long)(info.si_status >> 8 ? 0 : info.si_status));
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

static bool release_child(const struct launch *launch, int channel, struct child *child,
                          struct error *error)
{
    child->is_traced =
        launch->ptrace_options && ptrace(PTRACE_SEIZE, child->pid, 0,
                                         (long)(launch->ptrace_options | PTRACE_O_EXITKILL)) == 0;
    if (launch->ptrace_options && !child->is_traced && !launch->may_go_untraced)
        return fail_measurement(error,
                                "cannot follow %s with ptrace: %s; run outside any debugger "
                                "or sandbox that forbids it",
                                launch->argv[0], strerror(errno));
    child->started = clock_seconds();
    int code;
    bool is_waiting =
        file_write_all(channel, &child->is_traced, 1) && read(channel, &child->has_traps, 1) == 1;
    if (is_waiting && child->has_traps)
        await_exec(child->pid);
    if (is_waiting && read(channel, &code, sizeof code) == sizeof code)
        return fail_measurement(error, "cannot run %s: %s%s", launch->argv[0], strerror(code),
                                launch->ptrace_options ? advice_for(launch->argv[0], code) : "");
    return true;
}

bool launch_start(const struct launch *launch, struct child *child, struct error *error)
{
    sigset_t blocked = only_sigchld();
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    fflush(NULL);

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
    *child = (struct child){.pid = pid};
    if (pid > 0 && !launch->in_foreground)
        setpgid(pid, pid);
    size_t slot = targets[0] != 0;
    if (pid > 0)
        targets[slot] = launch->in_foreground ? pid : -pid;
    if (pid > 0 && launch->is_guarded)
        guards[slot] = guard_start(pid, launch->patience_seconds);
    bool started = pid > 0 && release_child(launch, channel[0], child, error);
    if (!started)
        launch_finish(pid);
    file_close(channel[0]);
    return started;
}

/* The kernel sums usage over all threads, so it is asked only at an exec and a process's end. */
static pid_t take_change(idtype_t kind, pid_t tid, int *status, struct rusage *usage)
{
    siginfo_t info = {0};
    if (waitid(kind, (id_t)tid, &info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0)
        return -1;
    if (!info.si_pid)
        return 0;
    bool is_stop = info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED;
    bool has_usage = is_stop ? info.si_status >> 8 == PTRACE_EVENT_EXEC
                             : tgkill(info.si_pid, info.si_pid, 0) == 0 || errno == EPERM;
    if (usage)
        *usage = (struct rusage){0};
    return wait4(info.si_pid, status, WNOHANG | WUNTRACED | __WALL, has_usage ? usage : NULL);
}

/*
 * Waiting for anyone takes the kernel a look at every tracee. So the task that a SIGCHLD names is
 * asked first. Signals merge, so a sweep of all is owed too, but those get only part of the time.
 */
pid_t launch_wait(double deadline, int *status, struct rusage *usage)
{
    static double next_sweep;
    static bool owes_sweep = true;
    sigset_t wanted = only_sigchld();
    for (double now; (now = clock_seconds()) < deadline;) {
        if (owes_sweep && now >= next_sweep) {
            pid_t pid = take_change(P_ALL, 0, status, usage);
            double cost = clock_seconds() - now;
            if (pid != 0)
                return pid;
            owes_sweep = false;
            next_sweep = cost < CHEAP_SWEEP_SECONDS
                             ? 0
                             : now + MIN(cost * IDLE_PER_SWEEP, SWEEP_SECONDS_MAX);
        }
        long nanoseconds =
            (long)(MIN((owes_sweep ? MIN(next_sweep, deadline) : deadline) - now, 1) * 1e9);
        siginfo_t info;
        bool is_told = sigtimedwait(&wanted, &info,
                                    &(struct timespec){nanoseconds / 1000000000,
                                                       nanoseconds % 1000000000}) > 0;
        owes_sweep = true;
        if (is_told && info.si_pid > 0 && take_change(P_PID, info.si_pid, status, usage) > 0)
            return info.si_pid;
    }
    return 0;
}

bool launch_can_await(pid_t tid)
{
    return waitid(P_PID, (id_t)tid, &(siginfo_t){0},
                  WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) == 0;
}

bool launch_has_started(pid_t pid)
{
    bool has = false;
    for (size_t slot = 0; slot < LENGTH(targets); slot++)
        has |= abs(targets[slot]) == pid || guards[slot] == pid;
    return has;
}

bool launch_is_silent(pid_t tid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)tid, &info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0 ||
           !info.si_pid;
}

void launch_trim_errors(int errors)
{
    const off_t kept = 64 << 10;
    struct stat status;
    if (errors >= 0 && fstat(errors, &status) == 0 && status.st_blocks * S_BLKSIZE > 2 * kept)
        fallocate(errors, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, status.st_size - kept);
}

void launch_finish(pid_t child)
{
    size_t slot = abs(targets[0]) != child;
    pid_t target = targets[slot];
    if (abs(target) != child || !child)
        return;
    int status;
    /* A lone child that was reaped may already have lost its pid to a stranger. */
    if (target < 0 || waitpid(target, &status, WNOHANG) == 0)
        kill(target, SIGKILL);
    /* A tracee stops once more on its way out. */
    for (pid_t pid; (pid = waitpid(target, &status, __WALL)) > 0;)
        if (WIFSTOPPED(status))
            ptrace(PTRACE_CONT, pid, 0, 0);
    guard_end(guards[slot]);
    targets[slot] = guards[slot] = 0;
}

bool launch_run(const struct launch *launch, int *status, struct error *error)
{
    struct child child;
    if (!launch_start(launch, &child, error))
        return false;
    pid_t ended;
    do
        ended = waitpid(child.pid, status, launch->in_foreground ? 0 : WUNTRACED);
    while (ended < 0 ? errno == EINTR : WIFSTOPPED(*status) && WSTOPSIG(*status) == SIGSTOP);
    launch_finish(child.pid);
    return ended == child.pid || fail_measurement(error, "lost track of %s", launch->argv[0]);
}

/*
 * Waits half a second at most for the group or process to be gone, letting tracees go on meanwhile.
 * One that the watcher was holding reports nothing more, and ends when we do.
 */
static void await_end_briefly(pid_t target)
{
    for (double deadline = clock_seconds() + 0.5; clock_seconds() < deadline;) {
        int status;
        pid_t pid = waitpid(target, &status, WNOHANG | __WALL);
        if (pid < 0)
            return;
        if (!pid)
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        else if (WIFSTOPPED(status))
            ptrace(PTRACE_CONT, pid, 0,
                   (long)(status >> 16 || WSTOPSIG(status) > SIGRTMAX ? 0 : WSTOPSIG(status)));
    }
}

void launch_interrupt(void)
{
    for (size_t slot = 0; slot < LENGTH(targets); slot++) {
        pid_t target = targets[slot];
        if (!target)
            continue;
        kill(target, SIGTERM);
        await_end_briefly(target);
        /* A lone child that was reaped may already have lost its pid to a stranger. */
        if (target < 0 || waitpid(target, NULL, WNOHANG) == 0)
            kill(target, SIGKILL);
        await_end_briefly(target);
    }
}

static void signal_groups(int number)
{
    for (size_t slot = 0; slot < LENGTH(targets); slot++)
        if (targets[slot] < 0)
            kill(targets[slot], number);
}

/* SIGSTOP, since a command that ignored SIGTSTP would work on unseen. */
void launch_suspend(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    struct sigaction own;
    signal_groups(SIGSTOP);
    double before = clock_seconds();
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &own);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &own, NULL);
    clock_set_back(before);
    signal_groups(SIGCONT);
}

bool launch_check(const char *name, int status, int errors, struct error *error)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return true;
    if (WIFSTOPPED(status))
        return fail_measurement(
            error, "%s %s", name,
            WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU
                ? "tried to use the terminal, which it does not have; give it its input in a file"
                : "was stopped by a signal");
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

bool launch_to_success(struct launch launch, const char *name, struct error *error)
{
    int status;
    launch.errors = file_open_in_memory(error);
    bool succeeded = launch.errors >= 0 && launch_run(&launch, &status, error) &&
                     launch_check(name, status, launch.errors, error);
    file_close(launch.errors);
    return succeeded;
}

bool launch_for_lines(const char *const *argv, struct words *lines, struct error *error)
{
    int output = file_open_in_memory(error);
    if (output < 0)
        return false;
    bool succeeded = launch_to_success((struct launch){.argv = argv, .input = -1, .output = output},
                                       argv[0], error);
    FILE *file = heap_checked(fdopen(output, "r"));
    rewind(file);
    char *line = NULL;
    for (size_t size = 0; succeeded && getline(&line, &size, file) > 0;)
        words_format(lines, "%.*s", (int)strcspn(line, "\n"), line);
    free(line);
    fclose(file);
    return succeeded;
}

bool launch_finds(const char *program)
{
    for (const char *folder = getenv("PATH"); folder && *folder; folder += *folder == ':') {
        int length = (int)strcspn(folder, ":");
        if (access(path_of("%.*s/%s", length, folder, program).text, X_OK) == 0)
            return true;
        folder += length;
    }
    return false;
}

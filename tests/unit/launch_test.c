/* How children start and end. They wait on pipes, and /proc says what they were given. */
#include "unit.h"

#include "base/clock.h"
#include "base/file.h"
#include "process/descriptors.h"
#include "process/launch.h"
#include "process/proc.h"
#include "stopped_child.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SHELL(script) ARGV("sh", "-c", script)

static struct error error;
static int input[2], output[2];

static int set_up(void **state)
{
    (void)state;
    error = (struct error){0};
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGTERM, SIG_DFL);
    return pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC);
}

static int tear_down(void **state)
{
    (void)state;
    close(input[0]), close(input[1]), close(output[0]), file_close(output[1]);
    return 0;
}

static struct child start(struct launch launch)
{
    struct child child;
    launch.input = input[0], launch.output = output[1], launch.errors = -1;
    assert_true(launch_start(&launch, &child, &error));
    return child;
}

static char next_byte(void)
{
    char byte = 0;
    assert_true(read(output[0], &byte, 1) >= 0);
    return byte;
}

/* Returns once it runs. It goes on until its input ends. */
static pid_t start_cat(struct launch launch)
{
    launch.argv = ARGV("cat");
    pid_t pid = start(launch).pid;
    assert_true(write(input[1], "x", 1) == 1 && next_byte() == 'x');
    return pid;
}

/* Returns once all that have the pipe have ended. */
static struct path rest_of_output(void)
{
    struct path text = {""};
    close(output[1]);
    output[1] = -1;
    for (char *at = text.text; (*at = next_byte());)
        at++;
    return text;
}

static void assert_printed(struct launch launch, const char *expected)
{
    int status;
    launch.input = -1, launch.output = launch.errors = output[1];
    assert_true(launch_run(&launch, &status, &error));
    struct path printed = rest_of_output();
    assert_string_equal(printed.text, expected);
}

static void a_child_gets_its_folder_settings_and_descriptors(void **state)
{
    (void)state;
    setenv("DROPPED", "1", true);
    assert_int_equal(dup3(output[1], 9, O_CLOEXEC), 9);
    int status;
    struct launch launch = {SHELL("cat; echo $(pwd -P) $ADDED ${DROPPED-unset} >&9; echo no >&2"),
                            ARGV("ADDED=yes", "DROPPED"),
                            "/proc",
                            -1,
                            -1,
                            -1,
                            .shared_fd = 9};
    assert_true(launch_run(&launch, &status, &error) && status == 0);
    close(9);
    assert_printed((struct launch){SHELL("echo out; echo error >&2")},
                   "/proc yes unset\nout\nerror\n");
}

static void a_missing_stream_is_dev_null(void **state)
{
    (void)state;
    pid_t pid = start_cat((struct launch){0});
    assert_true(file_is_same(proc_descriptor_path(pid, STDERR_FILENO).text, "/dev/null"));
    assert_true(descriptor_is_writable(pid, STDERR_FILENO));
    launch_finish(pid);
}

static void only_signals_that_we_were_given_ignored_stay_so(void **state)
{
    (void)state;
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
    for (size_t stop = 0; stop < LENGTH(numbers); stop++) {
        for (size_t i = 0; i < LENGTH(numbers); i++)
            signal(numbers[i], SIG_IGN);
        pid_t pid = start_cat((struct launch){.stop_signal = numbers[stop]});
        for (size_t i = 0; i < LENGTH(numbers); i++) {
            signal(numbers[i], SIG_DFL);
            assert_int_equal(proc_ignores_signal(pid, numbers[i]),
                             i != stop && numbers[i] != SIGXFSZ);
        }
        launch_finish(pid);
    }
}

static void sigchld_is_neither_ignored_by_us_nor_blocked_in_a_child(void **state)
{
    (void)state;
    signal(SIGCHLD, SIG_IGN);
    sigset_t blocked;
    assert_printed((struct launch){ARGV("grep", "SigBlk", "/proc/self/status")},
                   "SigBlk:\t0000000000000000\n");
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    assert_true(sigismember(&blocked, SIGCHLD));
}

static bool can_fix_addresses(void)
{
    return personality(ADDR_NO_RANDOMIZE) >= 0;
}

static void a_steady_child_has_fixed_addresses_and_no_huge_pages(void **state)
{
    (void)state;
    struct resident own = {0}, steady, plain;
    pid_t first = start_cat((struct launch){.steady = true});
    assert_true(proc_resident(first, &steady) && !steady.has_huge_pages);
    if (holds_in_a_child(can_fix_addresses))
        assert_true(proc_personality(first) & ADDR_NO_RANDOMIZE);
    launch_finish(first);
    pid_t second = start_cat((struct launch){0});
    assert_true(proc_resident(second, &plain) && proc_resident(getpid(), &own));
    assert_int_equal(plain.has_huge_pages, own.has_huge_pages);
    assert_int_equal(proc_personality(second), proc_personality(getpid()));
    launch_finish(second);
}

static bool gives_the_first_limit(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 200});
    descriptors_raise_limit();
    return launch_to_success((struct launch){SHELL("[ $(ulimit -n) = 100 ]")}, "sh", &error);
}

static void a_child_has_the_limit_on_descriptors_that_we_were_given(void **state)
{
    (void)state;
    assert_true(holds_in_a_child(gives_the_first_limit));
}

static void two_children_are_finished_apart(void **state)
{
    (void)state;
    double before = clock_seconds();
    struct child leader = start((struct launch){ARGV("cat")}),
                 lone = start((struct launch){ARGV("cat"), .in_foreground = true});
    assert_true(before <= leader.started && leader.started <= lone.started);
    assert_true(!leader.is_traced && !leader.has_traps);
    assert_true(getpgid(leader.pid) == leader.pid && getpgid(lone.pid) == getpgrp());
    assert_true(launch_has_started(leader.pid) && launch_has_started(lone.pid));
    launch_finish(1 << 23); /* nobody's */
    assert_true(launch_can_await(lone.pid) && launch_is_silent(lone.pid));
    launch_finish(lone.pid);
    assert_false(launch_can_await(lone.pid) || launch_has_started(lone.pid));
    assert_true(launch_is_silent(lone.pid) && launch_is_silent(leader.pid));
    assert_true(launch_can_await(leader.pid));
    launch_finish(leader.pid);
    assert_false(launch_can_await(leader.pid) || launch_has_started(leader.pid));
}

static void what_a_child_leaves_in_its_group_ends_with_it(void **state)
{
    (void)state;
    int status;
    struct launch launch = {SHELL("cat <&2 & exit 3"), .output = output[1], .errors = input[0]};
    assert_true(launch_run(&launch, &status, &error));
    assert_int_equal(status, W_EXITCODE(3, 0));
    assert_false(*rest_of_output().text);
}

static void a_wait_reports_each_change_once_and_usage_only_at_the_end(void **state)
{
    (void)state;
    int status;
    struct rusage usage = {.ru_maxrss = 1};
    pid_t pid = start_cat((struct launch){0});
    assert_int_equal(launch_wait(clock_seconds() + 0.001, &status, &usage), 0);
    kill(pid, SIGSTOP);
    assert_int_equal(launch_wait(INFINITY, &status, &usage), pid);
    assert_true(WIFSTOPPED(status) && !usage.ru_maxrss && launch_is_silent(pid));
    kill_unreaped(pid);
    assert_true(!launch_is_silent(pid) && launch_can_await(pid));
    assert_int_equal(launch_wait(INFINITY, &status, &usage), pid);
    assert_true(status == SIGKILL && usage.ru_maxrss);
    assert_int_equal(launch_wait(INFINITY, &status, NULL), -1);
    launch_finish(pid);
}

static void changes_whose_signals_have_merged_are_all_reported(void **state)
{
    (void)state;
    int status;
    pid_t first = start_cat((struct launch){0}), second = start_cat((struct launch){0});
    launch_wait(clock_seconds() + 0.001, &status, NULL);
    kill_unreaped(first), kill_unreaped(second);
    pid_t sum = launch_wait(INFINITY, &status, NULL);
    assert_int_equal(sum + launch_wait(INFINITY, &status, NULL), first + second);
    launch_finish(first), launch_finish(second);
}

static bool can_trace_and_filter(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    pid_t child = stopped_child(NULL);
    bool can_trace = ptrace(PTRACE_SEIZE, child, 0, 0) == 0;
    end_child(child);
    return can_trace && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0;
}

static void need_tracing(void)
{
    if (!holds_in_a_child(can_trace_and_filter)) {
        print_message("ptrace or seccomp is forbidden here\n");
        skip();
    }
}

static void a_traced_child_is_first_seen_at_its_exec(void **state)
{
    (void)state;
    need_tracing();
    for (int traps = false; traps <= true; traps++) {
        int status;
        struct rusage usage;
        struct child child = start(
            (struct launch){ARGV("cat"), .ptrace_options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                                                           (traps ? PTRACE_O_TRACESECCOMP : 0)});
        assert_true(child.is_traced && child.has_traps == traps);
        assert_int_equal(launch_wait(INFINITY, &status, &usage), child.pid);
        assert_true(status >> 16 == PTRACE_EVENT_EXEC && usage.ru_minflt);
        launch_finish(child.pid);
        assert_false(launch_can_await(child.pid));
    }
}

static bool goes_untraced_only_if_it_may(void)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(code), code});
    struct launch launch = {ARGV("true"), .ptrace_options = PTRACE_O_TRACESECCOMP};
    struct child child;
    if (launch_start(&launch, &child, &error) ||
        !starts_with(error.text, "cannot follow true with ptrace: Operation not permitted"))
        return false;
    launch.may_go_untraced = true;
    return launch_start(&launch, &child, &error) && !child.is_traced && !child.has_traps;
}

static void where_ptrace_is_forbidden_a_child_goes_untraced_only_if_it_may(void **state)
{
    (void)state;
    need_tracing();
    assert_true(holds_in_a_child(goes_untraced_only_if_it_may));
}

static void assert_cannot_run(const char *program, unsigned options, const char *reason)
{
    struct child child;
    assert_false(
        launch_start(&(struct launch){ARGV(program), .ptrace_options = options}, &child, &error));
    struct path expected = path_of("cannot run %s: %s", program, reason);
    assert_string_equal(error.text, expected.text);
    assert_false(launch_can_await(child.pid) || launch_has_started(child.pid));
}

static void a_command_that_cannot_run_gets_advice(void **state)
{
    (void)state;
#define MISSING "No such file or directory"
    const unsigned options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    assert_cannot_run("/absent", 0, MISSING);
    need_tracing();
    struct path before = path_of("%s", getenv("PATH"));
    int here = open(".", O_PATH);
    assert_int_equal(chdir("/proc/self") | setenv("PATH", "/absent:/dev", true), 0);
    assert_cannot_run("/dev/null", options, "Permission denied");
    assert_cannot_run("A=b", options, MISSING "; to set a variable, put env before it");
    assert_cannot_run("exe", options, MISSING "; for the one in this folder, put ./ before it");
    assert_cannot_run("absent", options,
                      MISSING "; if it is only part of a command or path, quote the whole");
    assert_int_equal(fchdir(here) | close(here) | setenv("PATH", before.text, true), 0);
}

static void a_missing_folder_keeps_a_child_from_running(void **state)
{
    (void)state;
    assert_false(launch_run(&(struct launch){ARGV("true"), .folder = "/absent"}, NULL, &error));
}

static void a_child_that_stops_for_the_terminal_is_not_waited_for(void **state)
{
    (void)state;
    signal(SIGTTIN, SIG_DFL);
    assert_false(launch_to_success((struct launch){SHELL("kill -TTIN $$")}, "it", &error));
    assert_string_equal(
        error.text,
        "it tried to use the terminal, which it does not have; give it its input in a file");
}

static void a_child_that_is_stopped_by_sigstop_is_waited_for(void **state)
{
    (void)state;
    const char *const *argv = SHELL("(until grep -q '^State:.T' /proc/$$/status; do :; done; "
                                    "kill -CONT $$) & kill -STOP $$");
    assert_true(launch_to_success((struct launch){argv}, "it", &error));
}

static void assert_failure(int status, int errors, const char *text)
{
    assert_false(launch_check("it", status, errors, &error));
    assert_int_equal(error.kind, ERROR_MEASUREMENT);
    assert_string_equal(error.text, text);
}

static void a_failure_names_its_cause(void **state)
{
    (void)state;
    assert_true(launch_check("it", 0, -1, &error));
    assert_failure(W_EXITCODE(3, 0), -1, "it failed with exit status 3");
    assert_failure(SIGTERM, -1, "it was killed by signal 15 (Terminated)");
    assert_failure(SIGKILL, -1, "it was killed by signal 9 (Killed), perhaps for lack of memory");
    assert_failure(W_STOPCODE(SIGTSTP), -1, "it was stopped by a signal");
    assert_false(launch_check("it", W_STOPCODE(SIGTTOU), -1, &error));
    assert_non_null(strstr(error.text, "terminal"));
}

static void a_failure_quotes_the_last_400_bytes_on_one_line(void **state)
{
    (void)state;
    int errors = file_open_in_memory(&error);
    assert_failure(W_EXITCODE(1, 0), errors, "it failed with exit status 1");
    file_write_all(errors, "\na\0b\n", 5);
    assert_failure(W_EXITCODE(1, 0), errors, "it failed with exit status 1; it said:  a b ");
    dprintf(errors, "%0400d", 7);
    assert_failure(W_EXITCODE(1, 0), errors,
                   path_of("it failed with exit status 1; it said: %0400d", 7).text);
    close(errors);
}

static void a_long_file_of_errors_keeps_only_its_end(void **state)
{
    (void)state;
    static char text[MIB];
    int errors = file_open_in_memory(&error);
    file_write_all(errors, memset(text, 'x', sizeof text), sizeof text);
    launch_trim_errors(errors);
    assert_int_equal(file_read_at(errors, text, sizeof text, 0), sizeof text);
    assert_ptr_equal(memchr(text, 'x', sizeof text), text + MIB - 64 * KIB);
    assert_int_equal(text[MIB - 1], 'x');
    close(errors);
}

static void lines_are_taken_only_from_a_program_that_succeeds(void **state)
{
    (void)state;
    struct words lines = {0};
    assert_true(launch_for_lines(SHELL("printf 'a b\\n\\nc'"), &lines, &error));
    assert_false(launch_for_lines(SHELL("echo d; echo why >&2; exit 1"), &lines, &error));
    assert_string_equal(error.text, "sh failed with exit status 1; it said: why ");
    assert_int_equal(lines.list.count, 3);
    assert_true(same_text(lines.list.items[0], "a b") && same_text(lines.list.items[2], "c"));
    words_free(&lines);
}

static bool searches_path(void)
{
    setenv("PATH", "/absent:/proc/self:/dev", true);
    bool is_right = launch_finds("exe") && !launch_finds("null") && !launch_finds("absent");
    unsetenv("PATH");
    return is_right && !launch_finds("exe");
}

static void a_program_is_found_in_any_folder_of_path(void **state)
{
    (void)state;
    assert_true(holds_in_a_child(searches_path));
}

static void an_interrupt_kills_even_children_that_ignore_it(void **state)
{
    (void)state;
    const char *const *stubborn = SHELL("trap '' TERM; echo; exec cat");
    pid_t leader = start((struct launch){stubborn}).pid,
          lone = start((struct launch){stubborn, .in_foreground = true}).pid;
    next_byte(), next_byte();
    double before = clock_seconds();
    launch_interrupt();
    assert_true(clock_seconds() - before >= 2 * 0.49); /* each first had its moment */
    assert_false(*rest_of_output().text);
    launch_finish(leader), launch_finish(lone);
}

static void an_interrupt_first_asks_the_group_to_end(void **state)
{
    (void)state;
    pid_t leader = start_cat((struct launch){0}), witness = fork_tied();
    if (!witness) { /* it sees how a member of the group ends, which we would reap unseen */
        pid_t member = fork_tied();
        if (!member)
            _exit(setpgid(0, leader) || write(output[1], "x", 1) != 1 || pause());
        _exit(next_status(member) != SIGTERM);
    }
    next_byte();
    launch_interrupt();
    assert_int_equal(next_status(witness), 0);
    launch_finish(leader);
}

static void await_state(pid_t pid, char state)
{
    while (proc_state(pid) != state)
        usleep(100);
}

/* In place of mapbench. It runs `command`, and then `act`. */
static pid_t start_harness(struct launch command, bool (*act)(void))
{
    pid_t harness = fork_tied();
    if (!harness) {
        struct child child;
        setpgid(0, 0);
        close(input[1]);
        command.input = input[0], command.output = output[1], command.errors = -1;
        _exit(!launch_start(&command, &child, &error) || !act());
    }
    return harness;
}

static pid_t nth_child(pid_t parent, size_t position)
{
    struct pids children = {0};
    for (; children.list.count <= position; usleep(100)) {
        children.list.count = 0;
        proc_children(parent, &children);
    }
    pid_t child = children.list.items[position];
    array_free(HEAP_ANALYSIS, &children.list);
    return child;
}

static bool suspends(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_BLOCK, &stop, NULL); /* as it is in a handler */
    signal(SIGTSTP, SIG_IGN);
    launch_suspend();
    double own = clock_seconds();
    struct timespec real;
    clock_gettime(CLOCK_MONOTONIC, &real);
    int status;
    wait(&status);
    return status == 0 && signal(SIGTSTP, SIG_DFL) == SIG_IGN &&
           (double)real.tv_sec + (double)real.tv_nsec / 1e9 - own >= 0.01;
}

static void a_suspended_harness_stops_its_command_and_its_clock(void **state)
{
    (void)state;
    pid_t harness = start_harness((struct launch){SHELL("read line")}, suspends);
    assert_int_equal(next_status(harness), W_STOPCODE(SIGTSTP));
    await_state(nth_child(harness, 0), 'T');
    usleep(11000); /* at least */
    assert_true(write(input[1], "\n", 1) == 1 && kill(harness, SIGCONT) == 0);
    assert_int_equal(next_status(harness), 0);
}

static bool stops(void)
{
    return raise(SIGSTOP) == 0;
}

static void a_command_ends_with_a_harness_that_is_killed(void **state)
{
    (void)state;
    pid_t harness = start_harness((struct launch){ARGV("cat")}, stops);
    next_status(harness);
    end_child(harness);
    assert_false(*rest_of_output().text);
}

static void a_guard_ends_even_descendants_that_have_left_the_group(void **state)
{
    (void)state;
    /* The first is no longer a descendant, and the second is in another session. */
    const char *const *argv = SHELL("(sleep 1000 &); setsid sh -c 'cat; :'; :");
    pid_t harness = start_harness((struct launch){argv, .is_guarded = true}, stops);
    next_status(harness);
    assert_true(write(input[1], "x", 1) == 1 && next_byte() == 'x');
    pid_t guard = nth_child(harness, 1);
    while (getpgid(guard) != guard)
        usleep(100);
    kill(-harness, SIGKILL);
    next_status(harness);
    assert_false(*rest_of_output().text);
}

static void a_guard_is_ours_holds_no_descriptor_and_ends_with_its_command(void **state)
{
    (void)state;
    pid_t command = start_cat((struct launch){.is_guarded = true}), guard = command;
    for (size_t i = 0; guard == command || !launch_has_started(guard); i++)
        guard = nth_child(getpid(), i);
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGTERM));
    kill(command, SIGKILL);
    assert_false(*rest_of_output().text);
    launch_finish(command);
    assert_false(launch_can_await(guard) || launch_has_started(guard));
}

/* The parent of a vfork sleeps uninterruptibly. */
static bool gets_stuck(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (stops() && !syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0)) {
        close(output[1]);
        syscall(SYS_exit_group, read(input[0], &(char){0}, 1));
    }
    return false;
}

static bool has_ended(pid_t child)
{
    return proc_state(child) == 'Z';
}

/* Wakes the guard for so many looks, or without end for -1. False once the harness has ended. */
static bool survives_looks(pid_t harness, pid_t guard, int looks)
{
    for (uint64_t seen = 0; looks && !has_ended(harness); usleep(100)) {
        uint64_t sleeps = proc_sleeps(guard, true);
        if (sleeps > seen)
            seen = sleeps, looks--, kill(guard, SIGUSR1);
    }
    return !has_ended(harness);
}

/* Returns its guard, while the harness is stopped. It gets stuck if it is continued. */
static pid_t start_guarded(double patience_seconds, pid_t *harness)
{
    *harness = start_harness(
        (struct launch){ARGV("cat"), .is_guarded = true, .patience_seconds = patience_seconds},
        gets_stuck);
    next_status(*harness);
    return nth_child(*harness, 1);
}

static void a_stuck_harness_is_killed_once_it_is_told_to_end(void **state)
{
    (void)state;
    const double patience[] = {0, 1e6};
    for (size_t i = 0; i < LENGTH(patience); i++) {
        pid_t harness, guard = start_guarded(patience[i], &harness);
        kill(harness, SIGCONT);
        await_state(harness, 'D');
        assert_true(survives_looks(harness, guard, 10));
        kill(harness, SIGTERM);
        survives_looks(harness, guard, -1);
        assert_int_equal(next_status(harness), SIGKILL);
    }
    assert_false(*rest_of_output().text);
}

static void a_harness_past_its_time_is_killed_once_it_is_stuck(void **state)
{
    (void)state;
    pid_t harness, guard = start_guarded(1e-6, &harness);
    assert_true(survives_looks(harness, guard, 10));
    kill(harness, SIGCONT);
    survives_looks(harness, guard, -1);
    assert_int_equal(next_status(harness), SIGKILL);
    assert_false(*rest_of_output().text);
}

int main(void)
{
#define WITH_PIPES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_PIPES(a_child_gets_its_folder_settings_and_descriptors),
        WITH_PIPES(a_missing_stream_is_dev_null),
        WITH_PIPES(only_signals_that_we_were_given_ignored_stay_so),
        WITH_PIPES(sigchld_is_neither_ignored_by_us_nor_blocked_in_a_child),
        WITH_PIPES(a_steady_child_has_fixed_addresses_and_no_huge_pages),
        WITH_PIPES(a_child_has_the_limit_on_descriptors_that_we_were_given),
        WITH_PIPES(two_children_are_finished_apart),
        WITH_PIPES(what_a_child_leaves_in_its_group_ends_with_it),
        WITH_PIPES(a_wait_reports_each_change_once_and_usage_only_at_the_end),
        WITH_PIPES(changes_whose_signals_have_merged_are_all_reported),
        WITH_PIPES(a_traced_child_is_first_seen_at_its_exec),
        WITH_PIPES(where_ptrace_is_forbidden_a_child_goes_untraced_only_if_it_may),
        WITH_PIPES(a_command_that_cannot_run_gets_advice),
        WITH_PIPES(a_missing_folder_keeps_a_child_from_running),
        WITH_PIPES(a_child_that_stops_for_the_terminal_is_not_waited_for),
        WITH_PIPES(a_child_that_is_stopped_by_sigstop_is_waited_for),
        WITH_PIPES(a_failure_names_its_cause),
        WITH_PIPES(a_failure_quotes_the_last_400_bytes_on_one_line),
        WITH_PIPES(a_long_file_of_errors_keeps_only_its_end),
        WITH_PIPES(lines_are_taken_only_from_a_program_that_succeeds),
        WITH_PIPES(a_program_is_found_in_any_folder_of_path),
        WITH_PIPES(an_interrupt_kills_even_children_that_ignore_it),
        WITH_PIPES(an_interrupt_first_asks_the_group_to_end),
        WITH_PIPES(a_suspended_harness_stops_its_command_and_its_clock),
        WITH_PIPES(a_command_ends_with_a_harness_that_is_killed),
        WITH_PIPES(a_guard_ends_even_descendants_that_have_left_the_group),
        WITH_PIPES(a_guard_is_ours_holds_no_descriptor_and_ends_with_its_command),
        WITH_PIPES(a_stuck_harness_is_killed_once_it_is_told_to_end),
        WITH_PIPES(a_harness_past_its_time_is_killed_once_it_is_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

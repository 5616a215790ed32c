/* How commands end, and what a watcher makes of it. The commands are this program itself. */
#include "unit.h"

#include "base/file.h"
#include "watch/attach.h"
#include "watch/watch.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TIMEOUT_SECONDS = 200
};

static char self[PATH_MAX];
static int given; /* to the command, as its second argument */

static void leave(int number)
{
    (void)number;
    _exit(given);
}

static int serves(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (given)
        signal(SIGUSR1, leave);
    return bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, 1) || pause();
}

/* As a shell does, it leaves the stop signal to its child. */
static int wraps_server(void)
{
    signal(SIGUSR1, SIG_IGN);
    if (!fork()) {
        signal(SIGUSR1, SIG_DFL);
        _exit(serves());
    }
    return wait(NULL) < 0;
}

static int leaves_orphan(void)
{
    pid_t middle = fork() ? 0 : getpid();
    if (middle && fork())
        _exit(0);
    while (middle && getppid() == middle)
        usleep(1000);
    if (middle)
        prctl(PR_SET_NAME, "orphan");
    return pause();
}

static int loses_child(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(given, SIG_DFL);
    if (!fork())
        raise(given);
    return wait(NULL) < 0;
}

static int stops_child(void)
{
    atomic_bool *has_run = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child) {
        raise(SIGSTOP);
        *has_run = true;
        _exit(0);
    }
    int status;
    waitpid(child, &status, WUNTRACED);
    usleep(50000);
    bool has_stayed = WIFSTOPPED(status) && !*has_run;
    kill(child, SIGCONT);
    return !(has_stayed && waitpid(child, NULL, 0) == child && *has_run);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void *become_true(void *unused)
{
    execlp("true", "true", NULL);
    return unused;
}

static void *join_another(void *unused)
{
    pthread_t thread;
    pthread_create(&thread, NULL, do_nothing, NULL);
    pthread_join(thread, NULL);
    return unused;
}

static int starts_threads_in_turn(void)
{
    for (int i = 0; i < given; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL,
                       i + 1 == given ? become_true
                       : i            ? do_nothing
                                      : join_another,
                       NULL);
        pthread_join(thread, NULL);
    }
    return 1;
}

static int makes_calls(void)
{
    char *start = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(start, 1, MIB);
    return raise(SIGUSR2) || munmap(start, MIB) || munmap(start + 1, MIB) != -1;
}

static int exits(void)
{
    return given;
}

#define WAY(name)   \
    {               \
#name, name \
    }
static const struct way {
    const char *name;
    int (*play)(void);
} ways[] = {WAY(serves),      WAY(loses_child), WAY(stops_child),  WAY(starts_threads_in_turn),
            WAY(makes_calls), WAY(exits),       WAY(wraps_server), WAY(leaves_orphan)};

static struct watched seen;
static struct error error;

static bool watch(const char *way, int number, struct watch_plan plan, struct observer observer)
{
    struct path argument = path_of("%d", number);
    struct launch launch = {(const char *[]){self, way, argument.text, NULL}, .input = -1, -1, -1};
    plan.timeout_seconds = plan.timeout_seconds > 0 ? plan.timeout_seconds : TIMEOUT_SECONDS;
    plan.reads_footprint = true;
    watched_free(&seen);
    return watch_command(launch, &plan, &(struct observers){1, {observer}}, &seen, &error);
}

static bool watch_plainly(const char *way, int number, const struct watcher *watcher)
{
    return watch(way, number, (struct watch_plan){.watcher = watcher}, (struct observer){0});
}

static void a_server_succeeds_if_its_stop_signal_ends_it(void **state)
{
    (void)state;
    struct watch_plan plan = {.serving = {0, (const char *[]){"true", NULL}, SIGUSR1}};
    const int codes[] = {0, 128 + SIGUSR1, SIGUSR1};
    for (size_t i = 0; i < LENGTH(codes); i++) {
        assert_true(watch("serves", codes[i], plan, (struct observer){0}));
        assert_int_equal(seen.status, codes[i] == SIGUSR1 ? W_EXITCODE(SIGUSR1, 0) : 0);
        assert_true(0 < seen.ready_seconds && seen.ready_seconds < seen.wall_seconds);
        assert_true(footprint_total(&seen.footprint.final.footprint) && seen.usage.final_rss_bytes);
    }
    assert_true(watch("wraps_server", 0, plan, (struct observer){0}));
    assert_true(watch("exits", 3, plan, (struct observer){0}) && seen.status == W_EXITCODE(3, 0));
    assert_false(watch("exits", 0, plan, (struct observer){0}));
    assert_non_null(strstr(error.text, "before it was told to stop"));
    plan.serving.load = (const char *[]){"false", NULL};
    assert_false(watch("serves", 0, plan, (struct observer){0}));
    assert_non_null(strstr(error.text, "--load"));
}

static void a_timeout_and_a_failure_under_each_watcher(void **state)
{
    (void)state;
    registry_for_each(struct watcher, watcher, &watchers) {
        assert_false(watch("serves", 0, (struct watch_plan){0.05, .watcher = watcher},
                           (struct observer){0}));
        assert_non_null(strstr(error.text, "timed out"));
        assert_true(watch_plainly("exits", 3, watcher));
        assert_int_equal(seen.status, W_EXITCODE(3, 0));
        assert_true(seen.wall_seconds > 0 && !seen.killed_leftovers);
        assert_true(watch_plainly("stops_child", 0, watcher));
        assert_int_equal(seen.status, 0);
    }
}

static void a_childs_crash_is_seen_but_its_killing_is_no_crash(void **state)
{
    (void)state;
    const int signals[] = {SIGABRT, SIGTERM, SIGKILL};
    for (size_t i = 0; i < LENGTH(signals); i++) {
        assert_true(watch_plainly("loses_child", signals[i], &tracer));
        assert_int_equal(seen.fatal_signal, signals[i] == SIGABRT ? SIGABRT : 0);
        assert_int_equal(seen.had_killed_child, signals[i] == SIGKILL);
    }
}

struct counts {
    int tasks_begun, tasks_ended, programs_ended, endings, releases, finals, signals, failures;
};

static void task_began(void *counts, pid_t tid)
{
    ((struct counts *)counts)->tasks_begun += tid > 0;
}

static void task_ended(void *counts, pid_t tid)
{
    ((struct counts *)counts)->tasks_ended += tid > 0;
}

static void ended(void *counts, struct tree *tree, struct member *member)
{
    ((struct counts *)counts)->programs_ended += tree_find(tree, member->pid) == member;
}

static void ending(void *counts, struct tree *tree, struct member *member)
{
    ((struct counts *)counts)->endings += tree_sample_member(tree, member);
}

static void final(void *counts, struct tree *tree)
{
    ((struct counts *)counts)->finals += tree->members.count == 1;
}

static void threads_come_and_go_and_one_may_exec(void **state)
{
    (void)state;
    struct counts counts = {0};
    assert_true(watch("starts_threads_in_turn", 4, (struct watch_plan){0},
                      (struct observer){&counts, .ending = ending, ended, .final = final,
                                        .task_began = task_began, task_ended}));
    assert_int_equal(seen.status, 0);
    assert_int_equal(seen.usage.processes, 1);
    assert_int_equal(seen.usage.most_threads, 3);
    assert_int_equal(counts.tasks_begun, 1 + 5 + 1); /* the last takes the first one's id */
    assert_true(counts.tasks_ended >= 1 + 5 && counts.programs_ended == 2);
    assert_true(counts.endings >= 1 && counts.finals >= 1);
}

static void the_end_is_the_commands_and_not_a_childs(void **state)
{
    (void)state;
    struct counts counts = {0};
    assert_true(watch("loses_child", SIGTERM, (struct watch_plan){0},
                      (struct observer){&counts, .final = final}));
    assert_int_equal(counts.finals, 1);
}

static void end_all_with_the_orphan(void *unused, struct tree *tree)
{
    (void)unused;
    bool has_orphan = false;
    tree_for_each(member, tree)
        has_orphan |= same_text(member->resident.name, "orphan");
    tree_for_each(member, tree) {
        if (has_orphan)
            kill(member->pid, SIGTERM);
    }
}

static void each_watcher_follows_an_orphan(void **state)
{
    (void)state;
    registry_for_each(struct watcher, watcher, &watchers) {
        assert_true(watch("leaves_orphan", 0, (struct watch_plan){.watcher = watcher},
                          (struct observer){.tick = end_all_with_the_orphan}));
        assert_int_equal(seen.status, SIGTERM);
    }
}

static void releasing(void *counts, struct tree *tree, struct member *member)
{
    (void)tree;
    ((struct counts *)counts)->releases += member->resident.anonymous_bytes > 0;
}

static bool signalled(void *counts, pid_t tid, int number)
{
    (void)tid;
    ((struct counts *)counts)->signals += number == SIGUSR2;
    return number == SIGUSR2;
}

static bool calling(void *counts, struct member *member, pid_t tid, const struct trap *trap)
{
    (void)counts;
    return member->pid == tid && trap->kind == TRAP_UNMAP && trap->length >= MIB;
}

static void returned(void *counts, struct member *member, pid_t tid, const struct trap *trap,
                     int64_t result)
{
    (void)member, (void)tid;
    assert_true(trap->kind == TRAP_UNMAP && trap->length >= MIB);
    ((struct counts *)counts)->failures += result < 0;
}

static void an_observer_follows_calls_and_keeps_its_own_signal(void **state)
{
    (void)state;
    struct counts counts = {0};
    assert_true(watch("makes_calls", 0, (struct watch_plan){0},
                      (struct observer){&counts, .releasing = releasing, .signalled = signalled,
                                        calling, returned}));
    assert_true(seen.status == 0 && counts.signals == 1 && counts.failures == 1);
    assert_true(counts.releases >= 2);
    assert_true(watch_plainly("makes_calls", 0, &tracer));
    assert_int_equal(seen.status, SIGUSR2);
}

static void kill_it(void *pid, const struct footprint *footprint, bool is_final)
{
    (void)footprint, (void)is_final;
    kill(*(pid_t *)pid, SIGKILL);
}

static void an_attached_process_runs_on_or_ends_early(void **state)
{
    (void)state;
    pid_t pid = fork();
    if (!pid)
        _exit(pause());
    watched_free(&seen);
    assert_true(attach_and_watch(pid, 0.03, &(struct observers){0}, &seen, &error));
    assert_true(!seen.ended_early && footprint_total(&seen.footprint.final.footprint));
    assert_int_equal(waitpid(pid, NULL, WNOHANG), 0);
    watched_free(&seen);
    assert_true(attach_and_watch(pid, TIMEOUT_SECONDS,
                                 &(struct observers){1, {{&pid, .read = kill_it}}}, &seen, &error));
    assert_true(seen.ended_early && seen.wall_seconds < TIMEOUT_SECONDS);
    waitpid(pid, NULL, 0);
}

int main(int count, char **words)
{
    for (size_t i = 0; count > 2 && i < LENGTH(ways); i++) {
        given = (int)strtol(words[2], NULL, 10);
        if (same_text(words[1], ways[i].name))
            _exit(ways[i].play());
    }
    proc_program(getpid(), self);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_succeeds_if_its_stop_signal_ends_it),
        cmocka_unit_test(a_timeout_and_a_failure_under_each_watcher),
        cmocka_unit_test(a_childs_crash_is_seen_but_its_killing_is_no_crash),
        cmocka_unit_test(threads_come_and_go_and_one_may_exec),
        cmocka_unit_test(the_end_is_the_commands_and_not_a_childs),
        cmocka_unit_test(each_watcher_follows_an_orphan),
        cmocka_unit_test(an_observer_follows_calls_and_keeps_its_own_signal),
        cmocka_unit_test(an_attached_process_runs_on_or_ends_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

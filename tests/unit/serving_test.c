/* When a server is ready. Its past is written, not waited for, and in steps that dwarf any stall.
 */
#include "unit.h"

#include "base/clock.h"
#include "watch/serving.h"

#include <arpa/inet.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEVER 1e6 /* seconds that no test reaches */

static struct usage usage;
static struct tree tree;

static void start_server(bool listens)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_true(!listens || listen(fd, 1) == 0);
    pid_t pid = fork();
    if (!pid)
        _exit(raise(SIGSTOP));
    close(fd);
    waitpid(pid, NULL, WUNTRACED);
    tree = tree_new(&usage);
    tree_add(&tree, pid, NULL, false);
}

static int stop_server(void **state)
{
    (void)state;
    tree_for_each(member, &tree) {
        if (member->pid != getpid() && kill(member->pid, SIGKILL) == 0)
            waitpid(member->pid, NULL, 0);
    }
    tree_free(&tree);
    usage_free(&usage);
    return 0;
}

static void a_tree_is_idle_while_it_neither_runs_nor_forks(void **state)
{
    (void)state;
    start_server(false);
    double now = clock_seconds();
    const struct activity quiet = {now - 1, now - 5, tree_cpu_seconds(&tree), usage.processes};
    struct activity activity = quiet;
    assert_true(activity_idle_seconds(&activity, &tree) >= 5);
    activity = quiet, activity.cpu_seconds -= NEVER;
    assert_true(activity_idle_seconds(&activity, &tree) == 0);
    activity = quiet, activity.processes++;
    assert_true(activity_idle_seconds(&activity, &tree) == 0);
    activity = quiet, activity.busy_at = 0;
    assert_true(activity_idle_seconds(&activity, &tree) == 0);

    tree_add(&tree, getpid(), NULL, false);
    activity = (struct activity){now - 1, now - 5, NEVER, usage.processes};
    assert_true(activity_idle_seconds(&activity, &tree) == 0);
}

static void a_process_that_its_tracer_holds_is_not_idle(void **state)
{
    (void)state;
    start_server(false);
    tree_for_each(member, &tree) {
        if (ptrace(PTRACE_SEIZE, member->pid, 0, 0) != 0) {
            print_message("ptrace is forbidden here\n");
            skip();
        }
        waitpid(member->pid, NULL, 0);
    }
    double now = clock_seconds();
    struct activity activity = {now - 1, now - 5, NEVER, usage.processes};
    assert_true(activity_idle_seconds(&activity, &tree) == 0);
}

/* An activity that was last looked at in the future keeps its idle time as it is. */
static bool is_ready(struct serving_plan plan, double idle, double age, double listening)
{
    double now = clock_seconds();
    struct serving serving = {&plan, .load_errors = -1,
                              .activity = {now + NEVER, now + NEVER - idle}};
    serving.load.pid = 1; /* so that none is started */
    serving.listening_at = listening > 0 ? now - listening : 0;
    tree.started = now - age;
    assert_true(serving_step(&serving, &tree, &(struct error){0}));
    return serving.ready_seconds != 0;
}

static const char *const load[] = {"true", NULL};

static void one_that_listens_is_ready_once_it_has_settled(void **state)
{
    (void)state;
    start_server(true);
    const struct serving_plan loaded = {.load = load};
    assert_false(is_ready(loaded, 0.1, 100, 0));
    assert_true(is_ready(loaded, 0.3, 1, 0));
    assert_true(is_ready(loaded, 0, 11, 11));
    assert_false(is_ready((struct serving_plan){0}, 100, 100, 0));
}

static void one_that_does_not_listen_gets_longer_before_a_load(void **state)
{
    (void)state;
    start_server(false);
    const struct serving_plan timed = {NEVER}, loaded = {.load = load}, brief = {6, load};
    assert_true(!is_ready(timed, 0.9, -NEVER, 0) && is_ready(timed, 1.1, -NEVER, 0));
    assert_true(!is_ready(loaded, 4.9, -NEVER, 0) && is_ready(loaded, 5.1, -NEVER, 0));
    assert_true(!is_ready(brief, 2.9, -NEVER, 0) && is_ready(brief, 3.1, -NEVER, 0));
    assert_true(is_ready(loaded, 0, 31, 0));
}

static void a_duration_that_ends_before_the_load_is_an_error(void **state)
{
    (void)state;
    start_server(false);
    tree.started = clock_seconds() - 2;
    for (int has_load = false; has_load <= true; has_load++) {
        struct serving serving = {&(struct serving_plan){1, has_load ? load : NULL}};
        assert_int_equal(serving_step(&serving, &tree, &(struct error){0}), !has_load);
        assert_true(serving.is_due_to_stop);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_tree_is_idle_while_it_neither_runs_nor_forks, stop_server),
        cmocka_unit_test_teardown(a_process_that_its_tracer_holds_is_not_idle, stop_server),
        cmocka_unit_test_teardown(one_that_listens_is_ready_once_it_has_settled, stop_server),
        cmocka_unit_test_teardown(one_that_does_not_listen_gets_longer_before_a_load, stop_server),
        cmocka_unit_test_teardown(a_duration_that_ends_before_the_load_is_an_error, stop_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

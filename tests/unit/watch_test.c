/* What watchers tell their observers. The commands are this program itself, and wait to be seen. */
#include "unit.h"

#include "base/clock.h"
#include "base/file.h"
#include "process/image.h"
#include "watch/redo.h"
#include "watch/tasks.h"
#include "watch/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TIMEOUT_SECONDS = 200
};

static char self[PATH_MAX];

static void await_byte(void)
{
    if (read(STDIN_FILENO, &(char){0}, 1) != 1)
        _exit(1);
}

static _Noreturn void become(const char *program, const char *way)
{
    execl(program, program, way, NULL);
    _exit(1);
}

/* The arguments differ in length, so that the images do even at fixed addresses. */
static void play_family(const char *way)
{
    await_byte();
    if (same_text(way, "family"))
        become(self, "family, later");
    pid_t child = fork();
    if (!child) {
        await_byte();
        execlp("head", "head", "-c1", NULL);
    }
    _exit(waitpid(child, NULL, 0) != child);
}

struct spinning {
    atomic_ulong turns;
    atomic_bool is_over;
};

static void *spin(void *context)
{
    struct spinning *spinning = context;
    while (!spinning->is_over)
        spinning->turns++;
    return NULL;
}

static void play_spinners(void)
{
    void *shared =
        mmap(NULL, sizeof(struct spinning), PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, spin, shared);
    spin(shared);
    _exit(pthread_join(thread, NULL));
}

static struct watched watch_self(const char *way, const struct watcher *watcher, int input,
                                 const struct observers *observers)
{
    struct launch launch = {(const char *[]){self, way, NULL}, .input = input, -1, -1};
    struct watch_plan plan = {TIMEOUT_SECONDS, .watcher = watcher, .reads_footprint = true};
    struct watched watched;
    struct error error = {0};
    if (!watch_command(launch, &plan, observers, &watched, &error))
        fail_msg("%s", error.text);
    assert_int_equal(watched.status, 0);
    return watched;
}

struct diary {
    int pipe; /* a byte there lets the command take its next step; or -1 */
    char text[256];
};

static void note(struct diary *diary, const char *what, struct tree *tree, struct member *member)
{
    text_append(diary->text, sizeof diary->text, "%s %s, ", what, tree_program(tree, member)->name);
    assert_true(diary->pipe < 0 || write(diary->pipe, "", 1) == 1);
}

static void on_began(void *diary, struct tree *tree, struct member *member)
{
    note(diary, "exec", tree, member);
}

static void on_forked(void *diary, struct tree *tree, struct member *member)
{
    assert_non_null(tree_find(tree, member->parent));
    assert_false(member->shares_parents_memory);
    note(diary, "fork", tree, member);
}

static void each_watcher_tells_each_observer_of_each_exec_once(void **state)
{
    (void)state;
    registry_for_each(struct watcher, watcher, &watchers) {
        int ends[2];
        assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
        struct diary diaries[] = {{-1}, {ends[1]}};
        struct observers observers = {0};
        for (size_t i = 0; i < LENGTH(diaries); i++)
            observers_add(&observers,
                          (struct observer){&diaries[i], on_began, .forked = on_forked});
        struct watched watched = watch_self("family", watcher, ends[0], &observers);
        for (size_t i = 0; i < LENGTH(diaries); i++)
            assert_string_equal(diaries[i].text,
                                "exec watch_test, exec watch_test, fork watch_test, exec head, ");
        assert_int_equal(watched.usage.processes, 2);
        assert_int_equal(watched.was_traced, watcher == &tracer);
        watched_free(&watched);
        close(ends[0]), close(ends[1]);
    }
}

struct holding {
    struct spinning *spinning;
    unsigned long turns; /* at the latest hold */
    int holds, moves;
};

static bool wants_still(void *context, const struct footprint *footprint, enum occasion occasion)
{
    (void)footprint;
    const struct holding *holding = context;
    return occasion != OCCASION_FINAL && !holding->spinning->is_over &&
           holding->spinning->turns != holding->turns;
}

static void on_still(void *context, struct tree *tree, const struct footprint *footprint,
                     bool is_final)
{
    (void)tree, (void)is_final;
    struct holding *holding = context;
    holding->turns = holding->spinning->turns;
    usleep(5000);
    holding->moves += holding->spinning->turns != holding->turns || !footprint_total(footprint);
    holding->spinning->is_over = ++holding->holds == 5;
}

static void never_still(void *context, struct tree *tree, const struct footprint *footprint,
                        bool is_final)
{
    (void)context, (void)tree, (void)footprint, (void)is_final;
    fail();
}

static void an_observer_holds_the_tree_still(void **state)
{
    (void)state;
    int fd = memfd_create("", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, sizeof(struct spinning)), 0);
    struct holding holding = {
        mmap(NULL, sizeof(struct spinning), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
    struct observers observers = {0};
    observers_add(&observers, (struct observer){.still = never_still});
    observers_add(&observers, (struct observer){&holding, .wants_still = wants_still, on_still});
    struct watched watched = watch_self("spinners", &tracer, fd, &observers);
    assert_int_equal(holding.holds, 5);
    assert_int_equal(holding.moves, 0);
    assert_int_equal(watched.usage.most_threads, 2);
    watched_free(&watched);
    close(fd);
}

static void *outlive_main(void *unused)
{
    pause();
    return unused;
}

static void an_image_outlives_its_first_thread(void **state)
{
    (void)state;
    struct image own, image;
    pthread_t thread;
    pid_t child = fork();
    if (!child && pthread_create(&thread, NULL, outlive_main, NULL) == 0)
        syscall(SYS_exit, 0);
    while (proc_state(child) != 'Z')
        usleep(1000);
    assert_int_equal(image_read(getpid(), &own), IMAGE_LOADED);
    assert_int_equal(image_read(child, &image), IMAGE_LOADED);
    kill(child, SIGKILL);
    assert_true(own.has_execd && !image.has_execd && image_is_same(&own, &image));
    assert_true(image.parent == getpid() && image.live_thread != child);
    image.inode++;
    assert_false(image_is_same(&own, &image));
    image.code_start = 0; /* as if it could not be read */
    assert_true(image_is_same(&own, &image));
    text_append(image.name, sizeof image.name, "2");
    assert_false(image_is_same(&own, &image));
    waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    assert_int_equal(image_read(child, &image), IMAGE_NONE);
    waitpid(child, NULL, 0);
}

static uint64_t rest_of(struct made_call call, struct made_call *rest)
{
    return redo_rest(&call, getpid(), rest);
}

static void the_rest_of_a_transfer(void **state)
{
    (void)state;
    char data[30];
    struct iovec parts[] = {{data, 10}, {data, 0}, {data + 10, 20}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = LENGTH(parts)};
    struct made_call rest;
    assert_int_equal(rest_of((struct made_call){SYS_write, {1, 1000, 30}, 12}, &rest), 18);
    assert_true(rest.arguments[1] == 1012 && rest.arguments[2] == 18);
    assert_int_equal(rest_of((struct made_call){SYS_write, {1, 1000, 30}, 30}, &rest), 0);
    assert_int_equal(rest_of((struct made_call){SYS_write, {1, 0, 4 * GIB}, 0x7ffff000}, &rest), 0);
    assert_int_equal(rest_of((struct made_call){SYS_writev, {1, (uintptr_t)parts, 3}, 10}, &rest),
                     20);
    assert_true(rest.number == SYS_write && rest.arguments[1] == (uintptr_t)data + 10);
    assert_int_equal(
        rest_of((struct made_call){SYS_sendmsg, {1, (uintptr_t)&message, MSG_NOSIGNAL}, 4}, &rest),
        6);
    assert_true(rest.number == SYS_sendto && rest.arguments[3] == MSG_NOSIGNAL);

    int zeros = open("/dev/zero", O_RDONLY), stream[2], packets[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, stream);
    socketpair(AF_UNIX, SOCK_DGRAM, 0, packets);
    const struct {
        uint64_t number;
        int fd, flags;
        uint64_t rest;
    } reads[] = {{SYS_read, zeros, 0, 25},
                 {SYS_read, stream[0], 0, 0},
                 {SYS_recvfrom, stream[0], MSG_WAITALL, 25},
                 {SYS_recvfrom, stream[0], 0, 0},
                 {SYS_recvfrom, stream[0], MSG_WAITALL | MSG_PEEK, 0},
                 {SYS_recvfrom, packets[0], MSG_WAITALL, 0}};
    for (size_t i = 0; i < LENGTH(reads); i++) {
        struct made_call call = {
            reads[i].number, {(uint64_t)reads[i].fd, 1000, 30, (uint64_t)reads[i].flags}, 5};
        assert_int_equal(rest_of(call, &rest), reads[i].rest);
    }
    close(zeros), close(stream[0]), close(stream[1]), close(packets[0]), close(packets[1]);
}

static void the_timeout_of_a_wait(void **state)
{
    (void)state;
    struct timespec span = {2, 500000000};
    struct timeout timeout =
        redo_timeout(&(struct made_call){SYS_epoll_pwait, {[3] = 1500}}, getpid());
    assert_true(timeout.is_set && timeout.seconds == 1.5 && timeout.result == 0);
    timeout = redo_timeout(&(struct made_call){SYS_epoll_pwait, {[3] = UINT32_MAX}}, getpid());
    assert_false(timeout.is_set || timeout.is_hidden);
    timeout = redo_timeout(&(struct made_call){SYS_semtimedop, {[3] = (uintptr_t)&span}}, getpid());
    assert_true(timeout.is_set && timeout.seconds == 2.5 && timeout.result == -EAGAIN);
    assert_false(redo_timeout(&(struct made_call){SYS_rt_sigtimedwait}, getpid()).is_set);
    assert_true(redo_timeout(&(struct made_call){SYS_accept}, getpid()).is_hidden);
    assert_false(redo_is_possible(&(struct made_call){SYS_close}));
    assert_false(redo_is_possible(&(struct made_call){SYS_rt_sigreturn}));
}

#ifdef __x86_64__
/* Returns what a wait of 1,000 s comes to if it is interrupted after that long. */
static enum redo_phase interrupt_wait(double seconds, const char **harm)
{
    pid_t child = fork();
    if (!child) {
        int fd = epoll_create1(0);
        for (;;)
            epoll_wait(fd, &(struct epoll_event){0}, 1, 1000 * 1000);
    }
    assert_int_equal(ptrace(PTRACE_SEIZE, child, 0, 0), 0);
    struct interruption interruption = {0};
    /* Until it was seen in the very sleep that is interrupted. */
    for (struct made_call call = {0};
         call.result != -EINTR || proc_sleeps(child, false) != interruption.sleep.number + 1;) {
        ptrace(PTRACE_CONT, child, 0, 0);
        for (interruption = (struct interruption){0}; !interruption.sleep.number; usleep(1000))
            interruption_note_sleep(&interruption, child, clock_seconds());
        assert_true(interruption_request(&interruption, child));
        assert_int_equal(waitpid(child, NULL, 0), child);
        registers_ended_call(child, &call);
    }
    interruption.sleep.began_by -= seconds;
    interruption.sleep.began_after = interruption.sleep.began_by - 1;
    *harm = interruption_undo(&interruption, child, 0);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return interruption.phase;
}

static void an_interrupted_wait_keeps_its_deadline(void **state)
{
    (void)state;
    const char *harm;
    assert_int_equal(interrupt_wait(500, &harm), REDO_ENTERING);
    assert_int_equal(interrupt_wait(1001, &harm), REDO_NONE);
    assert_non_null(strstr(harm, "end late")); /* by the second that its start is in doubt */
}
#endif

static void tasks_are_listed_by_state(void **state)
{
    (void)state;
    struct tasks tasks = tasks_new();
    for (pid_t tid = 1; tid <= 4; tid++)
        tasks_add(&tasks, tid, TASK_RUNNING);
    tasks_move(&tasks, tasks_find(&tasks, 1), TASK_HELD);
    tasks_remove(&tasks, tasks_find(&tasks, 4));
    tasks_move(&tasks, tasks_find(&tasks, 2), TASK_HELD);
    assert_int_equal(tasks_count(&tasks, TASK_RUNNING), 1);
    assert_int_equal(tasks_at(&tasks, TASK_RUNNING, 0)->tid, 3);
    assert_int_equal(tasks_count(&tasks, TASK_HELD), 2);
    assert_int_equal(tasks_at(&tasks, TASK_HELD, 1)->tid, 2);
    tasks_free(&tasks);
}

int main(int count, char **words)
{
    proc_program(getpid(), self);
    if (count > 1 && starts_with(words[1], "family"))
        play_family(words[1]);
    if (count > 1)
        play_spinners();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_watcher_tells_each_observer_of_each_exec_once),
        cmocka_unit_test(an_observer_holds_the_tree_still),
        cmocka_unit_test(an_image_outlives_its_first_thread),
        cmocka_unit_test(the_rest_of_a_transfer),
        cmocka_unit_test(the_timeout_of_a_wait),
#ifdef __x86_64__
        cmocka_unit_test(an_interrupted_wait_keeps_its_deadline),
#endif
        cmocka_unit_test(tasks_are_listed_by_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

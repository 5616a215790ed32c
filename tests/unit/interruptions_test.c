/* A signal that a program ignores changes nothing under the tracer. The kernel is the judge. */
#include "stage.h"

#include "watch/interruptions.h"
#include "watch/redo.h"

#include <linux/aio_abi.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>

#define assert_call(found, ...)                                    \
    assert_memory_equal(found, (&(struct made_call){__VA_ARGS__}), \
                        offsetof(struct made_call, result))

static void the_rest_of_each_transfer_starts_where_it_stopped(void **state)
{
    (void)state;
    if (process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) != 0) {
        print_message("this system has no process_vm_readv\n");
        skip();
    }
    struct iovec parts[] = {{(void *)1000, 10}, {(void *)2000, 20}, {(void *)3000, 30}};
    struct msghdr message = {.msg_name = parts, 7, parts, 2};
    const uint64_t vector = (uintptr_t)parts, header = (uintptr_t)&message;
    const struct {
        struct made_call made, rest;
        uint64_t bytes;
    } cases[] = {
        {{SYS_getrandom, {1000, 30, 1}, 12}, {SYS_getrandom, {1012, 18, 1}}, 18},
        {{SYS_sendto, {5, 1000, 30, 4, 8, 9}, 12}, {SYS_sendto, {5, 1012, 18, 4, 8, 9}}, 18},
        {{SYS_write, {5, 0, 4 * GIB}, GIB}, {SYS_write, {5, GIB, 3 * GIB}}, 3 * GIB},
        {{SYS_writev, {5, vector, 3}, 9}, {SYS_write, {5, 1009, 1}}, 1},
        {{SYS_writev, {5, vector, 3}, 35}, {SYS_write, {5, 3005, 25}}, 25},
        {{SYS_writev, {5, vector, 2}, 30}},
        {{SYS_writev, {5, 0, 2}, 1}},
        {{SYS_sendmsg, {5, header, 4, 7, 8, 9}, 12}, {SYS_sendto, {5, 2002, 18, 4}}, 18},
        {{SYS_sendmsg, {5, header}, 30}},
        {{SYS_sendmsg, {5, 0}, 1}},
        {{SYS_getdents64, {5, 1000, 30}, 12}},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct made_call found;
        assert_int_equal(redo_rest(&cases[i].made, getpid(), &found), cases[i].bytes);
        if (cases[i].bytes)
            assert_memory_equal(&found, &cases[i].rest, offsetof(struct made_call, result));
    }
}

static void only_an_endless_device_has_more_to_read(void **state)
{
    (void)state;
    const char *const paths[] = {"/dev/null", "/dev/zero", "/dev/urandom", "/dev/random"};
    for (size_t i = 0; i < 2 * LENGTH(paths); i++) {
        uint64_t fd = (uint64_t)open(paths[i / 2], O_RDONLY),
                 number = i % 2 ? SYS_pread64 : SYS_read;
        struct made_call found, made = {number, {fd, 1000, 30}, 12};
        assert_int_equal(redo_rest(&made, getpid(), &found), i / 2 ? 18 : 0);
        if (i / 2)
            assert_call(&found, number, {fd, 1012, 18});
        close((int)fd);
    }
}

static void a_wait_may_have_no_timeout_or_one_of_zero(void **state)
{
    (void)state;
    const uint64_t untimed[] = {SYS_semop, SYS_fallocate, SYS_semtimedop, SYS_epoll_pwait2};
    for (size_t i = 0; i < LENGTH(untimed); i++) {
        struct timeout timeout = redo_timeout(&(struct made_call){untimed[i]}, getpid());
        assert_false(timeout.is_set || timeout.is_hidden);
    }
    assert_true(redo_timeout(&(struct made_call){SYS_epoll_pwait}, getpid()).is_set);
    assert_false(redo_timeout(&(struct made_call){SYS_semtimedop, {[3] = 1}}, getpid()).is_set);
}

static void sleeps_are_looked_for_a_hundred_times_a_second(void **state)
{
    (void)state;
    struct interruption interruption = {0};
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    interruption_note_sleep(&interruption, getpid(), 1);
    assert_int_equal(interruption.sleep.number, 0); /* we have slept, but are awake */
    interruption_note_sleep(&interruption, getpid(), 1.009);
    assert_seconds(interruption.sleep.looked_at, 1);
    interruption_note_sleep(&interruption, getpid(), 1.011);
    assert_seconds(interruption.sleep.began_after, 1);
}

#ifdef __x86_64__
enum {
    IGNORED = SIGUSR1,
    HANDLED = SIGUSR2, /* the kernel delivers the lower number first */
    ALSO_IGNORED = SIGWINCH,
    UNFINISHED = -1000000,
    LONG_SECONDS = 1000 /* no test lasts so long */
};

static struct made_call planned;
static int64_t result;

static int64_t make(const struct made_call *call)
{
    const uint64_t *with = call->arguments;
    long returned =
        syscall((long)call->number, with[0], with[1], with[2], with[3], with[4], with[5]);
    return returned < 0 ? -errno : returned;
}

static void handle(int number)
{
    (void)number;
}

static int ends[2] = {-1, -1}; /* the root has only the second */

static void makes_the_call(void)
{
    syscall(SYS_close, ends[0]);
    signal(IGNORED, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    sigaction(HANDLED, &(struct sigaction){.sa_handler = handle}, NULL);
    for (;; await_cue())
        result = make(&planned);
}

static int64_t outcome(void)
{
    run();
    fetch(&result, sizeof result);
    return result;
}

static int64_t outcome_after(double seconds)
{
    tick_after(seconds);
    return outcome();
}

static int64_t outcome_of(int signal_number)
{
    kill(root, signal_number);
    return outcome();
}

/* The tracer looks at the root just before the call. */
static void begin(struct made_call call)
{
    planned = call;
    result = UNFINISHED;
    set_stage(&tracer, makes_the_call, (struct observer){0});
    tracking.reads_footprint = false;
    tick_after(0);
    cue();
    assert_int_equal(outcome(), UNFINISHED);
}

static struct timespec span;
static struct epoll_event event;

static struct made_call long_wait(void)
{
    static const sigset_t none;
    span = (struct timespec){LONG_SECONDS};
    return (struct made_call){SYS_rt_sigtimedwait, {(uintptr_t)&none, 0, (uintptr_t)&span, 8}};
}

static int semaphore = -1;

static int remove_semaphore(void **state)
{
    semctl(semaphore, 0, IPC_RMID);
    return clear_stage(state);
}

static void each_wait_times_out_when_and_as_it_would_alone(void **state)
{
    (void)state;
    const uint64_t poll = (uint64_t)epoll_create1(0), events = (uintptr_t)&event,
                   timeout = (uintptr_t)&span;
    struct sembuf down = {0, -1};
    struct io_event done;
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    const struct made_call waits[] = {
        {SYS_epoll_wait, {poll, events, 1, LONG_SECONDS * 1000}},
        {SYS_epoll_pwait, {poll, events, 1, LONG_SECONDS * 1000}},
        {SYS_epoll_pwait2, {poll, events, 1, timeout}},
        {SYS_semtimedop, {(uint64_t)semaphore, (uintptr_t)&down, 1, timeout}},
        long_wait()};
    for (size_t i = 0; i < LENGTH(waits); i++) {
        struct made_call brief = waits[i];
        span.tv_sec = 0;
        if (brief.arguments[3] == LONG_SECONDS * 1000)
            brief.arguments[3] = 0;
        int64_t alone = make(&brief);
        if (alone && alone != -EAGAIN) {
            print_message("this kernel refuses system call %d\n", (int)brief.number);
            continue;
        }
        span.tv_sec = LONG_SECONDS;
        begin(waits[i]);
        tick_after(0.02);
        for (int signals = 0; signals < 2; signals++) {
            tick_after(300);
            assert_int_equal(outcome_of(IGNORED), UNFINISHED);
        }
        assert_int_equal(outcome_after(399.99), UNFINISHED);
        assert_int_equal(outcome_after(0.02), alone);
        assert_null(seen.disturbance);
    }
    close((int)poll);

    /* Its context would not survive the fork. */
    struct timeout found = redo_timeout(
        &(struct made_call){SYS_io_getevents, {1, 1, 1, (uintptr_t)&done, timeout}}, getpid());
    assert_true(found.is_set && found.seconds == LONG_SECONDS && found.result == 0);
}

static void a_start_that_is_in_doubt_by_a_tenth_of_a_second_is_reported(void **state)
{
    (void)state;
    for (int way = 0; way < 4; way++) {
        bool is_late = way & 1, was_seen_waiting = way & 2;
        begin(long_wait());
        simulated.seconds += is_late ? 0.11 : 0.09;
        if (was_seen_waiting)
            tick_after(0), tick_after(100);
        assert_int_equal(outcome_of(IGNORED), UNFINISHED);
        assert_int_equal(outcome_after(was_seen_waiting ? 899.99 : 999.99), UNFINISHED);
        assert_int_equal(outcome_after(0.02), -EAGAIN);
        assert_int_equal(seen.disturbance != NULL, is_late);
    }
}

static void the_next_wait_has_a_deadline_of_its_own(void **state)
{
    (void)state;
    begin(long_wait());
    outcome_of(IGNORED);
    assert_int_equal(outcome_after(600), UNFINISHED);
    assert_int_equal(outcome_of(HANDLED), -EINTR);
    cue_and_run();
    outcome_of(IGNORED);
    assert_int_equal(outcome_after(999), -EINTR);
    assert_int_equal(outcome_after(2), -EAGAIN);
}

static void a_wait_that_was_made_again_is_left_alone_until_it_is_due(void **state)
{
    (void)state;
    begin(long_wait());
    outcome_of(IGNORED);
    uint64_t stops = seen.stops;
    outcome_after(999);
    assert_int_equal(seen.stops, stops);
    outcome_of(HANDLED);
    stops = seen.stops;
    outcome_after(2);
    assert_int_equal(seen.stops, stops);
}

static void a_wait_without_a_timeout_lasts_until_its_event(void **state)
{
    (void)state;
    int poll = epoll_create1(0), pipe_ends[2];
    assert_int_equal(pipe(pipe_ends), 0);
    epoll_ctl(poll, EPOLL_CTL_ADD, pipe_ends[0], &(struct epoll_event){EPOLLIN});
    begin((struct made_call){SYS_epoll_wait, {(uint64_t)poll, (uintptr_t)&event, 1, UINT32_MAX}});
    assert_int_equal(outcome_of(IGNORED), UNFINISHED);
    uint64_t stops = seen.stops;
    assert_int_equal(outcome_after(LONG_SECONDS), UNFINISHED);
    assert_int_equal(seen.stops, stops);
    assert_int_equal(write(pipe_ends[1], "", 1), 1);
    await_rest();
    assert_int_equal(outcome_of(IGNORED), 1); /* a signal after its end changes nothing either */
    assert_null(seen.disturbance);
    close(poll), close(pipe_ends[0]), close(pipe_ends[1]);
}

static void a_wait_that_its_event_ended_leaves_no_deadline_to_the_next(void **state)
{
    (void)state;
    static sigset_t awaited;
    struct made_call call = long_wait();
    sigaddset(&awaited, HANDLED);
    call.arguments[0] = (uintptr_t)&awaited;
    begin(call);
    outcome_of(IGNORED);
    outcome_after(600);
    assert_int_equal(outcome_of(HANDLED), HANDLED);
    cue_and_run();
    outcome_of(IGNORED);
    assert_int_equal(outcome_after(999), HANDLED);
    assert_int_equal(outcome_after(2), -EAGAIN);
}

static void a_handled_signal_ends_a_wait_even_just_after_an_ignored_one(void **state)
{
    (void)state;
    begin(long_wait());
    assert_int_equal(outcome_of(HANDLED), -EINTR);
    for (int is_handled = false; is_handled <= true; is_handled++) {
        begin(long_wait());
        kill(root, IGNORED);
        await_rest();
        assert_int_equal(outcome_of(is_handled ? HANDLED : ALSO_IGNORED),
                         is_handled ? -EINTR : UNFINISHED);
    }
}

static bool own_signal(void *context, pid_t tid, int number)
{
    (void)context, (void)tid;
    return number == HANDLED;
}

static void an_observers_own_signal_does_not_end_a_wait(void **state)
{
    (void)state;
    begin(long_wait());
    observers.items[0].signalled = own_signal;
    assert_int_equal(outcome_of(HANDLED), UNFINISHED);
}

static unsigned char sent[4 * 4096], received[sizeof sent];
static size_t received_bytes;

/* Through a pipe that holds a quarter of it. */
static void begin_write(uint64_t number)
{
    static const struct iovec parts[] = {{sent, 8192}, {sent + 8192, 4096}, {sent + 12288, 4096}};
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (unsigned char)(i % 251);
    received_bytes = 0;
    file_close(ends[0]), file_close(ends[1]);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(fcntl(ends[0], F_SETPIPE_SZ, 4096), 4096);
    begin(number == SYS_write
              ? (struct made_call){number, {(uint64_t)ends[1], (uintptr_t)sent, sizeof sent}}
              : (struct made_call){number, {(uint64_t)ends[1], (uintptr_t)parts, LENGTH(parts)}});
}

static int64_t outcome_of_draining(void)
{
    assert_int_equal(read(ends[0], received + received_bytes, 4096), 4096);
    received_bytes += 4096;
    return outcome();
}

static void a_long_write_arrives_whole_however_often_it_is_cut(void **state)
{
    (void)state;
    for (int way = 0; way < 4; way++) {
        begin_write(way & 1 ? SYS_writev : SYS_write);
        for (int page = 0; page < 3; page++) {
            for (int signals = way & 2 ? 2 : !page; signals > 0; signals--)
                assert_int_equal(outcome_of(IGNORED), UNFINISHED);
            outcome_of_draining();
        }
        assert_int_equal(outcome_of_draining(), sizeof sent);
        assert_memory_equal(received, sent, sizeof sent);
        assert_null(seen.disturbance);
    }
}

static void a_write_that_is_really_cut_short_returns_what_has_moved(void **state)
{
    (void)state;
    begin_write(SYS_write);
    outcome_of(IGNORED);
    outcome_of_draining();
    assert_int_equal(outcome_of(HANDLED), 8192);

    begin_write(SYS_write);
    kill(root, IGNORED);
    await_rest();
    assert_int_equal(outcome_of(HANDLED), 4096);
}

static void a_wait_after_a_short_write_is_not_taken_for_its_rest(void **state)
{
    (void)state;
    const struct made_call wait = long_wait();
    begin_write(SYS_write);
    outcome_of(IGNORED);
    assert_int_equal(outcome_of(HANDLED), 4096);
    planned = wait;
    struct iovec both = {&planned, sizeof planned};
    assert_int_equal(process_vm_writev(root, &both, 1, &both, 1, 0), sizeof planned);
    cue_and_run();
    outcome_of(IGNORED);
    assert_int_equal(outcome_after(LONG_SECONDS + 1), -EAGAIN);
}

static void a_write_whose_reader_leaves_ends_although_sigpipe_is_ignored(void **state)
{
    (void)state;
    for (int was_cut = false; was_cut <= true; was_cut++) {
        begin_write(SYS_write);
        if (was_cut)
            outcome_of(IGNORED);
        close(ends[0]);
        ends[0] = -1;
        for (int stops = 0; take_any(); stops++)
            assert_true(stops < 10);
        assert_int_equal(outcome(), 4096);
    }
}

/* Another thread might take the signal, so the tracer must have asked for a stop of its own. */
static void cut_and_expect_a_stop(void)
{
    kill(root, IGNORED);
    take(root);
    int status = intercept(root);
    assert_int_equal(status >> 16, PTRACE_EVENT_STOP); /* it comes before any signal */
    hand_over(root, status, 0);
}

static void a_call_that_is_cut_again_does_not_count_on_a_signal_to_stop_it(void **state)
{
    (void)state;
    begin(long_wait());
    outcome_of(IGNORED);
    cut_and_expect_a_stop();
    assert_int_equal(outcome(), UNFINISHED);

    begin_write(SYS_write);
    outcome_of(IGNORED);
    cut_and_expect_a_stop(); /* before a byte has moved */
    outcome();
    outcome_of_draining();
    cut_and_expect_a_stop();
    assert_int_equal(outcome(), UNFINISHED);
}

static struct made_call interrupt(void)
{
    struct made_call call = {0};
    ptrace(PTRACE_INTERRUPT, root, 0, 0);
    intercept(root);
    assert_true(registers_ended_call(root, &call));
    return call;
}

static void all_six_arguments_are_read_and_set(void **state)
{
    (void)state;
    begin((struct made_call){SYS_pause, {1, 2, 3, 4, 5, 6}});
    struct made_call call = interrupt();
    assert_call(&call, SYS_pause, {1, 2, 3, 4, 5, 6});
    const struct made_call other = {SYS_getppid, {11, 12, 13, 14, 15, 16}};
    assert_true(registers_call_again(root, &other));
    assert_false(registers_ended_call(root, &call));
    ptrace(PTRACE_SYSCALL, root, 0, 0);
    intercept(root);
    struct __ptrace_syscall_info info;
    assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, root, sizeof info, &info) > 0);
    assert_memory_equal(&info.entry, &other, offsetof(struct made_call, result));
    ptrace(PTRACE_CONT, root, 0, 0);
    assert_int_equal(outcome(), getpid());
}

static void a_task_that_is_not_stopped_has_no_registers(void **state)
{
    (void)state;
    struct made_call call = {0};
    assert_false(registers_ended_call(getpid(), &call) || registers_call_again(getpid(), &call));
    assert_int_equal(registers_spare_stack(getpid(), 8), 0);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged_test(the_rest_of_each_transfer_starts_where_it_stopped),
        staged_test(only_an_endless_device_has_more_to_read),
        staged_test(a_wait_may_have_no_timeout_or_one_of_zero),
        staged_test(sleeps_are_looked_for_a_hundred_times_a_second),
#ifdef __x86_64__
        cmocka_unit_test_teardown(each_wait_times_out_when_and_as_it_would_alone, remove_semaphore),
        staged_test(a_start_that_is_in_doubt_by_a_tenth_of_a_second_is_reported),
        staged_test(the_next_wait_has_a_deadline_of_its_own),
        staged_test(a_wait_that_was_made_again_is_left_alone_until_it_is_due),
        staged_test(a_wait_without_a_timeout_lasts_until_its_event),
        staged_test(a_wait_that_its_event_ended_leaves_no_deadline_to_the_next),
        staged_test(a_handled_signal_ends_a_wait_even_just_after_an_ignored_one),
        staged_test(an_observers_own_signal_does_not_end_a_wait),
        staged_test(a_long_write_arrives_whole_however_often_it_is_cut),
        staged_test(a_write_that_is_really_cut_short_returns_what_has_moved),
        staged_test(a_wait_after_a_short_write_is_not_taken_for_its_rest),
        staged_test(a_write_whose_reader_leaves_ends_although_sigpipe_is_ignored),
        staged_test(a_call_that_is_cut_again_does_not_count_on_a_signal_to_stop_it),
        staged_test(all_six_arguments_are_read_and_set),
        staged_test(a_task_that_is_not_stopped_has_no_registers),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

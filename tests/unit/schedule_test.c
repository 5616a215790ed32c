/* When a watch looks, loads, signals and gives up. The commands are this program itself. */
#include "simulated_time.h"

#include "base/notice.h"
#include "watch/attach.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TICK 0.1 /* what the cost below makes of it */
#define TICK_COST (TICK / 20)
#define assert_tick_of(value, wanted) assert_between(value, wanted, (wanted) + 1.01 * TICK)

static char self[PATH_MAX];
static int given; /* to a command, as its second argument */

static int rests(void)
{
    for (;;)
        pause();
    return 0;
}

static int exits_on_cue(void)
{
    return read(STDIN_FILENO, &(char){0}, 1) == 1 ? given : 99;
}

static int is_stubborn(void)
{
    signal(SIGTERM, SIG_IGN);
    return rests();
}

static void kill_self(int number)
{
    (void)number;
    raise(SIGKILL);
}

static int has_daemon(void)
{
    if (fork())
        return exits_on_cue();
    setsid();
    signal(SIGTERM, kill_self);
    return rests();
}

static int leaves_child_that_ends_on_cue(void)
{
    return fork() ? 0 : exits_on_cue();
}

static int listens(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    return bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, 1) || rests();
}

static int raises(void)
{
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* a limit does not stop a core that goes to a pipe */
    signal(given, SIG_DFL);
    return raise(given);
}

static int loses_child(void)
{
    return fork() ? wait(NULL) < 0 : raises();
}

static int fills_its_descriptors(void)
{
    static char block[MIB];
    const int fds[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, given};
    for (size_t i = 0; i < LENGTH(fds); i++) {
        if (ftruncate(fds[i], MIB) || write(fds[i], block, MIB) != MIB)
            return 1;
    }
    return rests();
}

static int fills_its_errors(void)
{
    static char block[MIB];
    return write(STDERR_FILENO, block, MIB) != MIB || rests();
}

#define WAY(name)   \
    {               \
#name, name \
    }
static const struct way {
    const char *name;
    int (*play)(void);
} ways[] = {WAY(rests),
            WAY(exits_on_cue),
            WAY(is_stubborn),
            WAY(has_daemon),
            WAY(listens),
            WAY(raises),
            WAY(loses_child),
            WAY(leaves_child_that_ends_on_cue),
            WAY(fills_its_descriptors),
            WAY(fills_its_errors)};

/* What the world does to one watch. Times count from its start, and 0 is never. */
static struct setting {
    int number; /* for the command */
    double cue_at, tick_cost, reading_cost, exec_cost;
    double cpu_share; /* that each process seems to use */
    bool kills_for_memory, leaves_footprint;
    struct rusage usage;
    struct launch launch;
} setting;

static struct log {
    double started, ended, first_tick, last_reading, reading_gap, final_at, load_seconds;
    double signalled_at;
    bool was_told_to_stop;
    uint64_t tree_rss_bytes;   /* at the latest tick */
    size_t children;           /* of ours, at the latest signal */
    blkcnt_t kept_error_bytes; /* at the final reading, of a child that has written a MiB */
    int ticks, signals, signal_number, cue, oom_kills, is_reaper, signs_of_life;
} logged;

static struct watched seen;
static struct error error;

pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    pid_t found = (pid_t)syscall(SYS_wait4, pid, status, options, NULL);
    if (usage)
        *usage = setting.usage;
    return found;
}

/* The machine's count of kills for lack of memory is the test's. */
int open_with_own_vmstat(const char *path, int flags, mode_t mode) __asm__("open64");
int open_with_own_vmstat(const char *path, int flags, mode_t mode)
{
    if (!same_text(path, "/proc/vmstat"))
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    int fd = memfd_create("vmstat", MFD_CLOEXEC);
    dprintf(fd, "pgfault 1\noom_kill %d\n", 5 + logged.oom_kills);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static double now(void)
{
    return simulated.seconds - logged.started;
}

static void on_tick(void *context, struct tree *tree)
{
    (void)context;
    assert_true(now() < 100);
    logged.first_tick = logged.ticks++ ? logged.first_tick : now();
    prctl(PR_GET_CHILD_SUBREAPER, &logged.is_reaper);
    logged.load_seconds = tree->load_seconds;
    logged.was_told_to_stop = tree->was_told_to_stop;
    logged.tree_rss_bytes = 0;
    tree_for_each(member, tree)
        logged.tree_rss_bytes += member->resident_bytes;
    simulated.own_cpu_seconds += setting.tick_cost;
    simulated.others_cpu_seconds = setting.cpu_share * now();
    if (setting.cue_at && now() >= setting.cue_at) {
        setting.cue_at = 0;
        assert_int_equal(write(logged.cue, "", 1), 1);
        await_rest();
    }
}

static struct footprint (*real_common)(void *context);

static struct footprint common_at_a_cost(void *gauge)
{
    simulated.own_cpu_seconds += ((struct gauge *)gauge)->is_reading * setting.reading_cost;
    return real_common(gauge);
}

static void on_started(void *context, struct gauge *gauge)
{
    (void)context;
    real_common = gauge->meter.source.common;
    gauge->meter.source.common = common_at_a_cost;
    simulated.own_cpu_seconds += setting.exec_cost;
    logged.oom_kills += setting.kills_for_memory;
}

static void look_at_errors(void)
{
    struct pids children = {0};
    struct stat file;
    proc_children(getpid(), &children);
    array_for_each(const pid_t, child, &children.list) {
        if (stat(proc_descriptor_path(*child, STDERR_FILENO).text, &file) == 0 &&
            file.st_size == MIB)
            logged.kept_error_bytes = file.st_blocks * S_BLKSIZE;
    }
    array_free(HEAP_ANALYSIS, &children.list);
}

static void on_read(void *context, const struct footprint *footprint, bool is_final)
{
    (void)context, (void)footprint;
    if (is_final) {
        logged.final_at = now();
        look_at_errors();
    } else if (now() > logged.last_reading && !logged.signals) {
        logged.reading_gap = now() - logged.last_reading;
        logged.last_reading = now();
    }
}

static bool on_signal(void *context, pid_t tid, int number)
{
    (void)context, (void)tid;
    if (number != SIGCHLD) {
        logged.signals++;
        logged.signal_number = number;
        logged.signalled_at = now();
        struct pids children = {0};
        proc_children(getpid(), &children);
        logged.children = children.list.count;
        array_free(HEAP_ANALYSIS, &children.list);
    }
    return false;
}

static const struct observers observers = {
    1, {{.tick = on_tick, .started = on_started, .read = on_read, .signalled = on_signal}}};

static void on_notice(enum notice_kind kind, const char *text)
{
    (void)text;
    logged.signs_of_life += kind == NOTICE_BUSY;
}

static void begin(struct setting wanted)
{
    simulate_time();
    watched_free(&seen);
    setting = wanted;
    logged = (struct log){simulated.seconds};
    error = (struct error){0};
    notice_listen(on_notice);
}

static bool watch(const char *way, struct watch_plan plan, struct setting wanted)
{
    int cues[2];
    begin(wanted);
    setting.tick_cost = setting.tick_cost ? setting.tick_cost : TICK_COST;
    assert_int_equal(pipe2(cues, O_CLOEXEC), 0);
    logged.cue = cues[1];
    struct path number = path_of("%d", setting.number);
    struct launch launch = setting.launch;
    if (!launch.output)
        launch.input = cues[0], launch.output = launch.errors = -1;
    launch.argv = (const char *[]){self, way, number.text, NULL};
    plan.reads_footprint = !setting.leaves_footprint;
    bool has_ended = watch_command(launch, &plan, &observers, &seen, &error);
    logged.ended = now();
    close(cues[0]), close(cues[1]);
    await_rest();
    while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
        continue;
    assert_int_equal(waitpid(-1, NULL, WNOHANG | __WALL), -1); /* nothing lives on */
    return has_ended;
}

#define assert_error(part) assert_non_null(strstr(error.text, part))

static void ticks_and_readings_keep_their_pace_unless_they_are_costly(void **state)
{
    (void)state;
    const struct watch_plan brief = {0.021};
    watch("rests", brief, (struct setting){.tick_cost = 1e-6});
    assert_seconds(logged.first_tick, 0.002);
    assert_int_equal(logged.ticks, 10 + 1); /* and one at the timeout */
    assert_int_equal(logged.signs_of_life, logged.ticks);
    assert_seconds(logged.reading_gap, 0.006);
    watch("rests", (struct watch_plan){0.055},
          (struct setting){.tick_cost = 1e-6, .reading_cost = 0.0005});
    assert_seconds(logged.reading_gap, 0.026);
    watch("rests", (struct watch_plan){0.95}, (struct setting){0});
    assert_int_equal(logged.ticks, 10 + 1);
    watch("rests", brief, (struct setting){.leaves_footprint = true});
    assert_seconds(logged.last_reading, 0);
    assert_true(logged.tree_rss_bytes);
    watch("rests", (struct watch_plan){0.01, .watcher = &poller}, (struct setting){0});
    assert_seconds(logged.first_tick, 0);
}

static void a_command_without_a_timeout_takes_as_long_as_it_likes(void **state)
{
    (void)state;
    assert_true(watch("exits_on_cue", (struct watch_plan){0},
                      (struct setting){7, .cue_at = 90, .tick_cost = 0.5}));
    assert_seconds(seen.wall_seconds, 90.002);
    assert_true(seen.status == W_EXITCODE(7, 0) && !logged.signals && !seen.ready_seconds);
}

static void a_timeout_signals_every_process_and_kills_two_seconds_later(void **state)
{
    (void)state;
    assert_false(watch("has_daemon", (struct watch_plan){1.5}, (struct setting){0}));
    assert_true(logged.signals == 2 && logged.signal_number == SIGTERM && !seen.had_killed_child);
    assert_seconds(logged.ended, 1.5);
    assert_false(watch("is_stubborn", (struct watch_plan){1.5}, (struct setting){0}));
    assert_int_equal(logged.signals, 1);
    assert_seconds(logged.ended, 3.5);
    assert_true(logged.was_told_to_stop);
    assert_error("schedule_test timed out after 1.5 s");
}

static void a_server_is_read_and_then_signalled_when_its_duration_is_over(void **state)
{
    (void)state;
    signal(SIGHUP, SIG_IGN); /* as under nohup */
    assert_true(
        watch("rests", (struct watch_plan){.serving = {3, NULL, SIGHUP}}, (struct setting){0}));
    signal(SIGHUP, SIG_DFL);
    assert_tick_of(seen.wall_seconds, 3);
    assert_seconds(logged.final_at, seen.wall_seconds);
    assert_true(logged.signals == 1 && logged.signal_number == SIGHUP && !seen.status);
    assert_tick_of(seen.ready_seconds, 1);
    assert_seconds(logged.load_seconds, 0);
}

static void start_up_is_at_most_half_of_a_duration(void **state)
{
    (void)state;
    assert_true(
        watch("rests", (struct watch_plan){.serving = {1.5, NULL, SIGTERM}}, (struct setting){0}));
    assert_seconds(seen.ready_seconds, seen.wall_seconds / 2);
}

static void a_server_has_ten_seconds_to_stop_itself_and_its_daemons(void **state)
{
    (void)state;
    const struct watch_plan plan = {.serving = {1, NULL, SIGTERM}};
    assert_false(watch("is_stubborn", plan, (struct setting){.tick_cost = 0.05}));
    assert_seconds(logged.ended, logged.signalled_at + 10);
    assert_error("did not stop within 10 s");
    assert_true(watch("has_daemon", plan, (struct setting){.tick_cost = 0.05}));
    assert_int_equal(logged.signals, 1);
    assert_seconds(seen.wall_seconds, 1.002);
}

static void a_daemon_is_stopped_once_it_is_idle_or_has_had_its_time(void **state)
{
    (void)state;
    const struct {
        double timeout, cpu_share, stopped_at;
    } cases[] = {{0, 0.04, 1 + 0.5 + 2}, {0, 0.06, 1 + 60}, {5, 1, 5}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_true(watch("has_daemon", (struct watch_plan){cases[i].timeout},
                          (struct setting){.cue_at = 1, 0.025, .cpu_share = cases[i].cpu_share}));
        assert_between(logged.signalled_at, cases[i].stopped_at - 0.5, cases[i].stopped_at + 0.51);
        assert_true(seen.killed_leftovers && logged.signals == 1 && !seen.status);
        assert_seconds(seen.wall_seconds, 1.002);
    }
}

static void a_child_that_ends_soon_after_the_command_is_waited_for(void **state)
{
    (void)state;
    assert_true(watch("leaves_child_that_ends_on_cue", (struct watch_plan){0},
                      (struct setting){.cue_at = 1.9}));
    assert_tick_of(logged.ended, 1.9);
    assert_false(seen.killed_leftovers || logged.signals);
}

static void a_server_that_goes_into_the_background_is_stopped_at_once(void **state)
{
    (void)state;
    assert_false(
        watch("has_daemon", (struct watch_plan){.serving = {50}}, (struct setting){.cue_at = 1}));
    assert_error("keep it in the foreground");
    assert_tick_of(logged.signalled_at, 1.002);
}

static void a_load_starts_when_the_server_is_ready(void **state)
{
    (void)state;
    const struct {
        const char *way;
        double cpu_share, tick_cost, ready_at;
    } cases[] = {{"listens", 0, 0.003, 0.242},
                 {"listens", 1, 0.05, 10.002},
                 {"rests", 0, 0.05, 5.002},
                 {"rests", 1, 0.05, 30.002}};
    const char *const load[] = {"sh", "-c", "[ \"$(pwd -P)\" = /proc ]", NULL};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_true(watch(cases[i].way, (struct watch_plan){.serving = {0, load, SIGTERM}},
                          (struct setting){.tick_cost = cases[i].tick_cost,
                                           .cpu_share = cases[i].cpu_share,
                                           .launch.folder = "/proc"}));
        assert_seconds(seen.ready_seconds, cases[i].ready_at);
        assert_seconds(seen.wall_seconds, cases[i].ready_at + 20 * cases[i].tick_cost);
    }
}

static void a_load_that_outlasts_the_duration_is_ended_even_if_it_is_suspended(void **state)
{
    (void)state;
    const char *const load[] = {"sh", "-c", "kill -STOP $$", NULL};
    assert_true(
        watch("listens", (struct watch_plan){.serving = {1, load, SIGTERM}}, (struct setting){0}));
    assert_tick_of(seen.wall_seconds, 1);
    assert_true(logged.load_seconds == seen.ready_seconds && seen.ready_seconds > 0);
    assert_int_equal(logged.children, 2); /* the server and its guard */
}

static void a_load_that_fails_is_quoted_and_the_server_stopped_in_good_order(void **state)
{
    (void)state;
    struct path number = path_of("%d", SIGTTIN);
    const char *const failing[] = {"sh", "-c", "echo refused >&2; exit 4", NULL};
    const char *const reading[] = {self, "raises", number.text, NULL};
    assert_false(watch("listens", (struct watch_plan){.serving = {0, failing, SIGUSR1}},
                       (struct setting){0}));
    assert_error("--load failed with exit status 4; it said: refused");
    assert_int_equal(logged.signal_number, SIGUSR1);
    assert_false(
        watch("listens", (struct watch_plan){.serving = {0, reading}}, (struct setting){0}));
    assert_error("--load tried to use the terminal");
    assert_false(watch("listens", (struct watch_plan){.serving = {0, (const char *[]){"/", NULL}}},
                       (struct setting){0}));
    assert_error("cannot run /");
}

static void a_command_that_the_terminal_stops_is_given_up(void **state)
{
    (void)state;
    assert_false(
        watch("raises", (struct watch_plan){.watcher = &poller}, (struct setting){SIGTTOU}));
    assert_error("schedule_test tried to use the terminal");
    assert_seconds(logged.ended, 2);
}

static void each_crash_of_a_child_is_fatal_and_so_is_a_kill_for_lack_of_memory(void **state)
{
    (void)state;
    const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGSYS};
    for (size_t i = 0; i < LENGTH(crashes); i++) {
        assert_true(watch("loses_child", (struct watch_plan){0}, (struct setting){crashes[i]}));
        assert_int_equal(seen.fatal_signal, crashes[i]);
    }
    for (int way = 0; way < 4; way++) {
        const struct setting killing = {way & 1 ? SIGKILL : SIGPIPE, .kills_for_memory = way & 2};
        assert_true(watch("loses_child", (struct watch_plan){0}, killing));
        assert_int_equal(seen.fatal_signal, way == 3 ? SIGKILL : 0);
    }
}

static void cpu_time_is_the_greater_of_the_kernels_sum_and_ours(void **state)
{
    (void)state;
    struct setting used = {.cue_at = 1, .usage = {{100, 250000}, {200, 500000}}};
    assert_true(watch("exits_on_cue", (struct watch_plan){0}, used));
    assert_seconds(seen.usage.user_seconds, 100.25);
    assert_seconds(seen.usage.cpu_seconds, 300.75);
    used.cpu_share = 1000;
    assert_true(watch("exits_on_cue", (struct watch_plan){0}, used));
    assert_true(seen.usage.cpu_seconds > 1000);
}

static void the_time_of_stops_leaves_out_that_of_ticks(void **state)
{
    (void)state;
    const struct setting costly = {.cue_at = 1, .exec_cost = 3};
    assert_true(watch("exits_on_cue", (struct watch_plan){0}, costly));
    assert_seconds(seen.stopped_seconds, 3);
    assert_true(seen.had_traps);
    assert_true(watch("exits_on_cue", (struct watch_plan){.watcher = &poller}, costly));
    assert_true(!seen.stops && !seen.stopped_seconds && !seen.had_traps);
}

static void our_own_files_are_no_part_of_the_footprint_and_errors_are_trimmed(void **state)
{
    (void)state;
    int fds[4];
    for (size_t i = 0; i < LENGTH(fds); i++)
        fds[i] = memfd_create("own", MFD_CLOEXEC);
    const struct launch launch = {.input = fds[0], fds[1], fds[2], fds[3]};
    assert_true(watch("fills_its_descriptors",
                      (struct watch_plan){.serving = {0.2, NULL, SIGTERM}, .own_fd = fds[3]},
                      (struct setting){fds[3], .launch = launch}));
    assert_int_equal(seen.footprint.final.footprint.parts[PART_SHMEM], 0);
    assert_true(lseek(fds[2], 0, SEEK_DATA) > 0);
    for (size_t i = 0; i < LENGTH(fds); i++)
        close(fds[i]);
}

static void a_loads_errors_are_trimmed_while_it_runs(void **state)
{
    (void)state;
    const char *const load[] = {self, "fills_its_errors", "0", NULL};
    assert_true(
        watch("listens", (struct watch_plan){.serving = {1, load, SIGTERM}}, (struct setting){0}));
    assert_in_range(logged.kept_error_bytes, 1, MIB / 2);
}

static pid_t start_process(int (*play)(void))
{
    pid_t pid = fork();
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(play());
    }
    await_rest();
    return pid;
}

static void end_process(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static int rest_in_clone(void *unused)
{
    (void)unused;
    return rests();
}

static int waits_for_vfork(void)
{
    static _Alignas(16) char stack[64 * KIB];
    return clone(rest_in_clone, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
}

static void a_process_that_cannot_be_woken_is_not_idle(void **state)
{
    (void)state;
    begin((struct setting){0});
    pid_t pid = fork();
    if (!pid)
        _exit(setpgid(0, 0) || waits_for_vfork());
    struct pids children = {0};
    for (; !children.list.count || proc_state(pid) != 'D'; sched_yield())
        proc_children(pid, &children);
    array_free(HEAP_ANALYSIS, &children.list);
    struct tree tree = tree_new(&seen.usage);
    tree_add(&tree, pid, NULL, false);
    struct activity activity = {simulated.seconds - 1, simulated.seconds - 5, INFINITY, 1};
    double idle = activity_idle_seconds(&activity, &tree);
    tree_free(&tree);
    kill(-pid, SIGKILL);
    while (wait(NULL) > 0)
        continue;
    assert_seconds(idle, 0);
}

static void a_server_is_looked_at_twenty_times_a_second(void **state)
{
    (void)state;
    begin((struct setting){0});
    struct tree tree = tree_new(&seen.usage);
    struct serving serving = {&(struct serving_plan){100}};
    tree.started = simulated.seconds;
    for (int i = 0; i < 3; i++) {
        simulated.seconds = tree.started + i * 0.03;
        double looked_at = i < 2 ? 0 : 0.06;
        assert_true(serving_step(&serving, &tree, &error));
        assert_seconds(serving.next_look - tree.started, looked_at + 0.05);
        assert_seconds(activity_idle_seconds(&serving.activity, &tree), looked_at);
    }
    tree_free(&tree);
}

static void finishing_closes_the_loads_errors_once(void **state)
{
    (void)state;
    int fd = memfd_create("errors", 0);
    struct serving serving = {.load_errors = fd};
    serving_finish(&serving);
    assert_true(fcntl(fd, F_GETFD) < 0 && serving.load_errors == -1);
}

static void attaching_follows_one_process_for_the_time_given(void **state)
{
    (void)state;
    begin((struct setting){0});
    pid_t pid = start_process(rests), stranger = start_process(rests);
    assert_true(attach_and_watch(pid, 0.0502, &observers, &seen, &error));
    end_process(pid), end_process(stranger);
    assert_true(seen.is_attached && !seen.ended_early && seen.usage.processes == 1);
    assert_seconds(seen.wall_seconds, 0.0502);
    assert_seconds(logged.final_at, 0.0505);
    assert_between(logged.reading_gap, 0.02, 0.0205);
    assert_int_equal(logged.ticks, 102);
    assert_int_equal(logged.signs_of_life, 4); /* one for each reading */
}

static void read_slowly(void *context, const struct footprint *footprint, bool is_final)
{
    on_read(context, footprint, is_final);
    simulated.seconds += 0.0049;
}

static void attaching_reads_less_often_if_that_is_slow(void **state)
{
    (void)state;
    begin((struct setting){0});
    pid_t pid = start_process(rests);
    assert_true(attach_and_watch(pid, 0.25, &(struct observers){1, {{.read = read_slowly}}}, &seen,
                                 &error));
    end_process(pid);
    assert_seconds(logged.reading_gap, 0.0049 + 10 * 0.01); /* the first look after 20 times that */
}

static int ends[2];

static int exits_when_told(void)
{
    if (!fork() && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
        rests();
    return read(ends[0], &(char){0}, 1) != 1;
}

static void an_attached_process_that_ends_has_only_the_time_until_then(void **state)
{
    (void)state;
    begin((struct setting){.cue_at = 0.03});
    assert_int_equal(pipe(ends), 0);
    logged.cue = ends[1];
    pid_t pid = start_process(exits_when_told);
    assert_true(attach_and_watch(pid, 50, &observers, &seen, &error));
    assert_true(seen.ended_early && !logged.final_at);
    assert_in_range(logged.tree_rss_bytes, 1, seen.usage.peak_tree_rss_bytes);
    assert_between(seen.wall_seconds, 0.04, 0.041);
    watched_free(&seen);
    assert_false(attach_and_watch(pid, 50, &observers, &seen, &error));
    assert_error("there is no process");
    close(ends[0]), close(ends[1]);
    while (wait(NULL) > 0)
        continue;
}

static void *rest_in_thread(void *unused)
{
    rests();
    return unused;
}

static int has_thread(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, rest_in_thread, NULL) || rests();
}

static void attaching_to_a_thread_names_its_process(void **state)
{
    (void)state;
    begin((struct setting){0});
    pid_t pid = start_process(has_thread);
    struct pids threads = {0};
    proc_threads(pid, &threads);
    pid_t tid = threads.list.items[threads.list.items[0] == pid];
    array_free(HEAP_ANALYSIS, &threads.list);
    assert_false(attach_and_watch(tid, 1, &observers, &seen, &error));
    end_process(pid);
    assert_string_equal(error.text, path_of("%d is a thread; its process is %d", tid, pid).text);
    assert_int_equal(error.kind, ERROR_INPUT);
}

/* In a child, since a filter stays for good. */
static int watch_without_ptrace(void)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(code), code}))
        return 0;
    assert_int_equal(pipe(ends), 0);
    logged.cue = ends[1];
    struct launch launch = {(const char *[]){self, "exits_on_cue", "0", NULL}, .input = ends[0], -1,
                            -1};
    if (watch_command(launch, &(struct watch_plan){.watcher = &tracer}, &observers, &seen, &error))
        return 1;
    if (!watch_command(launch, &(struct watch_plan){0}, &observers, &seen, &error))
        return 2;
    if (seen.was_traced || !same_text(seen.tracer_obstacle, "ptrace is forbidden"))
        return 3;
    return logged.is_reaper ? 0 : 4;
}

static void where_ptrace_is_forbidden_only_the_default_watcher_falls_back(void **state)
{
    (void)state;
    begin((struct setting){.cue_at = 1, TICK_COST});
    int status;
    pid_t pid = fork();
    if (!pid)
        _exit(watch_without_ptrace());
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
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
        cmocka_unit_test(ticks_and_readings_keep_their_pace_unless_they_are_costly),
        cmocka_unit_test(a_command_without_a_timeout_takes_as_long_as_it_likes),
        cmocka_unit_test(a_timeout_signals_every_process_and_kills_two_seconds_later),
        cmocka_unit_test(a_server_is_read_and_then_signalled_when_its_duration_is_over),
        cmocka_unit_test(start_up_is_at_most_half_of_a_duration),
        cmocka_unit_test(a_server_has_ten_seconds_to_stop_itself_and_its_daemons),
        cmocka_unit_test(a_daemon_is_stopped_once_it_is_idle_or_has_had_its_time),
        cmocka_unit_test(a_child_that_ends_soon_after_the_command_is_waited_for),
        cmocka_unit_test(a_server_that_goes_into_the_background_is_stopped_at_once),
        cmocka_unit_test(a_load_starts_when_the_server_is_ready),
        cmocka_unit_test(a_load_that_outlasts_the_duration_is_ended_even_if_it_is_suspended),
        cmocka_unit_test(a_load_that_fails_is_quoted_and_the_server_stopped_in_good_order),
        cmocka_unit_test(a_command_that_the_terminal_stops_is_given_up),
        cmocka_unit_test(each_crash_of_a_child_is_fatal_and_so_is_a_kill_for_lack_of_memory),
        cmocka_unit_test(cpu_time_is_the_greater_of_the_kernels_sum_and_ours),
        cmocka_unit_test(the_time_of_stops_leaves_out_that_of_ticks),
        cmocka_unit_test(our_own_files_are_no_part_of_the_footprint_and_errors_are_trimmed),
        cmocka_unit_test(a_loads_errors_are_trimmed_while_it_runs),
        cmocka_unit_test(a_process_that_cannot_be_woken_is_not_idle),
        cmocka_unit_test(a_server_is_looked_at_twenty_times_a_second),
        cmocka_unit_test(finishing_closes_the_loads_errors_once),
        cmocka_unit_test(attaching_follows_one_process_for_the_time_given),
        cmocka_unit_test(attaching_reads_less_often_if_that_is_slow),
        cmocka_unit_test(an_attached_process_that_ends_has_only_the_time_until_then),
        cmocka_unit_test(attaching_to_a_thread_names_its_process),
        cmocka_unit_test(where_ptrace_is_forbidden_only_the_default_watcher_falls_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

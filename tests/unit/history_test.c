/* Random histories through every strategy, against a model that is too simple to be wrong. */
#include "base/random.h"
#include "model/machine.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 300,
    EVENTS = 600,
    TIDS = 20,
    PAGES = 48,
    PAGE = 4096,
    FILES = 6
};

static const char *const paths[FILES] = {"/a", "/b", "/c", "/d", "[heap]", "//anon"};
static const char *const comms[] = {"make", "sh", "cc1", "as"};

/* An address space is a table of pages. Nothing is shared, and nothing is freed. */
struct naive_page {
    char path[32];
    uint64_t offset;
};

struct naive {
    const struct strategy *strategy;
    struct naive_task {
        bool exists;
        int32_t pid;
        const char *comm;
        size_t space;
    } tasks[TIDS + 1];
    struct naive_page spaces[3 * EVENTS][PAGES];
    size_t space_count;
};

static struct naive_task *naive_task(struct naive *naive, int32_t pid, int32_t tid)
{
    struct naive_task *task = &naive->tasks[tid];
    if (!task->exists) {
        size_t space = pid == tid ? naive->space_count++ : naive_task(naive, pid, pid)->space;
        *task = (struct naive_task){true, pid, NULL, space};
    }
    return task;
}

static void naive_fork(struct naive *naive, const struct event *event)
{
    const struct fork_event *fork = &event->fork;
    if (naive->tasks[fork->parent_tid].pid != fork->parent_pid)
        naive->tasks[fork->parent_tid].exists = false;
    struct naive_task parent = *naive_task(naive, fork->parent_pid, fork->parent_tid);
    naive->tasks[event->tid].exists = false;
    struct naive_task *child = naive_task(naive, event->pid, event->tid);
    child->comm = parent.comm;
    if (child->pid == parent.pid || (fork->flagged && !naive->strategy->ignores_fork_exec_flag))
        return;
    for (size_t page = 0; page < PAGES; page++)
        if (*naive->spaces[parent.space][page].path)
            naive->spaces[child->space][page] = naive->spaces[parent.space][page];
}

static void naive_mmap(struct naive *naive, const struct naive_task *task,
                       const struct mmap_event *mmap)
{
    bool is_file = mmap->path[0] == '/' && mmap->path[1] != '/';
    for (uint64_t at = 0; at < mmap->length; at += PAGE) {
        struct naive_page *page = &naive->spaces[task->space][(mmap->start + at) / PAGE];
        page->offset = at + (is_file ? mmap->pgoff : mmap->start);
        if (!is_file && mmap->prot & MMAP_EXEC)
            text_format(page->path, sizeof page->path, "/tmp/perf-%d.map", task->pid);
        else
            text_format(page->path, sizeof page->path, "%s", mmap->path);
    }
}

static void naive_apply(struct naive *naive, const struct event *event)
{
    if (event->kind == EVENT_FORK)
        naive_fork(naive, event);
    if (event->kind == EVENT_FORK || event->kind == EVENT_EXIT)
        return;
    struct naive_task *task = naive_task(naive, event->pid, event->tid);
    if (event->kind == EVENT_MMAP)
        naive_mmap(naive, task, &event->mmap);
    if (event->kind != EVENT_COMM)
        return;
    task->comm = event->comm.name;
    if (event->comm.exec && naive->strategy->drops_maps_at_exec)
        memset(naive->spaces[task->space], 0, sizeof naive->spaces[0]);
}

/* Few tids, so that reuse and events after an exit are common. Now and then a pid is just wrong. */
static void make_history(struct event *events, uint64_t seed)
{
    struct random random = {seed};
    int32_t pid_of[TIDS + 1];
    for (int32_t tid = 0; tid <= TIDS; tid++)
        pid_of[tid] = tid;
    for (struct event *event = events; event < events + EVENTS; event++) {
        int32_t tid = 1 + (int32_t)random_below(&random, TIDS),
                other = 1 + (int32_t)random_below(&random, TIDS);
        int32_t pid = random_below(&random, 40) ? pid_of[tid] : other;
        uint64_t kind = random_below(&random, 24), page = random_below(&random, PAGES);
        *event = (struct event){.kind = EVENT_SAMPLE, .mode = CPUMODE_USER, .pid = pid, .tid = tid};
        if (kind < 3) {
            event->kind = EVENT_FORK;
            event->fork = (struct fork_event){pid, tid, random_below(&random, 6) == 0};
            event->tid = other;
            event->pid = pid_of[other] = kind == 0 ? pid : random_below(&random, 20) ? other : tid;
        } else if (kind < 5) {
            event->kind = EVENT_EXIT;
        } else if (kind < 6) {
            event->kind = EVENT_COMM;
            event->comm =
                (struct comm_event){comms[page % LENGTH(comms)], random_below(&random, 2)};
        } else if (kind < 14) {
            event->kind = EVENT_MMAP;
            event->mmap = (struct mmap_event){
                .start = page * PAGE,
                .length = (1 + random_below(&random, PAGES - page) / (1 + kind % 3)) * PAGE,
                .pgoff = random_below(&random, 9) * PAGE,
                .prot = random_below(&random, 4) ? MMAP_EXEC : 0,
                .path = paths[random_below(&random, FILES)]};
        } else {
            event->sample.ip = page * PAGE + random_below(&random, PAGE);
        }
    }
}

/* Returns whether the sample fell in a map. */
static bool check_sample(const struct machine *machine, const struct thread *thread,
                         const struct naive *naive, const struct event *event)
{
    const struct naive_task *task = &naive->tasks[event->tid];
    const struct naive_page *page = &naive->spaces[task->space][event->sample.ip / PAGE];
    struct location location = machine_locate(machine, thread, event->mode, event->sample.ip);
    assert_string_equal(thread->comm ? thread->comm->text : "", task->comm ? task->comm : "");
    assert_string_equal(location.dso ? location.dso->path : "", page->path);
    if (location.dso)
        assert_int_equal(location.offset, page->offset + event->sample.ip % PAGE);
    return location.dso;
}

/* With a `window`, stops at the first surprise. Returns the samples that fell in a map. */
static uint64_t check_history(const struct event *events, const struct strategy *strategy,
                              size_t window)
{
    static struct naive naive;
    memset(&naive, 0, sizeof naive);
    naive.strategy = strategy;
    struct lifetimes lifetimes = lifetimes_new();
    for (size_t i = 0; i < EVENTS; i++)
        lifetimes_note(&lifetimes, &events[i]);

    struct machine machine;
    machine_init(&machine, strategy, (struct reaper_plan){window ? NULL : &lifetimes, window});
    uint64_t located = 0;
    for (const struct event *event = events; event < events + EVENTS; event++) {
        const struct thread *thread = machine_apply(&machine, event);
        naive_apply(&naive, event);
        if (machine.reaper.named_forgotten_task)
            break;
        if (event->kind == EVENT_SAMPLE)
            located += check_sample(&machine, thread, &naive, event);
    }
    if (strategy->reclaims_exited && !window) {
        machine_apply(&machine, &(struct event){.kind = EVENT_OTHER});
        for (int32_t tid = 1; tid <= TIDS; tid++)
            assert_false(threads_find(&machine.threads, tid) &&
                         threads_find(&machine.threads, tid)->exited);
    }
    machine_free(&machine);
    lifetimes_free(&lifetimes);
    assert_int_equal(heap_counts()->live_bytes, 0);
    return located;
}

static void every_strategy_matches_the_naive_model(void **state)
{
    (void)state;
    static struct event events[EVENTS];
    uint64_t located = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        make_history(events, seed);
        registry_for_each(struct strategy, strategy, &strategies)
            located += check_history(events, strategy, 0);
    }
    assert_true(located > (uint64_t)SEEDS * EVENTS / 2);
}

static void a_window_is_exact_until_it_says_otherwise(void **state)
{
    (void)state;
    static struct event events[EVENTS];
    uint64_t located = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        make_history(events, seed);
        located += check_history(events, STRATEGY_LEAN, 1 + seed % 30);
    }
    assert_true(located > (uint64_t)SEEDS * 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_strategy_matches_the_naive_model),
        cmocka_unit_test(a_window_is_exact_until_it_says_otherwise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

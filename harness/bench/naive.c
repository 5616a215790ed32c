#include "bench/naive.h"

#include "model/machine.h"

#include <inttypes.h>

/* An address space is a table of pages. Nothing is shared, and nothing is freed. */
struct naive_page {
    const struct mmap_event *mmap; /* NULL if nothing is there */
    int32_t mapper;
};

struct naive_task {
    bool exists;
    int32_t pid;
    const char *comm;
    size_t space;
};

struct naive {
    const struct strategy *strategy;
    uint64_t page_bytes;
    struct naive_task tasks[HISTORY_TIDS];
    ARRAY(struct naive_page) pages; /* of one space after another */
};

static struct naive_task *task_at(struct naive *naive, int32_t tid)
{
    return &naive->tasks[tid - HISTORY_FIRST_TID];
}

static struct naive_page *pages_of(const struct naive *naive, const struct naive_task *task)
{
    return naive->pages.items + task->space;
}

static size_t new_space(struct naive *naive)
{
    memset(array_extend(HEAP_ANALYSIS, &naive->pages, HISTORY_PAGES), 0,
           HISTORY_PAGES * sizeof(struct naive_page));
    return naive->pages.count - HISTORY_PAGES;
}

static struct naive_task *naive_task(struct naive *naive, int32_t pid, int32_t tid)
{
    struct naive_task *task = task_at(naive, tid);
    if (!task->exists) {
        size_t space = pid == tid ? new_space(naive) : naive_task(naive, pid, pid)->space;
        *task = (struct naive_task){true, pid, NULL, space};
    }
    return task;
}

static void naive_fork(struct naive *naive, const struct event *event)
{
    const struct fork_event *fork = &event->fork;
    if (task_at(naive, fork->parent_tid)->pid != fork->parent_pid)
        task_at(naive, fork->parent_tid)->exists = false;
    struct naive_task parent = *naive_task(naive, fork->parent_pid, fork->parent_tid);
    task_at(naive, event->tid)->exists = false;
    struct naive_task *child = naive_task(naive, event->pid, event->tid);
    child->comm = parent.comm;
    if (child->pid == parent.pid || (fork->flagged && !naive->strategy->ignores_fork_exec_flag))
        return;
    for (size_t page = 0; page < HISTORY_PAGES; page++)
        if (pages_of(naive, &parent)[page].mmap)
            pages_of(naive, child)[page] = pages_of(naive, &parent)[page];
}

static void naive_mmap(struct naive *naive, const struct naive_task *task,
                       const struct mmap_event *mmap)
{
    for (uint64_t at = 0; at < mmap->length; at += naive->page_bytes)
        pages_of(naive, task)[(mmap->start + at - HISTORY_START) / naive->page_bytes] =
            (struct naive_page){mmap, task->pid};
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
        memset(pages_of(naive, task), 0, HISTORY_PAGES * sizeof(struct naive_page));
}

struct answer_text {
    char text[150];
};

static struct answer_text answer_of(const char *comm, const char *path, uint64_t offset,
                                    uint32_t prot)
{
    struct answer_text answer;
    text_format(answer.text, sizeof answer.text, "%s in ", comm ? comm : "an unnamed task");
    if (path)
        text_append(answer.text, sizeof answer.text, "%.40s+0x%" PRIx64 "%s", path, offset,
                    prot ? "" : ", not executable");
    else
        text_append(answer.text, sizeof answer.text, "no map");
    return answer;
}

static struct answer_text naive_answer(const struct naive *naive, const struct naive_task *task,
                                       uint64_t address)
{
    struct naive_page page = pages_of(naive, task)[(address - HISTORY_START) / naive->page_bytes];
    const struct mmap_event *mmap = page.mmap;
    if (!mmap)
        return answer_of(task->comm, NULL, 0, 0);
    if (mmap->path[0] == '/' && mmap->path[1] != '/')
        return answer_of(task->comm, mmap->path, address - mmap->start + mmap->pgoff, mmap->prot);
    char jit[32];
    text_format(jit, sizeof jit, "/tmp/perf-%" PRId32 ".map", page.mapper);
    return answer_of(task->comm, mmap->prot ? jit : mmap->path, address, mmap->prot);
}

/* Where the first mapped page after a gap starts, or 0. */
static uint64_t naive_next_start(const struct naive *naive, const struct naive_task *task,
                                 uint64_t address)
{
    for (uint64_t page = (address - HISTORY_START) / naive->page_bytes; page < HISTORY_PAGES;
         page++)
        if (pages_of(naive, task)[page].mmap)
            return HISTORY_START + page * naive->page_bytes;
    return 0;
}

static void check_sample(const struct machine *machine, const struct thread *thread,
                         struct naive *naive, uint64_t address, struct verdict *verdict)
{
    const struct naive_task *task = task_at(naive, thread->tid);
    struct location found = machine_locate(machine, thread, CPUMODE_USER, address);
    struct answer_text right = naive_answer(naive, task, address),
                       given = answer_of(thread->comm ? thread->comm->text : NULL,
                                         found.dso ? found.dso->path : NULL, found.offset,
                                         found.mapping ? found.mapping->prot : 0);
    verdict->located_samples += found.dso != NULL;
    if (!same_text(right.text, given.text)) {
        text_format(verdict->fault, sizeof verdict->fault, "the sample is %s, but it says %s",
                    right.text, given.text);
        return;
    }
    if (found.dso)
        return;
    const struct mapbench_mapping *next =
        naive->strategy->storage->next(machine->threads.instance, &thread->process->space, address);
    uint64_t start = naive_next_start(naive, task, address);
    if (start != (next ? next->start : 0))
        text_format(verdict->fault, sizeof verdict->fault,
                    "the next mapping starts at 0x%" PRIx64 ", but it says 0x%" PRIx64
                    " (0 is none)",
                    start, next ? next->start : 0);
}

static void check_reclaimed(struct machine *machine, struct verdict *verdict)
{
    machine_apply(machine, &(struct event){.kind = EVENT_OTHER});
    for (int32_t task = 0; task < HISTORY_TIDS; task++) {
        const struct thread *thread = threads_find(&machine->threads, HISTORY_FIRST_TID + task);
        if (thread && thread->exited)
            text_format(verdict->fault, sizeof verdict->fault,
                        "the exited task %" PRId32 " was not freed", thread->tid);
    }
}

struct verdict naive_check(const struct history *history, const struct strategy *strategy,
                           size_t window)
{
    const struct event *end = history->events + history->count;
    uint64_t bytes_before = heap_counts()->live_bytes;
    struct naive naive = {strategy, .page_bytes = history->page_bytes};
    struct lifetimes lifetimes = lifetimes_new();
    for (const struct event *event = history->events; event < end; event++)
        lifetimes_note(&lifetimes, event);

    struct machine machine;
    struct verdict verdict = {0};
    machine_init(&machine, strategy, (struct reaper_plan){window ? NULL : &lifetimes, window});
    for (const struct event *event = history->events; event < end && !*verdict.fault; event++) {
        const struct thread *thread = machine_apply(&machine, event);
        naive_apply(&naive, event);
        if (machine.reaper.named_forgotten_task)
            break;
        if (event->kind == EVENT_SAMPLE)
            check_sample(&machine, thread, &naive, event->sample.ip, &verdict);
    }
    if (strategy->reclaims_exited && !window && !*verdict.fault)
        check_reclaimed(&machine, &verdict);
    machine_free(&machine);
    lifetimes_free(&lifetimes);
    array_free(HEAP_ANALYSIS, &naive.pages);
    if (heap_counts()->live_bytes != bytes_before && !*verdict.fault)
        text_format(verdict.fault, sizeof verdict.fault,
                    "it leaks %s bytes once every space is cleared",
                    text_count(heap_counts()->live_bytes - bytes_before).text);
    return verdict;
}

#include "runtimes/runtimes.h"

#include "base/file.h"
#include "base/registry.h"
#include "base/text.h"

#include <fcntl.h>

static const struct registry registry =
    REGISTRY("runtime", &python_runtime, &go_runtime, &node_runtime, &jvm_runtime);

#define adaptations_for_each(adaptation_, runtimes)                                                \
    for (struct adaptation *adaptation_ = (runtimes)->adaptations + RUNTIME_NONE + 1; /* NOLINT */ \
         (adaptation_) < (runtimes)->adaptations + RUNTIMES; (adaptation_)++)

void runtimes_init(struct runtimes *runtimes)
{
    *runtimes = (struct runtimes){0};
    registry_for_each(struct runtime, runtime, &registry)
        runtimes->adaptations[runtime->id] = (struct adaptation){runtime, &runtimes->frames};
}

void runtimes_free(struct runtimes *runtimes)
{
    runtimes_end_execution(runtimes, NULL);
    runtime_frames_free(&runtimes->frames);
}

static void describe(void *context, const struct resident_process *process, struct live_heap *live,
                     struct owners *owners, struct object_heap *heap)
{
    adaptations_for_each(adaptation, (struct runtimes *)context)
    {
        if (!heap->arenas.count)
            adaptation->runtime->describe(adaptation,
                                          (struct runtime_process){process, live, owners}, heap);
    }
}

/* NULL unless its runtime can tell callers. Close the task's memory in any case. */
static struct adaptation *open_task(struct runtimes *runtimes, struct runtime_task *task)
{
    uint64_t tables =
        runtimes->accounts
            ? accounts_find_probe(runtimes->accounts, runtimes->tree, task->member).tables
            : 0;
    task->memory = tables ? open(path_of("/proc/%d/mem", (int)task->member->live_thread).text,
                                 O_RDONLY | O_CLOEXEC)
                          : -1;
    if (task->memory >= 0)
        file_read_at(task->memory, &task->tables, sizeof task->tables,
                     tables + offsetof(struct probe_tables, runtime));
    adaptations_for_each(adaptation, runtimes)
    {
        if (adaptation->runtime->id == task->tables.runtime && adaptation->runtime->tell_callers)
            return adaptation;
    }
    return NULL;
}

static bool is_interpreter(void *runtimes, const struct member *member)
{
    struct runtime_task task = {member};
    bool is_one = open_task(runtimes, &task);
    file_close(task.memory);
    return is_one;
}

static void tell_callers(void *runtimes, struct stopped_task stepped, struct outer_frames *frames)
{
    struct runtime_task task = {stepped.member, stepped.thread_pointer};
    struct adaptation *adaptation = open_task(runtimes, &task);
    if (adaptation)
        adaptation->runtime->tell_callers(adaptation, &task, frames);
    file_close(task.memory);
}

void runtimes_join_plan(struct runtimes *runtimes, struct holder_plan *plan)
{
    plan->objects = (struct object_source){runtimes, describe};
    plan->callers = (struct caller_source){runtimes, is_interpreter, tell_callers};
    plan->frames = &runtimes->frames;
}

static void on_began(void *context, struct tree *tree, struct member *member)
{
    ((struct runtimes *)context)->tree = tree;
    adaptations_for_each(adaptation, (struct runtimes *)context)
    {
        if (adaptation->runtime->began)
            adaptation->runtime->began(adaptation, member);
    }
}

struct observer runtimes_observer(struct runtimes *runtimes, const struct accounts *accounts)
{
    runtimes->accounts = accounts;
    adaptations_for_each(adaptation, runtimes) adaptation->report = (struct runtime_report){0};
    return (struct observer){runtimes, .began = on_began};
}

/* Returns its length. A process may have been killed as it wrote, which leaves zeros. */
static size_t take_place(struct runtimes *runtimes, const char *bytes, size_t room)
{
    struct logged_place head;
    memcpy(&head, bytes, sizeof head);
    if (head.bytes <= sizeof head || head.bytes > room || head.runtime == RUNTIME_NONE ||
        head.runtime >= RUNTIMES)
        return sizeof head;
    struct place place = {head.runtime, head.line};
    size_t length = head.bytes - sizeof head, file = strnlen(bytes + sizeof head, length - 1) + 1;
    text_format(place.function, sizeof place.function, "%.*s", (int)length, bytes + sizeof head);
    text_format(place.file, sizeof place.file, "%.*s", (int)(length - file),
                bytes + sizeof head + file);
    adaptation_name(&runtimes->adaptations[head.runtime], &place);
    return head.bytes;
}

static void take_places(struct runtimes *runtimes, int ledger)
{
    uint64_t used = 0;
    file_read_at(ledger, &used, sizeof used,
                 PLACE_LOG_OFFSET + offsetof(struct place_log, used_bytes));
    if (!(used = MIN(used, PLACE_RECORDS_BYTES)))
        return;
    char *records = heap_alloc(HEAP_SYMBOLS, used);
    ssize_t got =
        file_read_at(ledger, records, used, PLACE_LOG_OFFSET + offsetof(struct place_log, records));
    for (size_t at = 0; got == (ssize_t)used && at + sizeof(struct logged_place) <= used;)
        at += take_place(runtimes, records + at, used - at);
    heap_free(HEAP_SYMBOLS, records, used);
}

void runtimes_end_execution(struct runtimes *runtimes, const struct accounts *accounts)
{
    runtimes->accounts = NULL;
    if (accounts)
        take_places(runtimes, accounts->fd);
    adaptations_for_each(adaptation, runtimes)
    {
        const struct runtime_report *probes =
            accounts ? &accounts->ledger->runtimes[adaptation->runtime->id] : NULL;
        if (probes && *probes->trouble)
            adaptation_fail(adaptation, "%.*s", (int)sizeof probes->trouble - 1, probes->trouble);
        if (adaptation->state)
            adaptation->runtime->free_state(adaptation->state);
        adaptation->state = NULL;
    }
}

void runtimes_list_troubles(struct runtimes *runtimes, struct result *result)
{
    adaptations_for_each(adaptation, runtimes)
    {
        if (*adaptation->report.trouble)
            result_define(result, &result->unadapted, adaptation->runtime->name,
                          adaptation->report.trouble);
    }
}

#include "model/threads.h"

#include "spaces/observed.h"

#include <inttypes.h>

struct thread_entry {
    int64_t tid;
    struct thread *thread;
};

static struct thread_entry *entry_of(const struct threads *threads, int32_t tid)
{
    return table_find(&threads->by_tid, &(int64_t){tid});
}

struct thread *threads_find(const struct threads *threads, int32_t tid)
{
    const struct thread_entry *entry = entry_of(threads, tid);
    return entry ? entry->thread : NULL;
}

static struct process *process_new(struct threads *threads)
{
    struct process *process = heap_new(HEAP_MAPS, struct process);
    process->id = ++threads->process_ids;
    return process;
}

static void leave_process(struct threads *threads, struct process *process)
{
    if (!process || --process->threads)
        return;
    threads->strategy->storage->clear(threads->instance, &process->space);
    heap_free(HEAP_MAPS, process, sizeof *process);
}

static void join_process(struct threads *threads, struct thread *thread, struct process *process)
{
    process->threads++;
    leave_process(threads, thread->process);
    thread->process = process;
}

static struct thread *thread_new(struct threads *threads, int32_t pid, int32_t tid)
{
    struct thread *thread = heap_new(HEAP_THREADS, struct thread);
    *thread = (struct thread){.pid = pid, .tid = tid, .serial = ++threads->serials};
    bool has_leader = pid != tid && pid != -1;
    join_process(threads, thread,
                 has_leader ? threads_get(threads, pid, pid)->process : process_new(threads));
    struct thread_entry *entry = table_put(&threads->by_tid, &(int64_t){tid});
    entry->thread = thread;
    return thread;
}

static struct thread *find_or_create(struct threads *threads, int32_t pid, int32_t tid)
{
    struct thread *thread = threads_find(threads, tid);
    if (!thread)
        return thread_new(threads, pid, tid);
    threads->saw_other_pid |= thread->pid != pid;
    /* Only an unknown pid is ever corrected. */
    if (thread->pid == -1 && pid != -1) {
        thread->pid = pid;
        if (pid != tid)
            join_process(threads, thread, threads_get(threads, pid, pid)->process);
    }
    return thread;
}

static inline struct thread **recent_slot(struct threads *threads, int32_t tid)
{
    return &threads->recent[(uint32_t)tid % RECENT_THREADS];
}

struct thread *threads_get(struct threads *threads, int32_t pid, int32_t tid)
{
    struct thread **recent = recent_slot(threads, tid);
    if (!*recent || (*recent)->tid != tid || (*recent)->pid != pid)
        *recent = find_or_create(threads, pid, tid);
    return *recent;
}

void threads_remove(struct threads *threads, struct thread *thread)
{
    *recent_slot(threads, thread->tid) = NULL;
    table_remove(&threads->by_tid, entry_of(threads, thread->tid));
    comms_release(&threads->comms, thread->comm);
    leave_process(threads, thread->process);
    heap_free(HEAP_THREADS, thread, sizeof *thread);
}

void threads_keep_process(struct threads *threads, struct process *process)
{
    process->threads++;
    *array_push(HEAP_ANALYSIS, &threads->kept) = process;
}

void threads_init(struct threads *threads, const struct strategy *strategy)
{
    *threads = (struct threads){
        .strategy = strategy,
        .by_tid = TABLE_OF(HEAP_THREADS, struct thread_entry, thread),
        .comms = comms_new(),
    };
    threads->instance = storage_open(strategy->storage, threads->counts.all);
    threads_rename(threads, threads_get(threads, 0, 0), &(struct comm_event){.name = "swapper"});
}

void threads_free(struct threads *threads)
{
    while (threads->by_tid.count) {
        struct thread_entry *last = table_at(&threads->by_tid, threads->by_tid.count - 1);
        threads_remove(threads, last->thread);
    }
    array_for_each(struct process *, process, &threads->kept)
        leave_process(threads, *process);
    array_free(HEAP_ANALYSIS, &threads->kept);
    storage_close(threads->strategy->storage, threads->instance);
    table_free(&threads->by_tid);
    comms_free(&threads->comms);
}

static void forget_hits(struct process *process)
{
    process->last_hits[0] = process->last_hits[1] = NULL;
}

void threads_map(struct threads *threads, struct process *process, struct mapbench_mapping mapping)
{
    mapping.origin = process->id;
    forget_hits(process);
    threads->strategy->storage->map(threads->instance, &process->space, &mapping);
}

static void inherit_maps(struct threads *threads, struct process *child, struct process *parent)
{
    const struct mapbench_storage *storage = threads->strategy->storage;
    threads->inherited_maps += storage->count(threads->instance, &parent->space);
    if (child->threads == 1) {
        forget_hits(parent);
        storage->inherit(threads->instance, &child->space, &parent->space);
        return;
    }
    /* Only a confused trace forks a thread into another, existing process. */
    const struct mapbench_mapping *mapping;
    for (uint64_t at = 0; (mapping = storage->next(threads->instance, &parent->space, at));
         at = mapping->end)
        threads_map(threads, child, *mapping);
}

struct thread *threads_fork(struct threads *threads, const struct event *event)
{
    const struct fork_event *fork = &event->fork;
    struct thread *parent = threads_get(threads, fork->parent_pid, fork->parent_tid);
    if (parent->pid != fork->parent_pid) {
        /* A leftover: the exit and fork that would have replaced it were lost. */
        threads_remove(threads, parent);
        parent = threads_get(threads, fork->parent_pid, fork->parent_tid);
    }

    /* The child may take the parent's own tid, so hold on to what it inherits. */
    struct comm *comm = comm_retain(parent->comm);
    struct process *source = parent->process;
    source->threads++;

    struct thread *previous = threads_find(threads, event->tid);
    if (previous)
        threads_remove(threads, previous);
    struct thread *child = thread_new(threads, event->pid, event->tid);
    child->comm = comm;
    if (event->pid != fork->parent_pid && child->process != source &&
        (!fork->flagged || threads->strategy->ignores_fork_exec_flag))
        inherit_maps(threads, child->process, source);
    leave_process(threads, source);
    return child;
}

static void drop_maps(struct threads *threads, struct process *process)
{
    struct storage_counts *counts = &threads->counts, before = *counts;
    forget_hits(process);
    threads->strategy->storage->clear(threads->instance, &process->space);
    for (size_t i = 0; i < MAPBENCH_COUNTERS; i++)
        counts->at_exec[i] += counts->all[i] - before.all[i];
}

void threads_rename(struct threads *threads, struct thread *thread, const struct comm_event *comm)
{
    struct comm *before = thread->comm;
    thread->comm = comms_get(&threads->comms, comm->name);
    comms_release(&threads->comms, before);
    if (!comm->exec)
        return;
    /* When another thread execs, the leader exits and its tid lives on. */
    thread->exited = thread->overdue = false;
    if (threads->strategy->drops_maps_at_exec)
        drop_maps(threads, thread->process);
}

const char *thread_name(const struct thread *thread, struct short_text *placeholder)
{
    if (thread->comm)
        return thread->comm->text;
    text_format(placeholder->text, sizeof placeholder->text, ":%" PRId32, thread->tid);
    return placeholder->text;
}

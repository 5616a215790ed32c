#include "pages/fault_stops.h"

#include "pages/rings.h"
#include "pages/throttles.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

struct stopping_task {
    pid_t tid, pid;
    int fd;
    uint64_t thread_pointer; /* 0 until the task has been found stopped */
};

struct fault_stops fault_stops_new(struct caller_source source)
{
    return (struct fault_stops){source, TABLE_OF(HEAP_READER, struct stopping_task, pid)};
}

void fault_stops_free(struct fault_stops *stops)
{
    for (size_t i = 0; i < stops->tasks.count; i++)
        close(((const struct stopping_task *)table_at(&stops->tasks, i))->fd);
    table_free(&stops->tasks);
}

static void add_task(struct fault_stops *stops, pid_t pid, pid_t tid)
{
    int fd = table_find(&stops->tasks, &tid) ? -1 : finished_fault_counter_open(tid);
    if (fd < 0)
        return;
    *(struct stopping_task *)table_put(&stops->tasks, &tid) = (struct stopping_task){tid, pid, fd};
    throttle_signal_on_overflow(fd, tid);
}

static void add_process(struct fault_stops *stops, pid_t pid)
{
    struct pids threads = {0};
    proc_threads(pid, &threads);
    array_for_each(const pid_t, tid, &threads.list)
        add_task(stops, pid, *tid);
    array_free(HEAP_ANALYSIS, &threads.list);
}

void fault_stops_task_ended(struct fault_stops *stops, pid_t tid)
{
    struct stopping_task *task = table_find(&stops->tasks, &tid);
    if (!task)
        return;
    close(task->fd);
    table_remove(&stops->tasks, task);
}

static void remove_process(struct fault_stops *stops, pid_t pid)
{
    for (size_t i = stops->tasks.count; i-- > 0;) {
        const struct stopping_task *task = table_at(&stops->tasks, i);
        if (task->pid == pid)
            fault_stops_task_ended(stops, task->tid);
    }
}

void fault_stops_forked(struct fault_stops *stops, const struct tree *tree,
                        const struct member *child)
{
    const struct member *parent = tree_find(tree, child->parent);
    if (child->shares_parents_memory || !parent || !stops->source.is_interpreter ||
        !stops->source.is_interpreter(stops->source.context, parent))
        return;
    add_process(stops, parent->pid);
    add_process(stops, child->pid);
}

void fault_stops_ended(struct fault_stops *stops, const struct tree *tree,
                       const struct member *member)
{
    size_t relatives = 0;
    pid_t last = 0;
    if (!stops->tasks.count)
        return;
    remove_process(stops, member->pid);
    tree_for_each(other, tree) {
        if (other != member && other->family == member->family && !other->shares_parents_memory) {
            relatives++;
            last = other->pid;
        }
    }
    if (relatives == 1)
        remove_process(stops, last);
}

void fault_stops_task_began(struct fault_stops *stops, const struct tree *tree, pid_t tid)
{
    if (!stops->tasks.count)
        return;
    tree_for_each(member, tree) {
        if (table_find(&stops->tasks, &member->live_thread) &&
            access(path_of("/proc/%d/task/%d", (int)member->pid, (int)tid).text, F_OK) == 0)
            add_task(stops, member->pid, tid);
    }
}

static uint64_t thread_pointer_of(pid_t tid)
{
#ifdef __x86_64__
    struct user_regs_struct registers = {0};
    ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers});
    return registers.fs_base;
#else
    uint64_t pointer = 0;
    ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &(struct iovec){&pointer, sizeof pointer});
    return pointer;
#endif
}

void fault_stops_callers(struct fault_stops *stops, const struct tree *tree, pid_t tid,
                         struct outer_frames *frames)
{
    struct stopping_task *task = table_find(&stops->tasks, &tid);
    const struct member *member = task ? tree_find(tree, task->pid) : NULL;
    frames->depth = 0;
    if (member && (task->thread_pointer || (task->thread_pointer = thread_pointer_of(tid))))
        stops->source.tell(stops->source.context,
                           (struct stopped_task){member, task->thread_pointer}, frames);
}

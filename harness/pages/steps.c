#include "pages/steps.h"

#include "pages/rings.h"
#include "pages/throttles.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

struct stepping {
    pid_t tid, pid;
    int fd;
    uint64_t thread_pointer; /* 0 until the task has been found stopped */
};

struct steps steps_new(struct caller_source source)
{
    return (struct steps){source, TABLE_OF(HEAP_READER, struct stepping, pid)};
}

void steps_free(struct steps *steps)
{
    for (size_t i = 0; i < steps->tasks.count; i++)
        close(((const struct stepping *)table_at(&steps->tasks, i))->fd);
    table_free(&steps->tasks);
}

static void add_task(struct steps *steps, pid_t pid, pid_t tid)
{
    int fd = table_find(&steps->tasks, &tid) ? -1 : finished_fault_counter_open(tid);
    if (fd < 0)
        return;
    *(struct stepping *)table_put(&steps->tasks, &tid) = (struct stepping){tid, pid, fd};
    throttle_signal_on_overflow(fd, tid);
}

static void add_process(struct steps *steps, pid_t pid)
{
    struct pids threads = {0};
    proc_threads(pid, &threads);
    array_for_each(const pid_t, tid, &threads.list)
        add_task(steps, pid, *tid);
    array_free(HEAP_ANALYSIS, &threads.list);
}

void steps_task_ended(struct steps *steps, pid_t tid)
{
    struct stepping *step = table_find(&steps->tasks, &tid);
    if (!step)
        return;
    close(step->fd);
    table_remove(&steps->tasks, step);
}

static void remove_process(struct steps *steps, pid_t pid)
{
    for (size_t i = steps->tasks.count; i-- > 0;) {
        const struct stepping *step = table_at(&steps->tasks, i);
        if (step->pid == pid)
            steps_task_ended(steps, step->tid);
    }
}

void steps_forked(struct steps *steps, const struct tree *tree, const struct member *child)
{
    const struct member *parent = tree_find(tree, child->parent);
    if (child->shares_parents_memory || !parent || !steps->source.is_interpreter ||
        !steps->source.is_interpreter(steps->source.context, parent))
        return;
    add_process(steps, parent->pid);
    add_process(steps, child->pid);
}

void steps_ended(struct steps *steps, const struct tree *tree, const struct member *member)
{
    size_t relatives = 0;
    pid_t last = 0;
    if (!steps->tasks.count)
        return;
    remove_process(steps, member->pid);
    tree_for_each(other, tree) {
        if (other != member && other->family == member->family && !other->shares_parents_memory) {
            relatives++;
            last = other->pid;
        }
    }
    if (relatives == 1)
        remove_process(steps, last);
}

void steps_task_began(struct steps *steps, const struct tree *tree, pid_t tid)
{
    if (!steps->tasks.count)
        return;
    tree_for_each(member, tree) {
        if (table_find(&steps->tasks, &member->live_thread) &&
            access(path_of("/proc/%d/task/%d", (int)member->pid, (int)tid).text, F_OK) == 0)
            add_task(steps, member->pid, tid);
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

void steps_tell(struct steps *steps, const struct tree *tree, pid_t tid,
                struct outer_frames *frames)
{
    struct stepping *step = table_find(&steps->tasks, &tid);
    const struct member *member = step ? tree_find(tree, step->pid) : NULL;
    frames->depth = 0;
    if (member && (step->thread_pointer || (step->thread_pointer = thread_pointer_of(tid))))
        steps->source.tell(steps->source.context,
                           (struct stepped_task){member, step->thread_pointer}, frames);
}

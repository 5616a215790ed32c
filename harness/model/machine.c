#include "model/machine.h"

void machine_init(struct machine *machine, const struct strategy *strategy, struct reaper_plan plan)
{
    *machine = (struct machine){.dsos = dsos_new(), .reaper.plan = plan};
    threads_init(&machine->threads, strategy);
}

void machine_free(struct machine *machine)
{
    reaper_free(&machine->reaper);
    threads_free(&machine->threads);
    kernel_free(&machine->kernel);
    dsos_free(&machine->dsos);
}

static struct thread *apply_mmap(struct machine *machine, const struct event *event)
{
    const struct mmap_event *mmap = &event->mmap;
    if (event->mode == CPUMODE_KERNEL) {
        struct dso *dso = dsos_for_mmap(&machine->dsos, event->mode, mmap, event->pid);
        if (dso)
            kernel_map(&machine->kernel, mmap, dso);
        return NULL;
    }

    struct thread *thread = threads_get(&machine->threads, event->pid, event->tid);
    struct dso *dso = dsos_for_mmap(&machine->dsos, event->mode, mmap, thread->pid);
    if (!dso->first_pid)
        dso->first_pid = thread->pid;
    struct mapbench_mapping mapping = {
        .start = mmap->start,
        .end = mmap->start + mmap->length,
        .pgoff = dso->kind == DSO_VDSO ? 0 : mmap->pgoff,
        .dso = dso,
        .prot = mmap->prot,
        .flags = mmap->flags,
        .uses_addresses =
            dso->kind == DSO_ANONYMOUS || dso->kind == DSO_JIT || mmap->flags & MMAP_HUGETLB,
    };
    if (mapping.end > mapping.start)
        threads_map(&machine->threads, thread->process, mapping);
    return thread;
}

static struct thread *apply(struct machine *machine, const struct event *event)
{
    struct threads *threads = &machine->threads;
    struct thread *thread = NULL;
    bool in_guest = event->mode >= CPUMODE_GUEST_KERNEL;
    switch (event->kind) {
    case EVENT_SAMPLE:
    case EVENT_DEFERRED_CALLCHAIN:
        return in_guest ? NULL : threads_get(threads, event->pid, event->tid);
    case EVENT_MMAP:
        return in_guest ? NULL : apply_mmap(machine, event);
    case EVENT_FORK:
        return threads_fork(threads, event);
    case EVENT_COMM:
        thread = threads_get(threads, event->pid, event->tid);
        threads_rename(threads, thread, &event->comm);
        return thread;
    case EVENT_EXIT:
        if (threads_find(threads, event->tid))
            threads_get(threads, event->pid, event->tid)->exited = true;
        return NULL;
    case EVENT_KSYMBOL:
        kernel_ksymbol(&machine->kernel, &event->ksymbol, &machine->dsos);
        return NULL;
    case EVENT_BUILD_ID:
        dsos_add_build_id(&machine->dsos, event->mode, &event->build_id);
        return NULL;
    default:
        return NULL;
    }
}

struct thread *machine_apply(struct machine *machine, const struct event *event)
{
    if (!machine->threads.strategy->reclaims_exited)
        return apply(machine, event);
    reaper_before(&machine->reaper, &machine->threads);
    struct thread *thread = apply(machine, event);
    reaper_after(&machine->reaper, &machine->threads, event);
    return thread;
}

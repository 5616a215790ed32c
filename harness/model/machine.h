/* The recorded machine: takes events in order, and says where an address lies. */
#pragma once

#include "model/kernel.h"
#include "model/reaper.h"

struct machine {
    struct threads threads;
    struct dsos dsos;
    struct kernel kernel;
    struct reaper reaper;
};

struct location {
    const struct mapbench_mapping *mapping; /* lasts until the next event */
    struct dso *dso;                        /* NULL, like `mapping`, if nothing is mapped there */
    uint64_t offset; /* what symbols are found by: a file offset, or the address */
};

/* The plan matters only to a strategy that reclaims. */
void machine_init(struct machine *machine, const struct strategy *strategy,
                  struct reaper_plan plan);
void machine_free(struct machine *machine);

/*
 * Returns the thread that the event is about, which lasts until the next event. NULL means that
 * it is about none, as with an exit, or with a guest's sample, which perf leaves out.
 */
struct thread *machine_apply(struct machine *machine, const struct event *event);

static inline bool mapping_covers(const struct mapbench_mapping *mapping, uint64_t address)
{
    return mapping && address - mapping->start < mapping->end - mapping->start;
}

static inline const struct mapbench_mapping *
machine_find_in(const struct machine *machine, struct process *process, uint64_t address)
{
    const struct mapbench_mapping **hits = process->last_hits;
    if (mapping_covers(hits[0], address))
        return hits[0];
    const struct mapbench_mapping *mapping =
        mapping_covers(hits[1], address) ? hits[1]
                                         : machine->threads.strategy->storage->next(
                                               machine->threads.instance, &process->space, address);
    if (!mapping_covers(mapping, address))
        return NULL;
    hits[1] = hits[0];
    return hits[0] = mapping;
}

/* Inline, like its helpers, because every sample and every frame comes through here. */
static inline struct location machine_locate(const struct machine *machine,
                                             const struct thread *thread, enum cpumode mode,
                                             uint64_t address)
{
    const struct mapbench_mapping *mapping = NULL;
    if (mode == CPUMODE_USER)
        mapping = machine_find_in(machine, thread->process, address);
    else if (mode == CPUMODE_KERNEL)
        mapping = kernel_find(&machine->kernel, address);
    if (!mapping)
        return (struct location){.offset = address};
    uint64_t offset = mapping->uses_addresses ? address : address - mapping->start + mapping->pgoff;
    return (struct location){mapping, mapping->dso, offset};
}

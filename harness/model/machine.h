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
    const struct mapping *mapping; /* lasts until the next event */
    struct dso *dso;               /* NULL, like `mapping`, if nothing is mapped there */
    uint64_t offset;               /* what symbols are found by: a file offset, or the address */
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

struct location machine_locate(const struct machine *machine, const struct thread *thread,
                               enum cpumode mode, uint64_t address);

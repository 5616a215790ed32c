/* The kernel's call chains: addresses among markers that say whose they are. */
#pragma once

#include "base/cursor.h"
#include "replay/sample.h"

struct located_frames {
    ARRAY(struct located_frame) list;
};

/* Whether the user's part is left for a later record, and by which cookie. */
bool chain_is_deferred(struct cursor chain, uint64_t *cookie);

/* Appends the chain's frames. False for a corrupt chain, which perf drops whole. */
bool chain_locate(struct cursor chain, const struct machine *machine, const struct thread *thread,
                  struct located_frames *frames);

/* As machine_locate, but perf also finds a frame in the kernel's init text. */
static inline struct location frame_locate(const struct machine *machine,
                                           const struct thread *thread, enum cpumode mode,
                                           uint64_t address)
{
    struct location found = machine_locate(machine, thread, mode, address);
    if (!found.mapping && mode == CPUMODE_KERNEL &&
        (found.mapping = kernel_find_past_text(&machine->kernel, address)))
        found.dso = found.mapping->dso;
    return found;
}

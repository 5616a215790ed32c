/* The kernel's address space, which all threads share and no fork copies. */
#pragma once

#include "model/dsos.h"
#include "spaces/space.h"

/* All zero is empty. Every mapping here resolves by address, as kallsyms does. */
struct kernel {
    /* Old recordings give the kernel a range that covers the modules, so it lies behind them. */
    struct mapbench_mapping image;
    struct mapbench_space extras; /* modules and ksymbols */
    /* Where the recording saw a symbol of the kernel's; kallsyms may be from another boot. */
    char reference_name[64];
    uint64_t reference_address;
};

void kernel_free(struct kernel *kernel);
void kernel_map(struct kernel *kernel, const struct mmap_event *mmap, struct dso *dso);
void kernel_ksymbol(struct kernel *kernel, const struct ksymbol_event *ksymbol, struct dsos *dsos);

/* NULL if nothing is there. */
const struct mapbench_mapping *kernel_find(const struct kernel *kernel, uint64_t address);

/*
 * For a frame that kernel_find misses. The recorded range ends with the main text, but the idle
 * task's callers lie in the start-up code, further on in the image.
 */
const struct mapbench_mapping *kernel_find_past_text(const struct kernel *kernel, uint64_t address);

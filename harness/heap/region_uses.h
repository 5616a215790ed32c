/* What each mapping of a process is for. It needs the marks that the probe puts on mappings. */
#pragma once

#include "process/proc.h"

enum region_use {
    REGION_PROBE,
    REGION_PATCHED, /* the C library's symbols, which the probe has written to */
    REGION_STACK,
    REGION_FILE,      /* with a binary's zeroed data */
    REGION_PROGRAM,   /* anonymous, and mapped by the program itself */
    REGION_ANONYMOUS, /* any other, as an allocator's are */
};

/* `name` is the region's own, or for a binary's zeroed data that of the binary. */
typedef void region_use_visitor(const struct region *region, enum region_use use, const char *name,
                                void *context);

/* Visits them in order, each once and with its memory. */
bool region_uses_visit(pid_t tid, region_use_visitor *visit, void *context);

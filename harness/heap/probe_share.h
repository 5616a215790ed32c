/* What the probe adds to a process's memory, and so to a reading. */
#pragma once

#include "footprint/footprint.h"
#include "heap/region_uses.h"

/* Returns false for a region of the program's. */
bool probe_share_add(struct reading *share, const struct region *region, enum region_use use);

/* Fails once the process has ended. */
bool probe_share_read(pid_t tid, struct reading *share);

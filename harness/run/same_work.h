#pragma once

#include "watch/watch.h"

/* Two executions of a command did roughly the same work, so their figures belong together. */
bool prove_same_work(const char *name, const struct watched *plain, const struct watched *probed,
                     struct error *error);

/* By more than a collector's timing usually makes. */
bool takes_less_memory(const struct watched *later, const struct watched *first);
bool fail_as_cached(const char *name, const struct watched *first, const struct watched *later,
                    struct error *error);

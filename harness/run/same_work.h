#pragma once

#include "process/watch.h"

/* Two executions of a command did roughly the same work, so their figures belong together. */
bool prove_same_work(const char *name, const struct watched *plain, const struct watched *probed,
                     struct error *error);

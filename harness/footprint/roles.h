#pragma once

#include "process/tree.h"

/* Makes the usage's roles those of the members now, by their footprints at the latest reading. */
void roles_list(struct tree *tree);

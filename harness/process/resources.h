/* The files that come with mapbench, found from wherever its executable is. */
#pragma once

#include "base/error.h"
#include "base/path.h"

/* A file under lib/mapbench. */
bool resource_find(const char *name, struct path *path, struct error *error);

/* The executable that runs jobs. Empty if /proc is not mounted. */
struct path resource_worker(void);

/* The files that come with mapbench, found from wherever its executable is. */
#pragma once

#include "measure/results.h"

#include <limits.h>

struct path {
    char text[PATH_MAX];
};

/* Dies if the path would be too long. */
struct path path_of(const char *format, ...) PRINTF_LIKE(1, 2);

/* A file under lib/mapbench. Dies if it is missing. */
struct path resource(const char *name);

/* The executable that does the measuring. */
struct path worker_program(void);

/* Runs one of the Python commands, with words up to a NULL, and returns its exit status. */
int script_run(const char *const *words);

/* Prints the results' tables, or with `as_json` the results. A `folder` also gets the results,
 * the pprof tables and the report. */
void present(const json_t *results, const char *folder, bool as_json);

/* Creates the folder and checks that a report can be drawn, before any time goes into measuring. */
void require_report(const char *folder);

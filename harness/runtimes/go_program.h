/* What a Go program's file says: where its runtime keeps the heap profile, and its lines. */
#pragma once

#include "runtimes/runtime.h"
#include "symbols/symbolizer.h"

#include <sys/stat.h>

enum go_variable {
    GO_BUCKETS,
    GO_RATE,
    GO_RATE_IS_OFF, /* the linker sets it if nothing reads the profile */
    GO_CYCLE,
    GO_SWEEP,
    GO_VERSION,
    GO_VARIABLES
};

/* It must not move. */
struct go_program {
    struct stat status;
    bool is_go;
    uint64_t entry, variables[GO_VARIABLES]; /* as linked; 0 if it has no such symbol */
    struct path path;                        /* through a process that runs it */
    struct symbolizer symbolizer;
    struct table frames;
};

/* `path` need not be Go's. */
struct go_program *go_program_new(const char *path, const struct stat *status);
void go_program_free(struct go_program *program);

/* The frame of a return address, as linked; 0 within Go's own runtime. */
uint64_t go_program_frame(struct go_program *program, struct adaptation *adaptation,
                          uint64_t address);

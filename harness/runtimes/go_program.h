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
    GO_HEAP,
    GO_GOROUTINES,
    GO_ALLOCATOR, /* a function, through which its DWARF is found */
    GO_VARIABLES
};

/* Of the runtime's structures, which change with most versions. */
enum go_field {
    GO_HEAP_SPANS,
    GO_SPAN_START,
    GO_SPAN_SPECIALS,
    GO_SPECIAL_NEXT,
    GO_SPECIAL_OFFSET,
    GO_SPECIAL_BUCKET,
    GO_GOROUTINE_STACK,
    GO_GOROUTINE_STATUS,
    GO_GOROUTINE_STATEMENT,
    GO_FIELDS
};

/* It must not move. */
struct go_program {
    struct stat status;
    bool is_go;
    uint64_t entry, variables[GO_VARIABLES]; /* as linked; 0 if it has no such symbol */
    struct path path;                        /* through a process that runs it */
    struct symbolizer symbolizer;
    struct table frames;
    bool has_sought_fields;
    uint32_t found_fields;      /* a bit for each */
    uint64_t fields[GO_FIELDS]; /* their offsets */
};

/* `path` need not be Go's. */
struct go_program *go_program_new(const char *path, const struct stat *status);
void go_program_free(struct go_program *program);

/* Reads them from its DWARF at the first call. False unless all are there. */
bool go_program_find_fields(struct go_program *program);

/* The frame that stands for the stacks of a `go` statement's goroutines, by its return address. */
uint64_t go_program_stacks_frame(struct go_program *program, struct adaptation *adaptation,
                                 uint64_t address);

/* The frame of a return address, as linked; 0 within Go's own runtime. */
uint64_t go_program_frame(struct go_program *program, struct adaptation *adaptation,
                          uint64_t address);

#include "workloads/shapes.h"

#include "workloads/binaries.h"

// clang-format off
#define STEP(name) {.action = DO_##name}
#define RUN(program) STEP(FORK), {.action = DO_EXEC, .binary = (program)}

/* Default sizes keep every strategy under about 500,000 live allocations, for the profilers. */
struct registry shapes = {"shape", .built_in = (const void *const[]){
    &(const struct shape){
        /* As in the recorded build: about 30 inherited maps, 6 mmaps and one exec per fork. */
        .name = "build", .summary = "make -j40: make, shell, driver, compiler and assembler",
        .parent = BINARY_MAKE, .size = {6000, 26, 100000}, .lanes = 40,
        .steps = {
            RUN(BINARY_SHELL),
                RUN(BINARY_DRIVER),
                    RUN(BINARY_COMPILER), STEP(WORK), STEP(WORK), STEP(WORK), STEP(EXIT),
                    RUN(BINARY_ASSEMBLER), STEP(EXIT),
                STEP(EXIT),
                RUN(FIRST_TOOL), STEP(EXIT),
            STEP(EXIT),
        },
    },
    &(const struct shape){
        .name = "prefork", .summary = "a large parent whose children never exec",
        .parent = BINARY_SERVER, .size = {500, 800, 20000}, .lanes = 16,
        .steps = {STEP(FORK), STEP(SOMETIMES_MAP), STEP(WORK), STEP(WORK), STEP(EXIT)},
    },
    &(const struct shape){
        .name = "shell", .summary = "scripts running many tiny pipelines",
        .parent = BINARY_SHELL, .size = {10000, 8, 300}, .lanes = 2,
        .steps = {
            STEP(FORK),
                RUN(FIRST_TOOL), STEP(EXIT),
                RUN(FIRST_TOOL), STEP(EXIT),
                RUN(FIRST_TOOL), STEP(EXIT),
            STEP(EXIT),
        },
    },
    &(const struct shape){
        .name = "threads", .summary = "few processes, many short threads",
        .parent = BINARY_SERVER, .size = {20000, 200, 50000}, .lanes = 32,
        .residents = 4,
        .steps = {STEP(THREAD), STEP(SOMETIMES_RENAME), STEP(WORK), STEP(EXIT)},
    },
    &(const struct shape){
        .name = "jit", .summary = "anonymous code, remapped by parent and children",
        .parent = BINARY_VM, .size = {400, 400, 20000}, .lanes = 8, .has_jit = true,
        .steps = {
            STEP(FORK), STEP(RECOMPILE), STEP(PARENT_RECOMPILE), STEP(RECOMPILE),
                STEP(FORK), STEP(RECOMPILE), STEP(WORK), STEP(EXIT),
            STEP(RECOMPILE), STEP(EXIT),
        },
    },
    &(const struct shape){
        .name = "systemwide", .summary = "perf record -a: flagged forks, pid reuse, late samples",
        .parent = BINARY_INIT, .size = {4000, 100, 50000}, .lanes = 8,
        .residents = RESIDENTS_MAX, .is_system_wide = true,
        .steps = {
            STEP(FORK), STEP(SOMETIMES_MAP),
                RUN(FIRST_TOOL), STEP(THREAD), STEP(EXIT), STEP(EXIT),
            STEP(EXIT),
        },
    },
    &(const struct shape){
        .name = "overlap", .summary = "file maps split by parent and children, with samples in every piece",
        .parent = BINARY_SERVER, .size = {600, 8, 20000}, .lanes = 4, .splits_maps = true,
        .steps = {
            STEP(FORK), STEP(PARENT_SPLIT), STEP(WORK), STEP(SPLIT),
                STEP(FORK), STEP(SPLIT), STEP(WORK), STEP(EXIT),
            STEP(WORK), STEP(EXIT),
        },
    },
    &(const struct shape){
        .name = "callgraph", .summary = "perf record -g of a server whose workers sometimes exec",
        .parent = BINARY_SERVER, .size = {1000, 100, 20000}, .lanes = 8, .depth = 12,
        .steps = {
            STEP(FORK), STEP(SOMETIMES_MAP), STEP(WORK),
                RUN(FIRST_TOOL), STEP(WORK), STEP(EXIT),
            STEP(WORK), STEP(EXIT),
        },
    },
    NULL,
}};
// clang-format on

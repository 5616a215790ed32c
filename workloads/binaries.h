/* The made-up programs, libraries, kernel and JIT code that synthetic traces run. */
#pragma once

#include "base/error.h"

enum {
    BINARY_LOADER,
    BINARY_LIBC,
    BINARY_MAKE,
    BINARY_SHELL,
    BINARY_DRIVER,
    BINARY_COMPILER,
    BINARY_ASSEMBLER,
    BINARY_SERVER,
    BINARY_VM,
    BINARY_INIT,
    FIRST_TOOL,
    TOOLS = 16,
    FIRST_LIBRARY = FIRST_TOOL + TOOLS,
    LIBRARIES = 64,
    BINARIES = FIRST_LIBRARY + LIBRARIES,
};

enum {
    TEXT_OFFSET = 0x1000, /* in every binary's file */
    FUNCTION_STRIDE = 256,
    KERNEL_FUNCTIONS = 2048,
    JIT_SIZE = 16 << 20,
};

#define KERNEL_START 0xffffffff81000000U
#define JIT_START 0x7e0000000000U

struct binary {
    char name[16];
    char path[48];
    uint64_t text_size;
    unsigned libraries; /* that it loads besides libc */
    unsigned busyness;  /* its chance in 100 of using the CPU when offered */
};

struct binary binary_describe(unsigned index);

/* Each writes one file, with any missing folders. */
bool binary_write(unsigned index, const char *symfs, struct error *error);
bool kallsyms_write(const char *path, struct error *error);

/* Also offers the map in /tmp, the only place where stock perf looks, if `publish` is set. */
bool jit_map_write(int32_t pid, const char *symfs, bool publish, struct error *error);

/* Whether kallsyms_write wrote it. */
bool kallsyms_is_synthetic(const char *path);

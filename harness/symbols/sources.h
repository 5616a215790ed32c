/* Finds the file that holds something's symbols, where perf would look, and loads them. */
#pragma once

#include "base/build_id.h"
#include "symbols/kallsyms.h"

struct symbol_options {
    const char *symfs;    /* a folder to look under instead of /, or NULL */
    const char *kallsyms; /* a file to use instead of the running kernel's, or NULL */
    bool disabled;
};

/* What libelf and libdw take from the heap when they read a file whole. */
struct file_sizes {
    uint64_t table_bytes;          /* symbols and their names */
    uint64_t unpacked_dwarf_bytes; /* of the compressed sections */
    uint64_t dwarf_bytes;          /* of .debug_info, unpacked */
};

struct loaded {
    struct symtab symtab;
    struct file_sizes file;
    bool mismatched; /* there are no symbols because what is here is not what was recorded */
};

struct recorded_kernel {
    struct build_id id;
    const char *release; /* as from uname -r, or ""; checked when there is no id */
    struct kernel_reference reference;
    bool without_modules; /* no module's symbols are needed, so a list from any boot will do */
};

/* An `id` of size 0 accepts whatever is there. `wanted` may be NULL. */
struct loaded sources_load_file(const struct symbol_options *options, const char *path,
                                struct build_id id, const struct keys *wanted);
struct loaded sources_load_vdso(const struct symbol_options *options, struct build_id id,
                                bool is_32_bit, const struct recorded_kernel *kernel,
                                const struct keys *wanted);
struct loaded sources_load_jit(const struct symbol_options *options, const char *path,
                               const struct keys *wanted);

struct loaded sources_load_kernel(const struct symbol_options *options,
                                  const struct recorded_kernel *kernel, const struct keys *wanted);

/* The id of the file at `path` now, and its size. Both are 0 if it is not there. */
struct build_id sources_file_build_id(const struct symbol_options *options, const char *path,
                                      uint64_t *file_size);

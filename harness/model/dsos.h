/* The things that get mapped. They outlive their maps, as in perf. */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "trace/event.h"

#define KERNEL_NAME "[kernel.kallsyms]"

enum dso_kind {
    DSO_FILE,
    DSO_ANONYMOUS, /* memory without a file or symbols */
    DSO_JIT,       /* executable anonymous memory, under the name /tmp/perf-PID.map */
    DSO_VDSO,
    DSO_KERNEL,
    DSO_MODULE,
    DSO_KSYMBOL, /* kernel code made at run time; its name is its only symbol */
};

struct dso {
    char *path;
    char *short_name; /* as perf report prints it */
    uint64_t path_hash;
    struct identity identity;
    struct build_id build_id;
    enum dso_kind kind;
    uint32_t index;    /* in `dsos.list` */
    int32_t first_pid; /* that mapped it */
    bool is_mapped;    /* and not merely listed in the header */
    bool identity_is_build_id;
    bool build_id_is_listed; /* by path, so it holds for every file of that path */
};

struct dsos {
    ARRAY(struct dso *) list;
    struct table by_key;
};

struct dsos dsos_new(void);
void dsos_free(struct dsos *dsos);

/* The DSO that an mmap names; NULL if perf would ignore it. `pid` names a JIT's symbol file. */
struct dso *dsos_for_mmap(struct dsos *dsos, enum cpumode mode, const struct mmap_event *mmap,
                          int32_t pid);
struct dso *dsos_for_ksymbol(struct dsos *dsos, const char *name);
void dsos_add_build_id(struct dsos *dsos, enum cpumode mode, const struct build_id_event *event);

/* perf script knows a module's path only from the list of build-ids. */
static inline const char *dso_script_name(const struct dso *dso)
{
    return dso->kind == DSO_MODULE && !dso->build_id_is_listed ? dso->short_name : dso->path;
}

static inline bool dso_is_in_kallsyms(const struct dso *dso)
{
    return dso->kind == DSO_KERNEL || dso->kind == DSO_MODULE;
}

/* A vdso has no inode; its identity is its word size, going by where it is mapped. */
static inline bool dso_is_32_bit_vdso(const struct dso *dso)
{
    return dso->kind == DSO_VDSO && dso->identity.words[0] == 32;
}

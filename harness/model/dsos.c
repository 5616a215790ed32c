#include "model/dsos.h"

#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>
#include <limits.h>

#define JIT_PREFIX "/tmp/perf-"

enum {
    GENERATION = 2 /* the last word of an identity */
};

struct dso_key {
    struct digest path;
    struct identity identity;
};

struct dso_entry {
    struct dso_key key;
    struct dso *dso;
};

struct dsos dsos_new(void)
{
    return (struct dsos){.by_key = TABLE_OF(HEAP_DSOS, struct dso_entry, dso)};
}

void dsos_free(struct dsos *dsos)
{
    array_for_each(struct dso *, dso, &dsos->list) {
        heap_free_text(HEAP_DSOS, (*dso)->path);
        heap_free_text(HEAP_DSOS, (*dso)->short_name);
        heap_free(HEAP_DSOS, *dso, sizeof **dso);
    }
    array_free(HEAP_DSOS, &dsos->list);
    table_free(&dsos->by_key);
}

/* Where ".ko" starts in the file name of a module, compressed or not; else NULL. */
static const char *module_suffix(const char *name)
{
    static const char *const suffixes[] = {".ko", ".ko.gz", ".ko.xz", ".ko.zst"};
    for (size_t i = 0; i < LENGTH(suffixes); i++)
        if (ends_with(name, suffixes[i]))
            return name + strlen(name) - strlen(suffixes[i]);
    return NULL;
}

static char *short_name_of(const char *path, enum dso_kind kind)
{
    char name[NAME_MAX + 16];
    const char *base = kind == DSO_KSYMBOL ? path : base_name(path);
    const char *suffix = kind == DSO_MODULE ? module_suffix(base) : NULL;
    if (suffix) {
        text_format(name, sizeof name, "[%.*s]", (int)(suffix - base), base);
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
    } else if (kind == DSO_JIT) {
        const char *pid = path + strlen(JIT_PREFIX);
        text_format(name, sizeof name, "[JIT] tid %.*s", (int)strcspn(pid, "."), pid);
    } else {
        return heap_copy_text(HEAP_DSOS, base);
    }
    return heap_copy_text(HEAP_DSOS, name);
}

static struct dso *dso_new(struct dsos *dsos, const char *path, enum dso_kind kind, uint64_t hash)
{
    struct dso *dso = heap_new(HEAP_DSOS, struct dso);
    dso->path = heap_copy_text(HEAP_DSOS, path);
    dso->short_name = short_name_of(path, kind);
    dso->path_hash = hash;
    dso->kind = kind;
    dso->index = (uint32_t)dsos->list.count;
    *array_push(HEAP_DSOS, &dsos->list) = dso;
    return dso;
}

static struct dso *find(const struct dsos *dsos, const struct dso_key *key)
{
    const struct dso_entry *entry = table_find(&dsos->by_key, key);
    return entry ? entry->dso : NULL;
}

static void file_under(struct dsos *dsos, const struct dso_key *key, struct dso *dso)
{
    struct dso_entry *entry = table_put(&dsos->by_key, key);
    if (!entry->dso)
        entry->dso = dso;
}

/*
 * To perf a zero generation matches any, and so does a wholly zero identity. So each DSO is filed
 * under its own key and, if it is the first to ask, under those two vaguer ones.
 */
static struct dso *find_or_add(struct dsos *dsos, const char *path, struct identity identity,
                               enum dso_kind kind)
{
    struct dso_key exact = {digest_of(path), identity};
    struct dso *dso = find(dsos, &exact);
    if (dso)
        return dso;

    struct dso_key any_generation = exact, any_file = {.path = exact.path};
    any_generation.identity.words[GENERATION] = 0;
    struct dso *sibling = find(dsos, &any_generation), *first = find(dsos, &any_file);
    if (first && memcmp(&first->identity, &any_file.identity, sizeof identity) == 0)
        dso = first;
    else if (sibling && !sibling->identity.words[GENERATION])
        return sibling;
    else
        dso = dso_new(dsos, path, kind, exact.path.low);

    dso->identity = identity;
    if (first && first->build_id_is_listed)
        dso->build_id = first->build_id;
    file_under(dsos, &exact, dso);
    file_under(dsos, &any_generation, dso);
    file_under(dsos, &any_file, dso);
    return dso;
}

static enum dso_kind user_kind(const char *path)
{
    if (same_text(path, "//anon") || same_text(path, "[heap]") || starts_with(path, "/dev/zero") ||
        starts_with(path, "/anon_hugepage") || starts_with(path, "[stack") ||
        starts_with(path, "/SYSV"))
        return DSO_ANONYMOUS;
    if (starts_with(path, JIT_PREFIX) && ends_with(path, ".map"))
        return DSO_JIT;
    return same_text(path, "[vdso]") ? DSO_VDSO : DSO_FILE;
}

static struct dso *kernel_dso(struct dsos *dsos, const char *path, bool is_module)
{
    return find_or_add(dsos, is_module ? path : KERNEL_NAME, (struct identity){0},
                       is_module ? DSO_MODULE : DSO_KERNEL);
}

static struct dso *user_dso(struct dsos *dsos, const struct mmap_event *mmap, int32_t pid)
{
    enum dso_kind kind = user_kind(mmap->path);
    if ((kind == DSO_ANONYMOUS || mmap->flags & MMAP_HUGETLB) && mmap->prot & MMAP_EXEC) {
        char path[32];
        text_format(path, sizeof path, JIT_PREFIX "%" PRId32 ".map", pid);
        return find_or_add(dsos, path, (struct identity){0}, DSO_JIT);
    }
    if (kind == DSO_VDSO)
        return find_or_add(dsos, mmap->path,
                           (struct identity){{mmap->start > UINT32_MAX ? 64 : 32}}, kind);
    /* Shared anonymous memory has a new inode each time, and nothing that needs telling apart. */
    return find_or_add(dsos, mmap->path, kind == DSO_FILE ? mmap->identity : (struct identity){0},
                       kind);
}

struct dso *dsos_for_mmap(struct dsos *dsos, enum cpumode mode, const struct mmap_event *mmap,
                          int32_t pid)
{
    bool in_kernel = mode == CPUMODE_KERNEL;
    if (mode >= CPUMODE_GUEST_KERNEL || (in_kernel && mmap->path[0] != '/' && mmap->path[0] != '['))
        return NULL;
    struct dso *dso =
        in_kernel ? kernel_dso(dsos, mmap->path, !starts_with(mmap->path, "[kernel.kallsyms"))
                  : user_dso(dsos, mmap, pid);
    dso->is_mapped = true;
    if (mmap->build_id.size) {
        dso->build_id = mmap->build_id;
        dso->identity_is_build_id = dso->kind == DSO_FILE;
    }
    return dso;
}

struct dso *dsos_for_ksymbol(struct dsos *dsos, const char *name)
{
    return find_or_add(dsos, name, (struct identity){0}, DSO_KSYMBOL);
}

/* perf record lists the kernel under the path of any vmlinux that it came across. */
static void rename_kernel(struct dso *dso, const char *path)
{
    heap_free_text(HEAP_DSOS, dso->path);
    heap_free_text(HEAP_DSOS, dso->short_name);
    dso->path = heap_copy_text(HEAP_DSOS, path);
    dso->short_name =
        heap_copy_text(HEAP_DSOS, strstr(path, "vmlinux") ? "[kernel.vmlinux]" : base_name(path));
}

void dsos_add_build_id(struct dsos *dsos, enum cpumode mode, const struct build_id_event *event)
{
    const char *path = event->path;
    struct dso *dso;
    if (mode == CPUMODE_USER)
        dso = find_or_add(dsos, path, (struct identity){0}, user_kind(path));
    else if (mode == CPUMODE_KERNEL)
        dso = kernel_dso(dsos, path,
                         module_suffix(path) || (path[0] == '[' && !starts_with(path, "[kernel.")));
    else
        return;
    if (dso->kind == DSO_KERNEL)
        rename_kernel(dso, path);
    dso->build_id = event->id;
    dso->build_id_is_listed = true;
}

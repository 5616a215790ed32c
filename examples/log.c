/*
 * A log of mappings for each process, as in profilers that keep every mmap and search from the
 * newest. Nothing is ever trimmed, and a fork only points at its parent's newest entry. So it is
 * small, and its lookups are slow.
 *
 *     cc -shared -fPIC -O2 -g log.c $(pkg-config --cflags mapbench) -o log.so
 */
#include <mapbench.h>
#include <stdlib.h>

struct entry {
    struct mapbench_mapping mapping;
    struct entry *older;
    size_t refs;
};

struct log {
    struct entry *newest;
    size_t length;
    struct entry *pieces; /* the answers for partly hidden entries, which must outlive the call */
};

enum {
    ENTRIES_SEARCHED
};

static struct entry *entry_new(struct mapbench_mapping mapping, struct entry *older)
{
    struct entry *entry = malloc(sizeof *entry);
    *entry = (struct entry){mapping, older, 1};
    return entry;
}

static void release(struct entry *entry)
{
    while (entry && --entry->refs == 0) {
        struct entry *older = entry->older;
        free(entry);
        entry = older;
    }
}

static void log_inherit(void *instance, struct mapbench_space *child, struct mapbench_space *parent)
{
    (void)instance;
    const struct log *from = parent->maps;
    if (!from)
        return;
    struct log *log = child->maps = malloc(sizeof *log);
    *log = (struct log){from->newest, from->length, NULL};
    log->newest->refs++;
}

static void log_map(void *instance, struct mapbench_space *space,
                    const struct mapbench_mapping *mapping)
{
    (void)instance;
    struct log *log = space->maps ? space->maps : (space->maps = calloc(1, sizeof *log));
    release(log->pieces);
    *log = (struct log){entry_new(*mapping, log->newest), log->length + 1, NULL};
}

static const struct mapbench_mapping *piece_of(struct log *log, const struct entry *entry,
                                               uint64_t start, uint64_t end)
{
    struct mapbench_mapping piece = entry->mapping;
    if (start <= piece.start && end >= piece.end)
        return &entry->mapping;
    if (start > piece.start) {
        piece.pgoff += start - piece.start;
        piece.start = start;
    }
    piece.end = end < piece.end ? end : piece.end;
    for (const struct entry *known = log->pieces; known; known = known->older)
        if (known->mapping.start == piece.start)
            return &known->mapping;
    log->pieces = entry_new(piece, log->pieces);
    return &log->pieces->mapping;
}

static const struct mapbench_mapping *log_next(void *instance, const struct mapbench_space *space,
                                               uint64_t address)
{
    uint64_t *counters = instance;
    struct log *log = space->maps;
    /* The gap around the address that newer entries leave. */
    uint64_t start = 0, end = UINT64_MAX;
    for (const struct entry *entry = log ? log->newest : NULL; entry; entry = entry->older) {
        const struct mapbench_mapping *mapping = &entry->mapping;
        counters[ENTRIES_SEARCHED]++;
        if (mapping->end <= address)
            start = mapping->end > start ? mapping->end : start;
        else if (mapping->start > address)
            end = mapping->start < end ? mapping->start : end;
        else
            return piece_of(log, entry, start, end);
    }
    return end == UINT64_MAX ? NULL : log_next(instance, space, end);
}

static size_t log_count(void *instance, const struct mapbench_space *space)
{
    (void)instance;
    return space->maps ? ((const struct log *)space->maps)->length : 0;
}

static void log_clear(void *instance, struct mapbench_space *space)
{
    (void)instance;
    struct log *log = space->maps;
    if (log) {
        release(log->newest);
        release(log->pieces);
    }
    free(log);
    space->maps = NULL;
}

static const struct mapbench_storage storage = {
    .interface = MAPBENCH_INTERFACE,
    .name = "log",
    .summary = "each process has a log of its mmaps, which continues its parent's",
    .counter_names = {[ENTRIES_SEARCHED] = "entries_searched"},
    .inherit = log_inherit,
    .map = log_map,
    .next = log_next,
    .count = log_count,
    .clear = log_clear,
};

const struct mapbench_storage *const mapbench_storages[] = {&storage, NULL};

/* A fork borrows the parent's whole table. Whoever writes to a borrowed table first copies it. */
#include "base/heap.h"
#include "spaces/perf_map.h"

struct map_table {
    struct mapbench_space maps; /* in copied_storage */
    size_t users;
};

static void lent_inherit(void *counters, struct mapbench_space *child,
                         struct mapbench_space *parent)
{
    struct map_table *table = child->maps = parent->maps;
    if (!table)
        return;
    table->users++;
    ((uint64_t *)counters)[TABLES_LENT]++;
}

static void lent_map(void *counters, struct mapbench_space *space,
                     const struct mapbench_mapping *mapping)
{
    struct map_table *table = space->maps;
    if (!table || table->users > 1) {
        struct map_table *borrowed = table;
        table = space->maps = heap_new(HEAP_MAPS, struct map_table);
        table->users = 1;
        if (borrowed) {
            copied_storage.inherit(counters, &table->maps, &borrowed->maps);
            borrowed->users--;
            ((uint64_t *)counters)[TABLES_COPIED]++;
        }
    }
    copied_storage.map(counters, &table->maps, mapping);
}

static const struct mapbench_mapping *lent_next(void *counters, const struct mapbench_space *space,
                                                uint64_t address)
{
    const struct map_table *table = space->maps;
    return table ? copied_storage.next(counters, &table->maps, address) : NULL;
}

static size_t lent_count(void *counters, const struct mapbench_space *space)
{
    const struct map_table *table = space->maps;
    return table ? copied_storage.count(counters, &table->maps) : 0;
}

static void lent_clear(void *counters, struct mapbench_space *space)
{
    struct map_table *table = space->maps;
    space->maps = NULL;
    if (!table)
        return;
    if (--table->users) {
        ((uint64_t *)counters)[TABLES_GIVEN_BACK]++;
        return;
    }
    copied_storage.clear(counters, &table->maps);
    heap_free(HEAP_MAPS, table, sizeof *table);
}

const struct mapbench_storage lent_storage = {
    BUILT_IN_STORAGE("lent"), .inherit = lent_inherit, .map = lent_map,
    .next = lent_next,        .count = lent_count,     .clear = lent_clear,
};

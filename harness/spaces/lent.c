/* A fork borrows the parent's whole table. Whoever writes to a borrowed table first copies it. */
#include "base/heap.h"
#include "spaces/perf_map.h"

struct map_table {
    struct space maps; /* in copied_storage */
    size_t users;
};

static void lent_inherit(struct space *child, struct space *parent, struct space_stats *stats)
{
    struct map_table *table = child->maps = parent->maps;
    if (!table)
        return;
    table->users++;
    stats->tables_lent++;
}

static void lent_map(struct space *space, const struct mapping *mapping, struct space_stats *stats)
{
    struct map_table *table = space->maps;
    if (!table || table->users > 1) {
        struct map_table *borrowed = table;
        table = space->maps = heap_new(HEAP_MAPS, struct map_table);
        table->users = 1;
        if (borrowed) {
            copied_storage.inherit(&table->maps, &borrowed->maps, stats);
            borrowed->users--;
            stats->tables_copied++;
        }
    }
    copied_storage.map(&table->maps, mapping, stats);
}

static const struct mapping *lent_next(const struct space *space, uint64_t address)
{
    const struct map_table *table = space->maps;
    return table ? copied_storage.next(&table->maps, address) : NULL;
}

static size_t lent_count(const struct space *space)
{
    const struct map_table *table = space->maps;
    return table ? copied_storage.count(&table->maps) : 0;
}

static bool lent_clear(struct space *space)
{
    struct map_table *table = space->maps;
    space->maps = NULL;
    if (!table)
        return false;
    if (--table->users)
        return true;
    copied_storage.clear(&table->maps);
    heap_free(HEAP_MAPS, table, sizeof *table);
    return false;
}

const struct storage lent_storage = {
    .inherit = lent_inherit,
    .map = lent_map,
    .next = lent_next,
    .count = lent_count,
    .clear = lent_clear,
};

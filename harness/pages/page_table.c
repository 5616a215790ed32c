#include "pages/page_table.h"

struct page_table page_table_new(struct owners *owners)
{
    return (struct page_table){owners, TABLE_OF(HEAP_MAPS, struct numbered_block, block)};
}

struct page_table page_table_copy(const struct page_table *original)
{
    struct page_table copy = page_table_new(original->owners);
    for (size_t i = 0; i < original->blocks.count; i++) {
        const struct numbered_block *item = table_at(&original->blocks, i);
        *(struct numbered_block *)table_put(&copy.blocks, item) = *item;
        item->block->tables++;
    }
    return copy;
}

static void hold(struct owners *owners, struct page page)
{
    owners_hold(owners, page.owner);
    owners_hold(owners, page.copied_from);
}

static void drop(struct owners *owners, struct page page)
{
    if (page.owner)
        owners_drop(owners, page.owner);
    if (page.copied_from)
        owners_drop(owners, page.copied_from);
}

static void leave_block(struct owners *owners, struct page_block *block)
{
    if (--block->tables)
        return;
    for (size_t i = 0; i < BLOCK_PAGES; i++)
        drop(owners, block->pages[i]);
    heap_free(HEAP_MAPS, block, sizeof *block);
}

void page_table_free(struct page_table *table)
{
    for (size_t i = 0; i < table->blocks.count; i++)
        leave_block(table->owners, ((struct numbered_block *)table_at(&table->blocks, i))->block);
    table_free(&table->blocks);
}

struct page page_table_get(const struct page_table *table, uint64_t number)
{
    const struct numbered_block *item =
        table_find(&table->blocks, &(uint64_t){number / BLOCK_PAGES});
    return item ? item->block->pages[number % BLOCK_PAGES] : (struct page){0};
}

static void set_in(struct owners *owners, struct numbered_block *item, size_t at, struct page page)
{
    if (!item->block || item->block->tables > 1) {
        struct page_block *own = heap_alloc_zeroed(HEAP_MAPS, sizeof *own);
        own->tables = 1;
        own->owned = item->block ? item->block->owned : 0;
        for (size_t i = 0; item->block && i < BLOCK_PAGES; i++)
            hold(owners, own->pages[i] = item->block->pages[i]);
        if (item->block)
            leave_block(owners, item->block);
        item->block = own;
    }
    struct page *old = &item->block->pages[at];
    item->block->owned += (uint32_t)(page.owner != 0) - (old->owner != 0);
    hold(owners, page);
    drop(owners, *old);
    *old = page;
}

void page_table_set(struct page_table *table, uint64_t number, struct page page)
{
    set_in(table->owners, table_put(&table->blocks, &(uint64_t){number / BLOCK_PAGES}),
           number % BLOCK_PAGES, page);
}

struct change {
    uint64_t first, count;
    page_changer *change;
    void *context;
};

static void change_block(struct page_table *table, struct numbered_block *item,
                         const struct change *change)
{
    uint64_t base = item->number * BLOCK_PAGES;
    uint64_t end = MIN(add_saturating(change->first, change->count), base + BLOCK_PAGES);
    for (uint64_t number = MAX(change->first, base); number < end; number++) {
        struct page old = item->block->pages[number - base];
        struct page new = old.owner ? change->change(number, old, change->context) : old;
        if (memcmp(&old, &new, sizeof old) != 0)
            set_in(table->owners, item, number - base, new);
    }
    if (!item->block->owned) {
        leave_block(table->owners, item->block);
        table_remove(&table->blocks, item);
    }
}

void page_table_change(struct page_table *table, uint64_t first, uint64_t count,
                       page_changer *change, void *context)
{
    const struct change whole = {first, count, change, context};
    if (count / BLOCK_PAGES > table->blocks.count) {
        for (size_t i = table->blocks.count; i-- > 0;)
            change_block(table, table_at(&table->blocks, i), &whole);
        return;
    }
    for (uint64_t number = first / BLOCK_PAGES; number * BLOCK_PAGES < first + count; number++) {
        struct numbered_block *item = table_find(&table->blocks, &number);
        if (item)
            change_block(table, item, &whole);
    }
}

#include "holders/tree_census.h"

#define RAM_FILES "(RAM files, written or already there)"
#define UNSEEN "(no owner)"

uint64_t tree_census_footprint(const struct residents *residents, const struct footprint *reading)
{
    uint64_t bytes = footprint_total(reading);
    array_for_each(const struct resident_process, process, &residents->processes)
        bytes -= MIN(bytes, footprint_total(&process->probes.footprint));
    return bytes;
}

/* A file may have lost pages unseen, as by a truncation. Its owners then share what is left. */
static double add_file(struct census *census, const struct page_table *pages, double file_bytes,
                       double page_bytes)
{
    double owned = 0;
    for (size_t i = 0; i < pages->blocks.count; i++)
        owned += ((const struct numbered_block *)table_at(&pages->blocks, i))->block->owned;
    double each = MIN(page_bytes, file_bytes / MAX(owned, 1));
    for (size_t i = 0; i < pages->blocks.count; i++) {
        const struct numbered_block *item = table_at(&pages->blocks, i);
        for (const struct page *page = item->block->pages; page < item->block->pages + BLOCK_PAGES;
             page++) {
            if (!page->owner)
                continue;
            census_add(census, HOLDER_PAGES, page->owner, (struct held){each});
            first_touches_add(&census->touches, page->owner, 0, each);
        }
    }
    return each * owned;
}

/* Bytes that have no stack in either view. */
static void add_label(struct census *census, enum holder_kind kind, const char *label, double bytes)
{
    if (bytes < 1)
        return;
    census_add_label(census, kind, label, (struct held){bytes});
    first_touches_add(&census->touches, owners_label(census->owners, label), 0, bytes);
}

static void add_ram_files(struct census *census, const struct page_profiler *pages, double bytes)
{
    for (size_t i = 0; pages && i < pages->spaces.files.count; i++) {
        const struct file_pages *file = table_at(&pages->spaces.files, i);
        bytes -= add_file(census, &file->pages,
                          (double)ram_files_bytes_of(&pages->gauge->files, file->key),
                          (double)pages->spaces.page_bytes);
    }
    add_label(census, HOLDER_PAGES, RAM_FILES, bytes);
}

struct census *tree_census_take(const struct census_sources *sources, struct owners *owners,
                                struct residents *residents, const struct footprint *reading)
{
    struct census *census = census_new(owners);
    double tables = (double)reading->parts[PART_PAGE_TABLES];
    census->footprint_bytes = tree_census_footprint(residents, reading);
    if (sources->pages)
        page_profiler_catch_up(sources->pages);
    residents_read_pages(residents, sources->pages ? &sources->pages->spaces : NULL);
    array_for_each(const struct resident_process, process, &residents->processes) {
        process_census_add(census, sources, residents, process);
        tables -= (double)process->probes.footprint.parts[PART_PAGE_TABLES];
    }
    add_ram_files(census, sources->pages, (double)reading->parts[PART_SHMEM]);
    add_label(census, HOLDER_KERNEL, "(page tables)", tables);
    add_label(census, HOLDER_KERNEL, "(buffers and stacks)", (double)reading->parts[PART_KERNEL]);
    add_label(census, HOLDER_PAGES, "(locked files)", (double)reading->parts[PART_LOCKED]);
    census_add_label(census, HOLDER_PAGES, UNSEEN,
                     (struct held){(double)census->footprint_bytes - census_total(census)});
    return census;
}

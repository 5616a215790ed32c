#include "pages/page_census.h"

#include "base/clock.h"
#include "process/pagemap.h"

#include <math.h>

/* Which pages of one block, of one owner and epoch, a family has been charged for. */
struct counted {
    uint64_t block;
    uint32_t family, owner;
    uint64_t epoch;
    uint64_t bits[BLOCK_PAGES / 64];
};

struct count {
    struct page_census census;
    struct address_spaces *spaces;
    struct table counted;
    struct data_ranges data;
    /* Of the process at hand. */
    const struct address_space *space;
    struct pagemap pagemap;
    uint64_t data_block; /* of which `has_data` is known */
    bool has_data;
    double lazy_pages, lazy_weight;
    struct owned_bytes *latest; /* neighbours mostly have one owner */
};

static struct owned_bytes *row_of(struct count *count, uint32_t owner)
{
    if (count->latest && count->latest->owner == owner)
        return count->latest;
    size_t known = count->census.owned.count;
    count->latest = table_put(&count->census.owned, &(uint64_t){owner});
    if (count->census.owned.count > known)
        owners_hold(&count->spaces->owners, owner);
    return count->latest;
}

static bool is_first_sharer(struct count *count, uint64_t number, struct page page)
{
    struct counted *counted =
        table_put(&count->counted, &(struct counted){number / BLOCK_PAGES, count->space->family,
                                                     page.owner, page.epoch});
    uint64_t *word = &counted->bits[number % BLOCK_PAGES / 64], bit = (uint64_t)1 << number % 64;
    bool is_first = !(*word & bit);
    *word |= bit;
    return is_first;
}

static bool block_has_data(struct count *count, uint64_t block)
{
    if (block == count->data_block)
        return count->has_data;
    uint64_t size = count->spaces->page_bytes * BLOCK_PAGES;
    count->data_block = block;
    count->has_data = false;
    array_for_each(const struct data_range, range, &count->data.list)
        count->has_data |= range->start < (block + 1) * size && block * size < range->end;
    return count->has_data;
}

static void note_data(struct count *count, uint64_t number, struct page page)
{
    uint64_t size = count->spaces->page_bytes,
             touched = number * size + page.place * size / PAGE_PLACES;
    array_for_each(const struct data_range, range, &count->data.list) {
        if ((number + 1) * size > range->start && number * size < range->end) {
            uint64_t place =
                range->place + MIN(MAX(touched, range->start), range->end - 1) - range->start;
            ((struct placed_bytes *)table_put(&count->census.places, &place))->bytes += size;
            return;
        }
    }
}

static struct page count_page(uint64_t number, struct page page, void *context)
{
    struct count *count = context;
    uint64_t entry = pagemap_entry(&count->pagemap, number);
    if (!pagemap_is_anonymous(entry))
        return page.is_released ? (struct page){0} : page;
    bool is_shared = !pagemap_is_private(entry);
    /* Without a fork since its fault, only the zero page is shared. */
    if (is_shared && page.epoch == count->space->epoch)
        return page;
    if ((is_shared || entry & PAGE_IS_SWAPPED) && !is_first_sharer(count, number, page))
        return page;
    double bytes = (double)count->spaces->page_bytes * (page.is_lazy ? count->lazy_weight : 1);
    row_of(count, page.owner)->bytes += bytes;
    if (page.filler && address_space_has_relative(count->space, number, page, false)) {
        row_of(count, page.owner)->copied_by += bytes;
        row_of(count, page.filler)->copied_from += bytes;
    }
    if (block_has_data(count, number / BLOCK_PAGES))
        note_data(count, number, page);
    return page;
}

static struct page count_lazy(uint64_t number, struct page page, void *context)
{
    struct count *count = context;
    count->lazy_pages += page.is_lazy && pagemap_is_private(pagemap_entry(&count->pagemap, number));
    return page;
}

static void count_member(struct count *count, struct programs *programs,
                         const struct member *member, uint64_t lazy_bytes)
{
    struct address_space *space = address_spaces_get(count->spaces, member->pid);
    count->space = space;
    count->lazy_pages = 0;
    count->data_block = UINT64_MAX;
    programs_find_data(programs, member->pid, &count->data);
    if (pagemap_open(&count->pagemap, member->live_thread)) {
        /* The kernel says how many lazily freed pages are still unused, but not which. */
        if (lazy_bytes)
            page_table_change(&space->pages, 0, UINT64_MAX, count_lazy, count);
        double unused = (double)lazy_bytes / (double)count->spaces->page_bytes;
        count->lazy_weight = 1 - MIN(unused / MAX(count->lazy_pages, 1), 1);
        page_table_change(&space->pages, 0, UINT64_MAX, count_page, count);
    }
    pagemap_close(&count->pagemap);
}

/* A file may have lost pages unseen, as by a truncation. Its owners then share what is left. */
static void count_file(struct count *count, const struct page_table *pages, uint64_t file_bytes)
{
    double owned = 0;
    for (size_t i = 0; i < pages->blocks.count; i++)
        owned += ((const struct numbered_block *)table_at(&pages->blocks, i))->block->owned;
    double each = MIN((double)count->spaces->page_bytes, (double)file_bytes / MAX(owned, 1));
    for (size_t i = 0; i < pages->blocks.count; i++) {
        const struct numbered_block *item = table_at(&pages->blocks, i);
        for (size_t at = 0; at < BLOCK_PAGES; at++)
            if (item->block->pages[at].owner)
                row_of(count, item->block->pages[at].owner)->bytes += each;
    }
    count->census.shared_bytes += each * owned;
}

struct page_census page_census_take(struct address_spaces *spaces, struct programs *programs,
                                    const struct gauge *gauge, const struct footprint *footprint)
{
    struct count count = {{TABLE_OF(HEAP_ANALYSIS, struct owned_bytes, bytes),
                           TABLE_OF(HEAP_ANALYSIS, struct placed_bytes, bytes), *footprint,
                           .seconds = clock_seconds() - gauge->tree->started},
                          spaces,
                          TABLE_OF(HEAP_ANALYSIS, struct counted, bits)};
    tree_for_each(member, gauge->tree) {
        if (!member->shares_parents_memory)
            count_member(&count, programs, member, gauge_process(gauge, member)->walked.lazy_bytes);
    }
    for (size_t i = 0; i < spaces->files.count; i++) {
        const struct file_pages *file = table_at(&spaces->files, i);
        count_file(&count, &file->pages, ram_files_bytes_of(&gauge->files, file->key));
    }
    table_free(&count.counted);
    array_free(HEAP_ANALYSIS, &count.data.list);
    return count.census;
}

void page_census_free(struct page_census *census, struct owners *owners)
{
    for (size_t i = 0; i < census->owned.count; i++)
        owners_drop(owners, (uint32_t)((struct owned_bytes *)table_at(&census->owned, i))->owner);
    table_free(&census->owned);
    table_free(&census->places);
}

static uint64_t *add_owner(struct raw_profile *profile, const struct owners *owners,
                           uint64_t number)
{
    const struct owner *owner = owners->list.items[number];
    return raw_profile_add_stack(profile, owner->root, owner->frames, owner->depth);
}

/* Takes up to `most` bytes from the rest, for a row of that name. */
static void add_row(struct raw_profile *profile, const char *name, uint64_t most, uint64_t *rest)
{
    uint64_t bytes = MIN(most, *rest);
    if (bytes)
        raw_profile_add_rest(profile, name, bytes);
    *rest -= bytes;
}

void page_census_write(const struct page_census *census, const struct owners *owners,
                       struct unseen unseen, struct raw_profile *profile)
{
    for (size_t i = 0; i < census->owned.count; i++) {
        const struct owned_bytes *row = table_at(&census->owned, i);
        uint64_t *amounts = add_owner(profile, owners, row->owner);
        amounts[INUSE_SPACE] = (uint64_t)round(row->bytes);
        amounts[COPIED_BY] = (uint64_t)round(row->copied_by);
        amounts[COPIED_FROM] = (uint64_t)round(row->copied_from);
    }
    for (size_t i = 0; i < census->places.count; i++)
        *array_push(HEAP_ANALYSIS, &profile->places) =
            *(const struct placed_bytes *)table_at(&census->places, i);
    const uint64_t *parts = census->footprint.parts;
    raw_profile_add_rest(profile, "(page tables)", parts[PART_PAGE_TABLES]);
    uint64_t whole = footprint_total(&census->footprint);
    uint64_t rest = whole - MIN(whole, raw_profile_total(profile));
    add_row(profile, EARLIER_PAGES, unseen.earlier_bytes, &rest);
    add_row(profile, "(events that were lost)", unseen.lost_bytes, &rest);
    add_row(profile, "(RAM files, written or already there)",
            parts[PART_SHMEM] - MIN(parts[PART_SHMEM], (uint64_t)round(census->shared_bytes)),
            &rest);
    add_row(profile, "(no owner)", rest, &rest);
}

void page_census_write_growth(const struct page_census *census, const struct page_census *earlier,
                              const struct owners *owners, struct raw_profile *profile)
{
    for (size_t i = 0; i < census->owned.count; i++) {
        const struct owned_bytes *now = table_at(&census->owned, i),
                                 *then = table_find(&earlier->owned, &now->owner);
        double gained = round(now->bytes - (then ? then->bytes : 0));
        if (gained > 0)
            add_owner(profile, owners, now->owner)[INUSE_SPACE] = (uint64_t)gained;
    }
    profile->seconds = census->seconds - earlier->seconds;
}

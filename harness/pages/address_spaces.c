#include "pages/address_spaces.h"

#include "process/pagemap.h"

#include <unistd.h>

#define EPOCH_MASK 0x3ffffU

struct process_space {
    int64_t pid;
    struct address_space *space;
};

void address_spaces_init(struct address_spaces *spaces, struct owners *owners)
{
    *spaces = (struct address_spaces){owners, TABLE_OF(HEAP_MAPS, struct process_space, space),
                                      TABLE_OF(HEAP_MAPS, struct file_pages, pages),
                                      .page_bytes = (uint64_t)getpagesize()};
}

static void drop_file(struct address_spaces *spaces, struct file_pages *file)
{
    page_table_free(&file->pages);
    table_remove(&spaces->files, file);
}

void address_spaces_free(struct address_spaces *spaces)
{
    while (spaces->by_pid.count)
        address_spaces_drop(spaces,
                            (pid_t)((struct process_space *)table_at(&spaces->by_pid, 0))->pid);
    while (spaces->files.count)
        drop_file(spaces, table_at(&spaces->files, 0));
    table_free(&spaces->by_pid);
    table_free(&spaces->files);
}

static uint32_t new_epoch(struct address_spaces *spaces)
{
    return ++spaces->epochs & EPOCH_MASK;
}

struct address_space *address_spaces_get(struct address_spaces *spaces, pid_t pid)
{
    struct process_space *process = table_put(&spaces->by_pid, &(int64_t){pid});
    if (!process->space) {
        struct address_space *space = process->space = heap_new(HEAP_MAPS, struct address_space);
        uint32_t epoch = new_epoch(spaces);
        *space = (struct address_space){page_table_new(spaces->owners), space, space, epoch, 1};
    }
    return process->space;
}

void address_spaces_drop(struct address_spaces *spaces, pid_t pid)
{
    struct process_space *process = table_find(&spaces->by_pid, &(int64_t){pid});
    if (!process)
        return;
    struct address_space *space = process->space;
    table_remove(&spaces->by_pid, process);
    if (--space->processes)
        return;
    space->next->previous = space->previous;
    space->previous->next = space->next;
    page_table_free(&space->pages);
    heap_free(HEAP_MAPS, space, sizeof *space);
}

struct pruning {
    const struct address_space *space;
    struct pagemap pagemap;
};

static struct page prune(uint64_t number, struct page page, void *context)
{
    struct pruning *pruning = context;
    if (page.is_released || page.epoch == pruning->space->epoch) {
        uint64_t entry = pagemap_entry(&pruning->pagemap, number);
        if (!pagemap_is_anonymous(entry) || (page.is_released && pagemap_is_private(entry)))
            return (struct page){0};
        page.is_released = !pagemap_is_private(entry);
    }
    if (pruning->space->next == pruning->space)
        page.copied_from = 0; /* what it was copied from is gone */
    return page;
}

void address_spaces_prepare_fork(struct address_spaces *spaces, pid_t pid, pid_t tid)
{
    struct address_space *space = address_spaces_get(spaces, pid);
    struct pruning pruning = {space};
    if (pagemap_open(&pruning.pagemap, tid))
        page_table_change(&space->pages, 0, UINT64_MAX, prune, &pruning);
    pagemap_close(&pruning.pagemap);
}

void address_spaces_fork(struct address_spaces *spaces, pid_t parent, pid_t child, bool shares)
{
    address_spaces_drop(spaces, child);
    struct address_space *old = address_spaces_get(spaces, parent), *new = old;
    if (shares) {
        old->processes++;
    } else {
        new = heap_new(HEAP_MAPS, struct address_space);
        /* Its parent is the first relative to be asked, and the likeliest to have its pages. */
        *new = (struct address_space){page_table_copy(&old->pages), old, old->previous,
                                      new_epoch(spaces), 1};
        new->previous->next = old->previous = new;
        old->epoch = new_epoch(spaces);
    }
    ((struct process_space *)table_put(&spaces->by_pid, &(int64_t){child}))->space = new;
}

bool address_space_has_relative(const struct address_space *space, uint64_t number,
                                struct page page, bool is_same)
{
    for (const struct address_space *other = space->next; other != space; other = other->next) {
        struct page theirs = page_table_get(&other->pages, number);
        if (page_is_in_use(theirs) && pages_are_one(theirs, page) == is_same)
            return true;
    }
    return false;
}

static uint64_t first_page(const struct address_spaces *spaces, struct span span)
{
    return span.start / spaces->page_bytes;
}

static uint64_t end_page(const struct address_spaces *spaces, struct span span)
{
    return span.length ? (add_saturating(span.start, span.length) - 1) / spaces->page_bytes + 1
                       : first_page(spaces, span);
}

static struct page_table *pages_of_file(struct address_spaces *spaces, struct file_key key)
{
    struct file_pages *file = table_put(&spaces->files, &key);
    if (!file->pages.owners)
        file->pages = page_table_new(spaces->owners);
    return &file->pages;
}

void address_spaces_fill_file(struct address_spaces *spaces, struct file_key key, struct span span,
                              uint32_t owner)
{
    struct page_table *pages = pages_of_file(spaces, key);
    for (uint64_t number = first_page(spaces, span); number < end_page(spaces, span); number++)
        if (!page_table_get(pages, number).owner)
            page_table_set(pages, number, (struct page){owner});
}

/* The part of the file that the span covers in that mapping. It may be empty. */
static struct span in_file(const struct ram_mapping *mapping, struct span span)
{
    uint64_t start = MAX(span.start, mapping->start),
             end = MIN(add_saturating(span.start, span.length), mapping->end);
    return start < end ? (struct span){start - mapping->start + mapping->offset, end - start}
                       : (struct span){0};
}

static void touch_page(struct address_space *space, uint64_t number, struct page new,
                       bool has_faulted)
{
    struct page old = page_table_get(&space->pages, number);
    bool is_inherited = page_is_in_use(old) && old.epoch != space->epoch;
    if (is_inherited && address_space_has_relative(space, number, old, true)) {
        new.copied_from = old.copied_from ? old.copied_from : old.owner;
    } else if (is_inherited && !old.is_lazy) { /* its last user only regains the right to write */
        new = old;
        new.epoch = space->epoch &EPOCH_MASK;
    } else if (page_is_in_use(old) && !has_faulted) {
        return;
    }
    page_table_set(&space->pages, number, new);
}

void address_spaces_touch(struct address_spaces *spaces, const struct toucher *toucher,
                          struct span span)
{
    struct address_space *space = address_spaces_get(spaces, toucher->pid);
    struct page new = {toucher->owner, 0, space->epoch & EPOCH_MASK,
                       (span.start % spaces->page_bytes * PAGE_PLACES / spaces->page_bytes) &
                           0xfff};
    for (uint64_t number = first_page(spaces, span); number < end_page(spaces, span); number++) {
        touch_page(space, number, new, toucher->has_faulted);
        new.place = 0;
    }
    for (size_t i = 0; toucher->files && i < toucher->files->list.count; i++) {
        const struct ram_mapping *mapping = &toucher->files->list.items[i];
        if (in_file(mapping, span).length)
            address_spaces_fill_file(spaces, mapping->key, in_file(mapping, span), toucher->owner);
    }
}

bool address_spaces_owns(struct address_spaces *spaces, pid_t pid, struct span span)
{
    const struct address_space *space = address_spaces_get(spaces, pid);
    for (uint64_t number = first_page(spaces, span); number < end_page(spaces, span); number++) {
        struct page page = page_table_get(&space->pages, number);
        if (!page_is_in_use(page) || page.epoch != space->epoch)
            return false;
    }
    return true;
}

static void change(struct address_spaces *spaces, struct page_table *pages, struct span span,
                   page_changer *changer, void *context)
{
    uint64_t first = round_up(span.start, spaces->page_bytes) / spaces->page_bytes;
    if (first < end_page(spaces, span))
        page_table_change(pages, first, end_page(spaces, span) - first, changer, context);
}

static struct page release(uint64_t number, struct page page, void *is_lazy)
{
    (void)number;
    page.is_lazy = *(const bool *)is_lazy;
    page.is_released |= !page.is_lazy;
    return page;
}

void address_spaces_release(struct address_spaces *spaces, pid_t pid, struct span span,
                            bool is_lazy)
{
    change(spaces, &address_spaces_get(spaces, pid)->pages, span, release, &is_lazy);
}

static struct page forget(uint64_t number, struct page page, void *context)
{
    (void)number, (void)page, (void)context;
    return (struct page){0};
}

void address_spaces_punch(struct address_spaces *spaces, const struct ram_mappings *files,
                          struct span span)
{
    array_for_each(const struct ram_mapping, mapping, &files->list) {
        if (in_file(mapping, span).length)
            change(spaces, pages_of_file(spaces, mapping->key), in_file(mapping, span), forget,
                   NULL);
    }
}

struct moving {
    struct page_table *into;
    uint64_t distance;
};

static struct page carry(uint64_t number, struct page page, void *context)
{
    const struct moving *moving = context;
    page_table_set(moving->into, number + moving->distance, page);
    return (struct page){0};
}

void address_spaces_move(struct address_spaces *spaces, pid_t pid, struct span span, uint64_t to)
{
    struct page_table *pages = &address_spaces_get(spaces, pid)->pages,
                      moved = page_table_new(spaces->owners);
    uint64_t distance = to / spaces->page_bytes - first_page(spaces, span);
    change(spaces, pages, span, carry, &(struct moving){&moved, distance});
    change(spaces, pages, (struct span){to, span.length}, forget, NULL);
    page_table_change(&moved, 0, UINT64_MAX, carry, &(struct moving){pages});
    page_table_free(&moved);
}

void address_spaces_sweep(struct address_spaces *spaces, const struct ram_files *files)
{
    for (size_t i = spaces->files.count; i-- > 0;) {
        struct file_pages *file = table_at(&spaces->files, i);
        if (!table_find(&files->files, &file->key))
            drop_file(spaces, file);
    }
}

#include "footprint/ram_files.h"

#include "base/file.h"
#include "process/pagemap.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define SEARCHED_BYTES_MAX (256 * GIB)

struct ram_file {
    struct file_key key;
    uint64_t holders;
    uint64_t bytes;
    bool is_excluded;
    char *path;           /* by which a mapped one can be reached, or NULL */
    ARRAY(uint64_t) seen; /* a bit for each page */
    uint64_t seen_pages;
};

struct device {
    uint64_t number;
    bool is_ram;
};

struct ram_files ram_files_new(void)
{
    struct ram_files files = {TABLE_OF(HEAP_ANALYSIS, struct ram_file, holders),
                              .devices = TABLE_OF(HEAP_ANALYSIS, struct device, is_ram)};
    /* Shared anonymous and SysV memory lie on the device that a memfd does. */
    struct stat status;
    int fd = memfd_create("", MFD_CLOEXEC);
    if (fstat(fd, &status) == 0)
        ((struct device *)table_put(&files.devices, &(uint64_t){status.st_dev}))->is_ram = true;
    file_close(fd);
    return files;
}

static void forget_file(struct ram_files *files, struct ram_file *file)
{
    files->bytes -= file->bytes;
    if (file->path)
        heap_free_text(HEAP_ANALYSIS, file->path);
    array_free(HEAP_ANALYSIS, &file->seen);
    table_remove(&files->files, file);
}

void ram_files_free(struct ram_files *files)
{
    while (files->files.count)
        forget_file(files, table_at(&files->files, 0));
    table_free(&files->files);
    table_free(&files->devices);
}

void ram_files_exclude(struct ram_files *files, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return;
    struct ram_file *file =
        table_put(&files->files, &(struct file_key){status.st_dev, status.st_ino});
    file->is_excluded = true;
    file->holders++;
}

/* `path` names something on the device, if it still exists. */
static bool is_ram_device(struct ram_files *files, uint64_t number, const char *path)
{
    const struct device *known = table_find(&files->devices, &number);
    struct statfs system;
    if (known || statfs(path, &system) != 0)
        return known && known->is_ram;
    return ((struct device *)table_put(&files->devices, &number))->is_ram =
               system.f_type == TMPFS_MAGIC || system.f_type == HUGETLBFS_MAGIC ||
               system.f_type == RAMFS_MAGIC;
}

static bool is_counted(const struct ram_files *files, struct file_key key)
{
    const struct ram_file *file = table_find(&files->files, &key);
    return !file || !file->is_excluded;
}

static bool identify(struct ram_files *files, pid_t tid, int fd, struct file_key *key)
{
    struct short_text path = proc_descriptor_path(tid, fd);
    struct stat status;
    if (stat(path.text, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *key = (struct file_key){status.st_dev, status.st_ino};
    return is_ram_device(files, key->device, path.text) && is_counted(files, *key);
}

bool ram_files_has_descriptor(struct ram_files *files, pid_t tid, int fd)
{
    return identify(files, tid, fd, &(struct file_key){0});
}

uint64_t ram_files_bytes_of(const struct ram_files *files, struct file_key key)
{
    const struct ram_file *file = table_find(&files->files, &key);
    return file ? file->bytes : 0;
}

static struct ram_file *hold(struct ram_files *files, struct file_holdings *holdings,
                             struct holding_of_file holding)
{
    *array_push(HEAP_ANALYSIS, &holdings->list) = holding;
    struct ram_file *file = table_put(&files->files, &holding.key);
    file->holders++;
    return file;
}

struct file_holdings ram_files_inherit(struct ram_files *files, const struct file_holdings *parent)
{
    struct file_holdings child = {0};
    array_for_each(const struct holding_of_file, holding, &parent->list)
        hold(files, &child, *holding);
    return child;
}

void ram_files_drop(struct ram_files *files, struct file_holdings *holdings)
{
    array_for_each(const struct holding_of_file, holding, &holdings->list) {
        struct ram_file *file = table_find(&files->files, &holding->key);
        if (!--file->holders)
            forget_file(files, file);
    }
    array_free(HEAP_ANALYSIS, &holdings->list);
}

struct search {
    struct ram_files *files;
    struct file_holdings *found;
    pid_t tid;
};

static void find_mapped(const struct region *region, void *context)
{
    struct search *search = context;
    struct file_key key = {region->device, region->inode};
    if (*region->name != '/' || !is_counted(search->files, key))
        return;
    struct path path = path_of("/proc/%d/root%s", (int)search->tid, region->name);
    bool is_deleted = ends_with(region->name, " (deleted)");
    bool is_hugetlb =
        starts_with(region->name, "/anon_hugepage") || starts_with(region->name, "/SYSV");
    struct stat status;
    struct path witness = is_deleted ? path_parent(path.text) : path;
    if (!is_hugetlb && !table_find(&search->files->devices, &key.device) &&
        (stat(witness.text, &status) != 0 || status.st_dev != key.device))
        return;
    if (!is_hugetlb && !is_ram_device(search->files, key.device, witness.text))
        return;
    struct ram_file *file =
        hold(search->files, search->found,
             (struct holding_of_file){key, -1, region->start, region->end, region->offset});
    if (!file->path && !is_deleted)
        file->path = heap_copy_text(HEAP_ANALYSIS, region->name);
}

static void find_open(struct search *search)
{
    DIR *folder = opendir(path_of("/proc/%d/fd", (int)search->tid).text);
    struct holding_of_file holding = {0};
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        holding.fd = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && identify(search->files, search->tid, holding.fd, &holding.key))
            hold(search->files, search->found, holding);
    }
    if (folder)
        closedir(folder);
}

/* What is found again is held again before the old list lets go, and so is never forgotten. */
static void renew(struct ram_files *files, struct file_holdings *holdings, pid_t tid)
{
    struct file_holdings found = {0};
    struct search search = {files, &found, tid};
    array_for_each(const struct holding_of_file, holding, &holdings->list) {
        if (!(holding->fd < 0 ? holdings->maps_are_stale : holdings->descriptors_are_stale))
            hold(files, &found, *holding);
    }
    if (holdings->maps_are_stale)
        proc_regions(tid, false, find_mapped, &search);
    if (holdings->descriptors_are_stale)
        find_open(&search);
    ram_files_drop(files, holdings);
    found.seen_resident_bytes = UINT64_MAX;
    *holdings = found;
}

static void set_bytes(struct ram_files *files, struct ram_file *file, uint64_t bytes)
{
    files->bytes += bytes - file->bytes;
    file->bytes = bytes;
}

static bool ask_size(struct ram_files *files, struct ram_file *file, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || status.st_dev != file->key.device ||
        status.st_ino != file->key.inode)
        return false;
    set_bytes(files, file, (uint64_t)status.st_blocks * S_BLKSIZE);
    return true;
}

static void mark(struct ram_file *file, uint64_t page, bool is_there)
{
    while (is_there && file->seen.count <= page / 64)
        *array_push(HEAP_ANALYSIS, &file->seen) = 0;
    if (page / 64 >= file->seen.count || (file->seen.items[page / 64] >> page % 64 & 1) == is_there)
        return;
    file->seen.items[page / 64] ^= (uint64_t)1 << page % 64;
    file->seen_pages += is_there ? 1 : UINT64_MAX;
}

struct page_search {
    struct ram_file *file;
    uint64_t first_page; /* of the mapping, in the file */
    bool is_hugetlb;
};

static void mark_present(uint64_t position, uint64_t entry, void *context)
{
    const struct page_search *search = context;
    if (entry & PAGE_IS_OF_FILE || search->is_hugetlb)
        mark(search->file, search->first_page + position, true);
}

static void look_for_pages(struct ram_files *files, struct ram_file *file,
                           const struct holding_of_file *mapping, pid_t tid, bool is_hugetlb)
{
    uint64_t page = (uint64_t)getpagesize(), length = mapping->end - mapping->start;
    if (mapping->offset + length > SEARCHED_BYTES_MAX ||
        !pagemap_visit(tid, mapping->start, length, mark_present,
                       &(struct page_search){file, mapping->offset / page, is_hugetlb}))
        files->is_incomplete = true;
    set_bytes(files, file, MAX(file->bytes, file->seen_pages * page));
}

void ram_files_look(struct ram_files *files, struct file_holdings *holdings, pid_t tid,
                    const struct resident *resident)
{
    uint64_t resident_bytes = resident->shared_bytes + resident->hugetlb_bytes;
    holdings->maps_are_stale |=
        resident_bytes && !holdings->list.count && resident_bytes != holdings->seen_resident_bytes;
    if (holdings->maps_are_stale || holdings->descriptors_are_stale)
        renew(files, holdings, tid);
    array_for_each(const struct holding_of_file, holding, &holdings->list) {
        struct ram_file *file = table_find(&files->files, &holding->key);
        if (holding->fd >= 0)
            holdings->descriptors_are_stale |=
                !ask_size(files, file, proc_descriptor_path(tid, holding->fd).text);
        else if (!(file->path && ask_size(files, file, file->path)) && resident_bytes &&
                 resident_bytes != holdings->seen_resident_bytes)
            look_for_pages(files, file, holding, tid,
                           resident->hugetlb_bytes &&
                               !table_find(&files->devices, &file->key.device));
    }
    if (holdings->descriptors_are_stale)
        renew(files, holdings, tid);
    else
        holdings->seen_resident_bytes = resident_bytes;
}

void ram_files_punch(struct ram_files *files, const struct file_holdings *holdings, uint64_t start,
                     uint64_t length)
{
    uint64_t page = (uint64_t)getpagesize();
    array_for_each(const struct holding_of_file, mapping, &holdings->list) {
        struct ram_file *file = table_find(&files->files, &mapping->key);
        uint64_t before = file->seen_pages, end = MIN(add_saturating(start, length), mapping->end);
        for (uint64_t at = MAX(start, mapping->start); at < end && file->seen_pages; at += page)
            mark(file, (at - mapping->start + mapping->offset) / page, false);
        set_bytes(files, file, file->bytes - MIN(file->bytes, (before - file->seen_pages) * page));
    }
}

/*
 * A gauge on processes that exist only as files of /proc which a test has written. So every figure
 * is exact, and there can be swap, huge pages and hidden processes on a machine that has none.
 */
#pragma once

#include "base/clock.h"
#include "base/file.h"
#include "footprint/calls.h"
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define PAGE ((uint64_t)getpagesize())

/* The kernel gives no process such a number. */
enum {
    ROOT = 5000000,
    CHILD,
    OTHER
};

static struct staged_file {
    struct short_text path;
    int fd;
    unsigned readings;
} staged_files[64];

static struct usage usage;
static struct tree tree;
static struct footprint_record record;
static struct gauge gauge;

static inline struct staged_file *staged_at(const char *path)
{
    for (size_t i = 0; i < LENGTH(staged_files); i++)
        if (same_text(staged_files[i].path.text, path))
            return &staged_files[i];
    return NULL;
}

static inline struct staged_file *staged(pid_t pid, const char *name)
{
    struct staged_file *file = staged_at(proc_path(pid, name).text);
    if (!file) {
        file = staged_at("");
        *file = (struct staged_file){proc_path(pid, name), memfd_create("", 0)};
    }
    return file;
}

static inline void unstage_file(struct staged_file *file)
{
    if (*file->path.text)
        close(file->fd);
    *file = (struct staged_file){0};
}

static inline void unstage(pid_t pid, const char *name)
{
    unstage_file(staged(pid, name));
}

/* Its descriptor, for the new text. */
static inline int restage(pid_t pid, const char *name)
{
    unstage(pid, name);
    return staged(pid, name)->fd;
}

static inline struct short_text path_to_read(struct staged_file *file)
{
    file->readings++;
    return proc_descriptor_path(getpid(), file->fd);
}

/* These three take the place of the C library's. Nothing here creates a file. */
int staged_open(const char *path, int flags, ...) __asm__("open64");
FILE *staged_fopen(const char *path, const char *mode) __asm__("fopen64");
ssize_t staged_readlink(const char *path, char *target, size_t size) __asm__("readlink");

int staged_open(const char *path, int flags, ...)
{
    struct staged_file *file = *path ? staged_at(path) : NULL;
    return openat(AT_FDCWD, file ? path_to_read(file).text : path, flags, 0);
}

FILE *staged_fopen(const char *path, const char *mode)
{
    int fd = staged_open(path, O_RDONLY);
    return fd < 0 ? NULL : fdopen(fd, mode);
}

ssize_t staged_readlink(const char *path, char *target, size_t size)
{
    const struct staged_file *file = staged_at(path);
    if (!file)
        return readlinkat(AT_FDCWD, path, target, size);
    ssize_t length = pread(file->fd, target, size, 0);
    errno = EACCES; /* if it is empty */
    return length ? length : -1;
}

/* As a process that is not dumpable is. */
static inline void hide(pid_t pid)
{
    restage(pid, "exe");
    unstage(pid, "smaps_rollup");
}

static inline void put_size(int fd, const char *label, uint64_t bytes)
{
    dprintf(fd, "%s:\t%" PRIu64 " kB\n", label, bytes / KIB);
}

static inline void stage_counters(pid_t pid, struct resident now)
{
    int fd = restage(pid, "status");
    dprintf(fd, "Name:\t%s\nThreads:\t%" PRIu64 "\n", *now.name ? now.name : "app", now.threads);
    put_size(fd, "VmHWM", GIB);
    put_size(fd, "RssAnon", now.anonymous_bytes);
    put_size(fd, "RssFile", now.file_bytes);
    put_size(fd, "RssShmem", now.shared_bytes);
    put_size(fd, "HugetlbPages", now.hugetlb_bytes);
    put_size(fd, "VmPTE", now.page_table_bytes);
    put_size(fd, "VmSwap", now.swap_bytes);
    put_size(fd, "VmLck", now.locked_bytes);
}

static inline void stage_walk(pid_t pid, struct walked sums)
{
    int fd = restage(pid, "smaps_rollup");
    dprintf(fd, "1000-2000 ---p 00000000 00:00 0 [rollup]\n");
    put_size(fd, "Pss", sums.proportional.bytes);
    put_size(fd, "Pss_Anon", sums.proportional.anonymous_bytes);
    put_size(fd, "Anonymous", sums.proportional.anonymous_bytes);
    put_size(fd, "LazyFree", sums.lazy_bytes);
    put_size(fd, "SwapPss", sums.swap_bytes);
    put_size(fd, "Private_Dirty", sums.unshared_dirty_bytes);
    put_size(fd, "Private_Clean", sums.unshared_bytes - sums.unshared_dirty_bytes);
}

/* All that it has is anonymous, and its own. */
static inline void stage_private(pid_t pid, uint64_t bytes)
{
    stage_counters(pid, (struct resident){.anonymous_bytes = bytes});
    stage_walk(pid, (struct walked){
                        {bytes, bytes}, .unshared_bytes = bytes, .unshared_dirty_bytes = bytes});
}

/* In pages. */
struct staged_region {
    uint64_t first, count, offset, device, inode;
    const char *flags, *sizes; /* for smaps */
    bool is_shared;
};

static inline void stage_region(pid_t pid, struct staged_region region)
{
    struct path line = path_of(
        "%" PRIx64 "-%" PRIx64 " rw-%c %" PRIx64 " %x:%x %" PRIu64 " /file\n", region.first * PAGE,
        (region.first + region.count) * PAGE, region.is_shared ? 's' : 'p', region.offset * PAGE,
        major(region.device), minor(region.device), region.inode);
    dprintf(staged(pid, "maps")->fd, "%s", line.text);
    dprintf(staged(pid, "smaps")->fd, "%s%sVmFlags: rd %s \n", line.text,
            region.sizes ? region.sizes : "", region.flags ? region.flags : "wr");
}

static inline void stage_pages(pid_t pid, uint64_t first, uint64_t count, uint64_t entry)
{
    for (uint64_t i = first; i < first + count; i++)
        assert_int_equal(
            pwrite(staged(pid, "pagemap")->fd, &entry, sizeof entry, (off_t)(i * sizeof entry)),
            sizeof entry);
}

/* Each process goes by a thread that has outlived its leader, through which /proc says nothing. */
static inline pid_t leader_of(pid_t tid)
{
    return tid + ROOT;
}

static inline struct member *member_of(pid_t tid)
{
    return tree_find(&tree, leader_of(tid));
}

static inline struct gauged *gauged_of(pid_t pid)
{
    return gauge_process(&gauge, member_of(pid));
}

static inline void start_child(pid_t parent, pid_t pid, bool shares_memory)
{
    struct member *child = tree_add(&tree, leader_of(pid), member_of(parent), shares_memory);
    child->live_thread = pid;
    gauge_note_birth(&gauge, member_of(parent), child);
}

static inline void exec_in(pid_t pid, const char *program)
{
    gauge_note_departure(&gauge, member_of(pid));
    tree_exec(&tree, member_of(pid), program);
    gauge_note_exec(&gauge, member_of(pid));
}

static inline void end_process(pid_t pid)
{
    gauge_note_departure(&gauge, member_of(pid));
    tree_remove(&tree, member_of(pid));
}

static inline int set_up(void **state)
{
    (void)state;
    heap_restart();
    tree = tree_new(&usage);
    tree.started = clock_seconds();
    record = (struct footprint_record){0};
    gauge_init(&gauge, &tree, &record);
    start_child(0, ROOT, false);
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH(staged_files); i++)
        unstage_file(&staged_files[i]);
    gauge_free(&gauge);
    tree_free(&tree);
    usage_free(&usage);
    footprint_record_free(&record);
    assert_int_equal(heap_counts()->live_bytes, 0);
    return 0;
}

static inline void start_again(void)
{
    tear_down(NULL);
    set_up(NULL);
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

#include "footprint/ram_files.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/inotify.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Devices of our own. A segment's id is its inode, so the second also holds its IPC namespace. */
#define INVENTED_DEVICE ((uint64_t)1 << 63)
#define SEGMENT_DEVICE ((uint64_t)1 << 62)

/* An open file is asked for its size, which spares the program an event for every write. */
#define EVENTS_WHILE_OPEN (IN_CLOSE | IN_DELETE_SELF | IN_ATTRIB)
#define EVENTS_WHILE_CLOSED (IN_MODIFY | IN_DELETE_SELF)

enum {
    SPARE_DESCRIPTORS = 64, /* that handles leave for everything else */
    LOOKUP_TRIES = 100
};

struct ram_file {
    struct file_key key;
    uint64_t mappings;
    int handle, watch;                  /* or -1 */
    char *path;                         /* where it was when the handle was given up, or NULL */
    pid_t holder;                       /* a task that was last seen to have it, */
    int holder_fd;                      /* and where */
    uint64_t size_bytes, foreign_bytes; /* the second is the part that the tree did not add */
    struct page_set seen;
    uint64_t bytes; /* that count */
    bool is_excluded, is_nameless;
    bool has_writer, was_closed; /* since it was last adopted */
    bool is_modified;            /* since it was closed and last measured */
    bool is_lost;                /* it has changed since it was closed, and has moved */
};

struct watch {
    int number;
    struct file_key key;
};

struct ram_files ram_files_new(void)
{
    struct ram_files files = {
        TABLE_OF(HEAP_ANALYSIS, struct ram_file, mappings),
        {HEAP_ANALYSIS, sizeof(int), sizeof(struct watch)},
        {HEAP_ANALYSIS, sizeof(struct file_key), sizeof(struct file_key)},
        ram_devices_new(),
        .events = -1,
    };
    clock_gettime(CLOCK_REALTIME, &files.started);
    return files;
}

static struct ram_file *find(const struct ram_files *files, struct file_key key)
{
    return table_find(&files->files, &key);
}

static struct ram_file *put(struct ram_files *files, struct file_key key)
{
    struct ram_file *file = find(files, key);
    if (!file) {
        file = table_put(&files->files, &key);
        *file = (struct ram_file){key, .handle = -1, .watch = -1, .seen = page_set_new()};
    }
    return file;
}

static void remove_key(struct table *table, const void *key)
{
    void *item = table_find(table, key);
    if (item)
        table_remove(table, item);
}

static void set_path(struct ram_file *file, const char *path)
{
    if (file->path)
        heap_free_text(HEAP_ANALYSIS, file->path);
    file->path = path ? heap_copy_text(HEAP_ANALYSIS, path) : NULL;
}

static void list_if_changing(struct ram_files *files, const struct ram_file *file)
{
    if (file->handle >= 0 || file->is_nameless || file->is_modified)
        table_put(&files->changing, &file->key);
    else
        remove_key(&files->changing, &file->key);
}

static void set_nameless(struct ram_files *files, struct ram_file *file, bool is_nameless)
{
    files->nameless_files += (uint64_t)(is_nameless - file->is_nameless);
    file->is_nameless = is_nameless;
    list_if_changing(files, file);
}

static void set_handle(struct ram_files *files, struct ram_file *file, int handle)
{
    file_close(file->handle);
    file->handle = handle;
    list_if_changing(files, file);
}

static void forget(struct ram_files *files, struct ram_file *file)
{
    files->bytes -= file->bytes;
    file->is_modified = false;
    set_nameless(files, file, false);
    set_handle(files, file, -1);
    set_path(file, NULL);
    page_set_free(&file->seen);
    remove_key(&files->by_watch, &file->watch);
    table_remove(&files->files, file);
}

void ram_files_free(struct ram_files *files)
{
    while (files->files.count)
        forget(files, table_at(&files->files, files->files.count - 1));
    file_close(files->events);
    table_free(&files->files);
    table_free(&files->by_watch);
    table_free(&files->changing);
    ram_devices_free(&files->devices);
}

void ram_files_exclude(struct ram_files *files, int fd)
{
    struct descriptor own;
    if (descriptor_read_own(fd, &own))
        put(files, (struct file_key){own.device, own.inode})->is_excluded = true;
}

static bool is_excluded(const struct ram_files *files, struct file_key key)
{
    const struct ram_file *file = find(files, key);
    return file && file->is_excluded;
}

bool ram_files_include(struct ram_files *files, pid_t tid, const struct descriptor *descriptor)
{
    return S_ISREG(descriptor->mode) &&
           ram_devices_include(&files->devices, tid, descriptor->device) &&
           !is_excluded(files, (struct file_key){descriptor->device, descriptor->inode});
}

bool ram_files_has_descriptor(struct ram_files *files, pid_t tid, int fd)
{
    struct descriptor descriptor;
    return descriptor_read(tid, fd, &descriptor) && ram_files_include(files, tid, &descriptor);
}

uint64_t ram_files_bytes_of(const struct ram_files *files, struct file_key key)
{
    const struct ram_file *file = find(files, key);
    return file ? file->bytes : 0;
}

static void recount(struct ram_files *files, struct ram_file *file)
{
    uint64_t seen = file->seen.count * (uint64_t)getpagesize();
    uint64_t bytes = MAX(file->size_bytes - file->foreign_bytes, seen);
    files->bytes += bytes - file->bytes;
    file->bytes = bytes;
}

static void forget_pages(struct ram_files *files, struct ram_file *file)
{
    files->removals += file->seen.count > 0;
    page_set_free(&file->seen);
}

static void take_size(struct ram_files *files, struct ram_file *file,
                      const struct descriptor *found)
{
    if (found->bytes < file->size_bytes)
        forget_pages(files, file);
    file->size_bytes = found->bytes;
    file->foreign_bytes = MIN(file->foreign_bytes, found->bytes);
    file->is_lost = file->is_modified = false;
    set_nameless(files, file, found->is_nameless);
    recount(files, file);
}

static bool is_of(const struct descriptor *descriptor, const struct ram_file *file)
{
    return descriptor->device == file->key.device && descriptor->inode == file->key.inode;
}

/* False if the handle is of another file. */
static bool measure_through(struct ram_files *files, struct ram_file *file, int handle)
{
    struct descriptor found;
    if (!descriptor_read_own(handle, &found) || !is_of(&found, file))
        return false;
    take_size(files, file, &found);
    return true;
}

static bool is_with_holder(const struct ram_file *file, struct descriptor *found)
{
    return file->holder && descriptor_read(file->holder, file->holder_fd, found) &&
           is_of(found, file);
}

static void measure_through_holder(struct ram_files *files, struct ram_file *file)
{
    struct descriptor found;
    if (is_with_holder(file, &found))
        take_size(files, file, &found);
    else
        files->wants_descriptors = true;
}

/*
 * The name is looked up only in the kernel's cache, which has all of a RAM file's. EAGAIN means
 * that it is not there, or that a mount changed meanwhile, anywhere on the machine.
 */
static int open_cached(const char *path)
{
    struct open_how how = {O_PATH | O_CLOEXEC, .resolve = RESOLVE_CACHED | RESOLVE_NO_SYMLINKS};
    int handle, tries = LOOKUP_TRIES;
    do
        handle = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    while (handle < 0 && errno == EAGAIN && --tries);
    return handle;
}

static void measure_by_path(struct ram_files *files, struct ram_file *file)
{
    int handle = file->path ? open_cached(file->path) : -1;
    file->is_lost = !measure_through(files, file, handle);
    files->wants_descriptors |= file->is_lost;
    file_close(handle);
}

static bool watch(struct ram_files *files, struct ram_file *file, int handle, uint32_t events)
{
    if (files->events < 0)
        files->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int number =
        inotify_add_watch(files->events, proc_descriptor_path(getpid(), handle).text, events);
    if (number < 0)
        return false;
    file->watch = number;
    ((struct watch *)table_put(&files->by_watch, &number))->key = file->key;
    return true;
}

static void let_go_if_unused(struct ram_files *files, struct ram_file *file)
{
    if (file->handle < 0 || file->mappings || !(file->was_closed || file->is_nameless))
        return;
    watch(files, file, file->handle, file->is_nameless ? IN_DELETE_SELF : EVENTS_WHILE_CLOSED);
    measure_through(files, file, file->handle);
    set_path(file, file->is_nameless ? NULL : file_name_of_fd(file->handle).text);
    set_handle(files, file, -1);
}

static void take_event(struct ram_files *files, const struct inotify_event *event)
{
    const struct watch *watch = table_find(&files->by_watch, &event->wd);
    struct ram_file *file = watch ? find(files, watch->key) : NULL;
    files->is_incomplete |= (event->mask & IN_Q_OVERFLOW) != 0;
    if (!file)
        return;
    if (event->mask & IN_IGNORED) { /* it has been removed or unmounted */
        remove_key(&files->by_watch, &file->watch);
        file->watch = -1;
        if (file->is_nameless && file->bytes > files->largest_ended.bytes)
            files->largest_ended = (struct ended_file){file->bytes, file->holder};
        if (!file->mappings)
            forget(files, file);
    } else if (file->handle < 0) {
        file->is_modified |= (event->mask & IN_MODIFY) != 0;
        list_if_changing(files, file);
    } else if (event->mask & IN_ATTRIB) { /* it may have lost its name */
        measure_through(files, file, file->handle);
        let_go_if_unused(files, file);
    } else if (event->mask & (file->has_writer ? IN_CLOSE_WRITE : IN_CLOSE)) {
        file->was_closed = true;
        let_go_if_unused(files, file);
    }
}

void ram_files_settle(struct ram_files *files)
{
    /* The watch of a file gives no names, so all events are of one size. */
    struct inotify_event events[256];
    for (bool may_be_more = files->by_watch.count; may_be_more;) {
        ssize_t got = read(files->events, events, sizeof events);
        may_be_more = got == sizeof events;
        for (size_t i = 0; i < (size_t)MAX(got, 0) / sizeof *events; i++) {
            take_event(files, &events[i]);
            may_be_more |= events[i].mask != IN_MODIFY; /* to let go of a file may end it */
        }
    }
}

static bool is_new(const struct ram_files *files, const struct descriptor *descriptor)
{
    const struct timespec *born = &descriptor->born, *started = &files->started;
    return descriptor->is_nameless || born->tv_sec > started->tv_sec ||
           (born->tv_sec == started->tv_sec && born->tv_nsec >= started->tv_nsec);
}

static bool take_handle(struct ram_files *files, struct ram_file *file, pid_t tid,
                        const struct descriptor *descriptor)
{
    uint64_t limit = descriptors_raise_limit();
    int handle = descriptor_open_handle(tid, descriptor);
    if (handle < 0 && errno == ENOENT)
        return false;
    if (file->watch < 0 && !is_new(files, descriptor))
        file->size_bytes = file->foreign_bytes = descriptor->bytes;
    if (handle < 0 || (uint64_t)handle + SPARE_DESCRIPTORS > limit ||
        !watch(files, file, handle, EVENTS_WHILE_OPEN)) {
        files->is_incomplete = true;
        file_close(handle);
        return false;
    }
    set_handle(files, file, handle);
    /* If it was closed just before it was watched, no event will come. */
    struct descriptor still;
    file->was_closed = !is_with_holder(file, &still);
    file->has_writer = false;
    return true;
}

static void adopt(struct ram_files *files, pid_t tid, const struct descriptor *descriptor)
{
    ram_files_settle(files);
    struct ram_file *file = put(files, (struct file_key){descriptor->device, descriptor->inode});
    file->holder = tid;
    file->holder_fd = descriptor->fd;
    if (file->handle < 0 && file->watch >= 0 && descriptor->is_nameless && !file->mappings) {
        take_size(files, file, descriptor);
    } else if (file->handle >= 0 || take_handle(files, file, tid, descriptor)) {
        measure_through(files, file, file->handle);
        file->has_writer = file->has_writer || descriptor_is_writable(tid, descriptor->fd);
        let_go_if_unused(files, file);
    } else if (!file->mappings && file->watch < 0) {
        forget(files, file);
    }
}

bool ram_files_adopt(struct ram_files *files, pid_t tid, int fd, struct file_key *key)
{
    struct descriptor descriptor;
    if (!descriptor_read(tid, fd, &descriptor) || !ram_files_include(files, tid, &descriptor))
        return false;
    *key = (struct file_key){descriptor.device, descriptor.inode};
    adopt(files, tid, &descriptor);
    return true;
}

void ram_files_offer(struct ram_files *files, pid_t tid, const struct descriptor *descriptor)
{
    if (ram_files_include(files, tid, descriptor) &&
        (descriptor->is_nameless || descriptor_is_writable(tid, descriptor->fd)))
        adopt(files, tid, descriptor);
}

void ram_files_end_search(struct ram_files *files)
{
    ram_files_settle(files);
    for (size_t i = 0; files->wants_descriptors && i < files->files.count; i++)
        files->is_incomplete |= ((const struct ram_file *)table_at(&files->files, i))->is_lost;
    files->wants_descriptors = false;
}

struct file_key ram_files_invent_key(struct ram_files *files)
{
    return (struct file_key){INVENTED_DEVICE, ++files->serial};
}

static uint64_t segment_device_of(pid_t tid)
{
    return SEGMENT_DEVICE | proc_namespace(tid, "ipc");
}

bool ram_files_key_of(struct ram_files *files, pid_t tid, const struct region *region,
                      const struct file_key *earlier, struct file_key *key)
{
    /* These lie on a device that is mounted nowhere, which for huge pages is not the usual one. */
    bool is_segment = starts_with(region->name, "/SYSV");
    bool is_internal = is_segment || starts_with(region->name, "/anon_hugepage") ||
                       starts_with(region->name, "/memfd:");
    if (!region->device || major(region->device) ||
        !(is_internal || ram_devices_include(&files->devices, tid, region->device)))
        return false;
    *key = (struct file_key){region->device, region->inode};
    if (earlier &&
        (earlier->device == INVENTED_DEVICE ||
         (is_segment && earlier->device & SEGMENT_DEVICE && earlier->inode == key->inode)))
        *key = *earlier;
    else if (is_segment)
        key->device = segment_device_of(tid);
    return !is_excluded(files, *key);
}

/* A segment that the tree made outlasts its mappings, until it is removed. */
static bool is_lasting_segment(const struct ram_files *files, struct file_key key)
{
    struct shmid_ds status;
    return key.device & SEGMENT_DEVICE && key.device == segment_device_of(getpid()) &&
           shmctl((int)key.inode, IPC_STAT, &status) == 0 && !(status.shm_perm.mode & SHM_DEST) &&
           status.shm_ctime >= files->started.tv_sec - 1; /* the kernel's clock lags by a tick */
}

void ram_files_map(struct ram_files *files, struct file_key key)
{
    struct ram_file *file = put(files, key);
    struct descriptor found;
    if (!file->mappings++ && file->handle < 0 && is_with_holder(file, &found))
        take_handle(files, file, file->holder, &found);
}

void ram_files_unmap(struct ram_files *files, struct file_key key)
{
    struct ram_file *file = find(files, key);
    if (--file->mappings)
        return;
    if (file->watch >= 0) {
        forget_pages(files, file);
        recount(files, file);
        let_go_if_unused(files, file);
    } else if (is_lasting_segment(files, key)) {
        table_put(&files->changing, &key);
    } else {
        forget(files, file);
    }
}

bool ram_files_need_pages(const struct ram_files *files, struct file_key key)
{
    const struct ram_file *file = find(files, key);
    return file->handle < 0 || file->foreign_bytes;
}

void ram_files_see_page(struct ram_files *files, struct file_key key, uint64_t page)
{
    struct ram_file *file = find(files, key);
    page_set_add(&file->seen, page);
    recount(files, file);
}

void ram_files_remove_pages(struct ram_files *files, struct file_key key, uint64_t first,
                            uint64_t end)
{
    struct ram_file *file = find(files, key);
    files->removals++;
    page_set_remove(&file->seen, first, end);
    recount(files, file);
}

void ram_files_measure_one(struct ram_files *files, struct file_key key)
{
    struct ram_file *file = find(files, key);
    if (file && file->handle >= 0)
        measure_through(files, file, file->handle);
    else if (file && file->is_nameless)
        measure_through_holder(files, file);
    else if (file && file->is_modified)
        measure_by_path(files, file);
    else if (file && file->watch < 0 && !file->mappings && !is_lasting_segment(files, key))
        forget(files, file);
}

void ram_files_measure(struct ram_files *files)
{
    ram_files_settle(files);
    for (size_t i = files->changing.count; i-- > 0;)
        ram_files_measure_one(files, *(const struct file_key *)table_at(&files->changing, i));
}

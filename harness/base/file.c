#include "base/file.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int file_open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

void file_close(int fd)
{
    if (fd >= 0)
        close(fd);
}

ssize_t file_read_at(int fd, void *to, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)to + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(got, 0);
    }
    return (ssize_t)done;
}

ssize_t file_read_path(const char *path, void *to, size_t size)
{
    int fd = file_open_regular(path);
    ssize_t got = fd < 0 ? -1 : file_read_at(fd, to, size, 0);
    file_close(fd);
    return got;
}

bool file_starts_with(const char *path, const char *start)
{
    char head[64] = "";
    return file_read_path(path, head, sizeof head - 1) > 0 && starts_with(head, start);
}

bool file_mentions(const char *path, const char *mark)
{
    char head[4096] = "";
    file_read_path(path, head, sizeof head - 1);
    return strstr(head, mark);
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool file_make_folder(const char *path, struct error *error)
{
    char partial[PATH_MAX];
    if (!*path || !text_format(partial, sizeof partial, "%s/", path))
        return fail_input(error, "'%s' cannot name a folder", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(partial, 0777) != 0 && errno != EEXIST)
            return fail_input(error, "cannot create %s: %s", partial, strerror(errno));
        *slash = '/';
    }
    return access(partial, W_OK) == 0 ||
           fail_input(error, "cannot write in %s: %s", path, strerror(errno));
}

/* Uses system calls alone, because signal handlers clean up through it. */
static void remove_tree_at(int parent, const char *name)
{
    struct stat status;
    if (unlinkat(parent, name, 0) == 0 ||
        fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode))
        return;
    /* Some builds leave read-only folders, as Go's module cache does. */
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(parent, name, S_IRWXU, 0);
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[2048];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (!same_text(entry->d_name, ".") && !same_text(entry->d_name, ".."))
                remove_tree_at(folder, entry->d_name);
            at += entry->d_reclen;
        }
    }
    close(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void file_remove_tree(const char *path)
{
    remove_tree_at(AT_FDCWD, path);
}

bool file_is_same(const char *a, const char *b)
{
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

const char *file_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int file_open_scratch(struct error *error)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/mapbench.XXXXXX", file_temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    else
        error_set(error, ERROR_INPUT, "cannot create a file in %s: %s; set TMPDIR",
                  file_temporary_folder(), strerror(errno));
    return fd;
}

int file_open_in_memory(struct error *error)
{
    int fd = memfd_create("mapbench", MFD_CLOEXEC);
    if (fd < 0)
        error_set(error, ERROR_MEASUREMENT, "cannot create a file in memory: %s", strerror(errno));
    return fd;
}

struct path file_path_of_fd(int fd)
{
    return path_of("/proc/%d/fd/%d", (int)getpid(), fd);
}

bool file_make_rereadable(const char *path, struct path *name, struct error *error)
{
    struct stat status;
    int from = same_text(path, "-") ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0 || fstat(from, &status) != 0)
        return fail_input(error, "cannot read %s: %s", path, strerror(errno));
    bool must_copy = from == STDIN_FILENO || S_ISFIFO(status.st_mode) || S_ISDIR(status.st_mode);
    int copy = must_copy ? file_open_scratch(error) : -1;
    *name = must_copy ? file_path_of_fd(copy) : path_of("%s", path);
    char block[65536];
    ssize_t size = 0;
    while (copy >= 0 && (size = read(from, block, sizeof block)) > 0 &&
           file_write_all(copy, block, (size_t)size))
        ;
    if (size != 0)
        error_set(error, ERROR_INPUT, "cannot keep a copy of %s: %s", path, strerror(errno));
    if (from != STDIN_FILENO)
        close(from);
    return !must_copy || (copy >= 0 && size == 0);
}

struct path file_name_of_fd(int fd)
{
    struct path name;
    ssize_t length = readlink(path_of("/proc/self/fd/%d", fd).text, name.text, PATH_MAX);
    name.text[MAX(length, 0)] = '\0';
    return name;
}

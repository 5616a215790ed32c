/*
 * Files of /proc with a text that the test has written, for figures that no real process holds
 * still. It replaces open, fopen and stat in the one test program that includes it.
 */
#pragma once

#include "unit.h"

#include "base/file.h"
#include "process/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    IMAGINED = 1 << 23 /* past any real pid */
};

static struct written_file {
    struct short_text path;
    int fd;
    const char *next_text; /* that it has once it has been opened, or NULL */
} written_files[32];

/* An unused one if the path has none. */
static inline struct written_file *written_at(const char *path)
{
    struct written_file *file = written_files;
    while (*file->path.text && !same_text(file->path.text, path))
        file++;
    return file;
}

static inline struct written_file *write_file(const char *path, const void *bytes, size_t size)
{
    struct written_file *file = written_at(path);
    assert_true(file + 1 < written_files + LENGTH(written_files));
    if (*file->path.text)
        close(file->fd);
    *file = (struct written_file){.fd = memfd_create("written", MFD_CLOEXEC)};
    text_format(file->path.text, sizeof file->path.text, "%s", path);
    assert_true(file_write_all(file->fd, bytes, size));
    return file;
}

static inline struct written_file *write_proc(pid_t pid, const char *name, const char *text)
{
    return write_file(proc_path(pid, name).text, text, strlen(text));
}

/* A teardown. */
static inline int forget_written_files(void **state)
{
    (void)state;
    for (struct written_file *file = written_files; *file->path.text; file++)
        close(file->fd);
    memset(written_files, 0, sizeof written_files);
    return 0;
}

/* NOLINTBEGIN(misc-definitions-in-headers) */
int open(const char *path, int flags, ...)
{
    struct written_file *file = written_at(path);
    if (!*file->path.text)
        return openat(AT_FDCWD, path, flags, 0600);
    int fd = openat(AT_FDCWD, file_path_of_fd(file->fd).text, flags, 0600);
    if (file->next_text)
        write_file(path, file->next_text, strlen(file->next_text));
    return fd;
}

/* Only for reading. */
FILE *fopen(const char *path, const char *mode)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : fdopen(fd, mode);
}

int stat(const char *path, struct stat *status)
{
    const struct written_file *file = written_at(path);
    return *file->path.text ? fstat(file->fd, status) : fstatat(AT_FDCWD, path, status, 0);
}
/* NOLINTEND(misc-definitions-in-headers) */

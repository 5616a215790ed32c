/* Careful file access: nothing here blocks on a FIFO or takes a short transfer for a whole one. */
#pragma once

#include "base/error.h"
#include "base/path.h"

#include <sys/types.h>

/* Opens `path` for reading if it is a regular file, else returns -1. Devices are never opened. */
int file_open_regular(const char *path);

void file_close(int fd); /* accepts -1 */

/* These return the bytes read, which are fewer than `size` only at the end, or -1. */
ssize_t file_read_at(int fd, void *to, size_t size, uint64_t offset);
ssize_t file_read_path(const char *path, void *to, size_t size);

/* Whether it is a regular file that is not empty, and starts so. */
bool file_starts_with(const char *path, const char *start);

/* Whether the text of its first 4 KiB holds the mark. */
bool file_mentions(const char *path, const char *mark);

bool file_write_all(int fd, const void *bytes, size_t size);

/* Creates the folder and any missing parents. */
bool file_make_folder(const char *path, struct error *error);

/* Removes a folder with all that it holds, following no links. */
void file_remove_tree(const char *path);

/* Whether both exist, and are one file or folder. */
bool file_is_same(const char *a, const char *b);

/* $TMPDIR, or /tmp. */
const char *file_temporary_folder(void);

/* Opens a nameless file there, which disappears however the process ends; or returns -1. */
int file_open_scratch(struct error *error);

/* The same in memory, for what is small and must not depend on room in any file system. */
int file_open_in_memory(struct error *error);

/* A name for the file, or for a copy of it if it is a pipe or "-", standard input. */
bool file_make_rereadable(const char *path, struct path *name, struct error *error);

/* A name by which a child can open one of our descriptors. */
struct path file_path_of_fd(int fd);

/* The name that an open file has now; empty if that is unknown. */
struct path file_name_of_fd(int fd);

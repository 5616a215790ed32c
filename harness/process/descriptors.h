/*
 * The descriptors of any process. Only what the kernel has cached is asked for: a file system may
 * be served by the measured program, which cannot answer while it waits for us.
 */
#pragma once

#include "base/util.h"

#include <sys/types.h>
#include <time.h>

struct descriptor {
    int fd;
    mode_t mode;
    uint64_t device, inode;
    uint64_t bytes;       /* that the file takes up */
    struct timespec born; /* zero if the file system does not say */
    bool is_nameless, is_dev_zero;
};

bool descriptor_read(pid_t tid, int fd, struct descriptor *descriptor);
bool descriptor_read_own(int fd, struct descriptor *descriptor);

static inline bool descriptor_is_same(const struct descriptor *a, const struct descriptor *b)
{
    return a->device == b->device && a->inode == b->inode;
}

bool descriptor_is_writable(pid_t tid, int fd);

/* An O_PATH descriptor of ours, or -1. With ENOENT, the task's is no longer of that file. */
int descriptor_open_handle(pid_t tid, const struct descriptor *descriptor);

typedef void descriptor_visitor(const struct descriptor *descriptor, void *context);

/* False if they are hidden from us, as those of a process that is not dumpable are. */
bool descriptors_can_be_read(pid_t tid);

void descriptors_visit(pid_t tid, descriptor_visitor *visit, void *context);

/* Lets us have as many as the system allows, and returns that number. */
uint64_t descriptors_raise_limit(void);

/* For a child, which is to start with the limit that we were given. */
void descriptors_restore_limit(void);

/*
 * What waits in a tree's sockets and pipes. It falls at every read, so it can only be sampled. No
 * descriptor is copied: while a copy lived, epoll would still report one that had been closed.
 */
#pragma once

#include "base/table.h"
#include "process/descriptors.h"

struct queues {
    struct table sockets, pipes; /* by inode */
    uint64_t pipe_device, pipe_bytes;
    uint64_t own_network, latest_network;
    pid_t latest_task;
};

struct queues queues_new(void);
void queues_free(struct queues *queues);

/* It may be of any kind, and may have been added through another process. */
void queues_add(struct queues *queues, pid_t tid, const struct descriptor *descriptor);

struct queued {
    uint64_t bytes;
    uint64_t unread_sockets; /* the kernel would not tell us of these */
};

/* Of those that were added since the last time. */
struct queued queues_take(struct queues *queues);

/*
 * What waits in a tree's sockets and pipes. It falls at every read, so it can only be sampled. No
 * descriptor is copied: while a copy lived, epoll would still report one that had been closed.
 */
#pragma once

#include "base/table.h"
#include "process/descriptors.h"

struct queues {
    struct table holders;        /* the sockets and pipes of each process, at its latest search */
    struct table sockets, pipes; /* by inode, during a sample */
    uint64_t pipe_device, own_network;
    bool has_resized_pipe; /* for the gauge to set */
};

struct queues queues_new(void);
void queues_free(struct queues *queues);

/*
 * Lists a process's sockets and pipes anew, and shows `visit` its other descriptors. Only it can
 * change them, so nothing is done unless it has run since the last time.
 */
void queues_search(struct queues *queues, pid_t pid, pid_t live_thread, descriptor_visitor *visit,
                   void *context);

struct queued {
    uint64_t bytes;
    uint64_t unread_sockets; /* the kernel would not tell us of these */
};

/*
 * Of the processes that were given to queues_search since the last time. Pipes are left out if all
 * of them together cannot hold more than is negligible.
 */
struct queued queues_take(struct queues *queues, uint64_t negligible_bytes);

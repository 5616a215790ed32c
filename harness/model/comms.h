/* Task names, each stored once and freed with its last user. */
#pragma once

#include "base/hash.h"
#include "base/table.h"

struct comm {
    struct digest digest;
    size_t refs;
    char text[];
};

struct comms {
    struct table by_digest;
};

struct comms comms_new(void);

/* Every comm must have been released. */
void comms_free(struct comms *comms);

struct comm *comms_get(struct comms *comms, const char *text);

/* Both accept NULL. */
struct comm *comm_retain(struct comm *comm);
void comms_release(struct comms *comms, struct comm *comm);

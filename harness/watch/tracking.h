/* What a watcher keeps up to date: the tree, its gauge and its observers, always in step. */
#pragma once

#include "watch/observers.h"
#include "watch/watched.h"

#include <sys/resource.h>

/* A later one covers an earlier. */
enum reading_need {
    READING_NONE,
    READING_BEFORE_RELEASE,
    READING_FOR_TIMELINE,
    READING_FINAL
};

struct tracking {
    const struct observers *observers;
    struct watched *seen;
    struct tree tree;
    struct gauge gauge;
    bool reads_footprint;
    pid_t root;
    uint64_t launcher_bytes; /* the RSS of the copy of mapbench that the root began as */
    enum reading_need need;
    struct reading reading; /* the latest */
    double reading_seconds; /* that it took */
};

/* Starts `seen` afresh. The tracking must not move. */
void tracking_init(struct tracking *tracking, const struct observers *observers,
                   struct watched *seen, bool reads_footprint);
void tracking_free(struct tracking *tracking);

/* `parent` is the member that it is a copy of, or 0. */
struct member *tracking_add(struct tracking *tracking, pid_t pid, pid_t parent, bool shares_memory);
void tracking_exec(struct tracking *tracking, struct member *member);
void tracking_remove(struct tracking *tracking, struct member *member);

/* Takes in the high-water mark that wait4 gave. */
void tracking_note_usage(struct tracking *tracking, struct member *member,
                         const struct rusage *usage);

static inline void tracking_need(struct tracking *tracking, enum reading_need need)
{
    tracking->need = MAX(tracking->need, need);
}

void tracking_tick(struct tracking *tracking);

/* Returns the observers who want the tree held still. It may be repeated once that is so. */
observer_set tracking_read(struct tracking *tracking, bool is_task_held);

/* Ends the need. */
void tracking_finish_reading(struct tracking *tracking, observer_set askers);

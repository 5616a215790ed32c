/*
 * The names that samples were taken under. As in perf report, a thread's first name also
 * replaces the placeholder on its earlier samples, so a name is final only at the end.
 */
#pragma once

#include "base/names.h"
#include "replay/replay.h"

struct comm_log {
    struct table entries;
    struct names *names;
    uint32_t latest;
};

struct comm_log comm_log_new(struct names *names);
void comm_log_free(struct comm_log *log);

/* Takes every COMM event. */
void comm_log_rename(struct comm_log *log, const struct thread *thread);

/* The entry for a sample that this thread takes now. */
uint32_t comm_log_entry(struct comm_log *log, const struct thread *thread);

/* An id in `names`. */
uint32_t comm_log_name(const struct comm_log *log, uint32_t entry);

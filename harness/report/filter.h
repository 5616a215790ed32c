/* Which samples a report shows, and what it tells apart. */
#pragma once

#include "base/words.h"
#include "model/dsos.h"
#include "model/threads.h"

#define UNKNOWN_NAME "[unknown]"

enum sort_key {
    SORT_COMM,
    SORT_PID,
    SORT_TID,
    SORT_DSO,
    SORT_SYM,
    SORT_CPU,
    SORT_SRCLINE,
    SORT_KEYS
};

struct task_ids {
    ARRAY(int32_t) list;
};

/* An empty list lets everything through. All zero is no filter. */
struct filter {
    struct words comms, symbols;
    struct words dsos; /* short names or paths */
    struct task_ids pids, tids;
    uint64_t from_ns, until_ns; /* the second may be 0; other samples do not even count in totals */
};

struct report_options {
    bool by[SORT_KEYS];
    struct filter filter;
};

struct event_total {
    uint64_t samples, period; /* before filtering */
};

/* One line of a report. Only the fields that it is sorted by mean anything. */
struct row {
    uint32_t attr;
    uint64_t samples, period;
    struct event_total inclusive; /* with its callees, if those were counted */
    const char *comm, *dso;
    int32_t pid, tid, cpu;
    enum cpumode mode;
    const char *symbol; /* NULL if there is only the address */
    uint64_t address;
    const char *source_line; /* NULL likewise */
};

void filter_free(struct filter *filter);

bool filter_passes_comm(const struct filter *filter, const char *comm);
bool filter_passes_dso(const struct filter *filter, const struct dso *dso);
bool filter_passes_symbol(const struct filter *filter, const char *symbol); /* which may be NULL */
bool filter_passes_task(const struct filter *filter, int32_t pid, int32_t tid);

static inline bool filter_passes_time(const struct filter *filter, uint64_t time_ns)
{
    return time_ns >= filter->from_ns && (!filter->until_ns || time_ns <= filter->until_ns);
}

static inline bool report_is_by_frame(const struct report_options *options)
{
    return options->by[SORT_SYM] || options->by[SORT_SRCLINE];
}

/* The events that a trace records (perf_event_attr), and so the layout of its records. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/table.h"
#include "trace/record.h"

struct attr {
    uint64_t sample_type, read_format, branch_sample_type, user_regs;
    uint32_t user_stack_size; /* of the copy that it asks for */
    uint64_t period;          /* for samples that carry none */
    bool sample_id_all, is_tracepoint;
    bool inherit; /* each thread has a counter of its own, under one id */
    /* Byte counts and offsets in a record's body; an offset of -1 means no such field. */
    int fixed_size, id_at, ip_at, task_at, time_at, address_at, cpu_at, period_at;
    /* The same for the trailer of records other than samples, with offsets from its end. */
    int trailer_size, trailer_time_back, trailer_id_back;
    char name[128];
    unsigned char *raw; /* as in the file */
    size_t raw_size;
};

/* One opened counter: an event on one CPU or thread. */
struct counter {
    uint64_t id;
    uint32_t attr;
};

struct attrs {
    ARRAY(struct attr) list;
    struct table counters;
};

struct attrs attrs_new(void);
void attrs_free(struct attrs *attrs);

/* Takes an attr of any size. Fails if its records could not be told from the others'. */
bool attrs_add(struct attrs *attrs, struct cursor raw, struct error *error);

/* Gives the newest attr the ids under the cursor. */
bool attrs_add_ids(struct attrs *attrs, struct cursor ids, struct error *error);

/* NULL for an unknown id. */
struct attr *attrs_find(const struct attrs *attrs, uint64_t id);

const struct attr *attrs_by_id_in(const struct attrs *attrs, const struct record *record);

/* The attr that lays out a kernel record; NULL for a sample that no event claims. */
static inline const struct attr *attrs_for(const struct attrs *attrs, const struct record *record)
{
    return attrs->list.count <= 1 ? attrs->list.items : attrs_by_id_in(attrs, record);
}

/* Whether they are one event on the two kinds of core of a hybrid CPU, or the same attr. */
bool attrs_are_twins(const struct attrs *attrs, size_t first, size_t second);

/* Whether a user means that event by `name`. perf adds modifiers of its own, such as :u. */
bool attrs_is_called(const struct attrs *attrs, size_t position, const char *name);

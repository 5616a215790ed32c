/*
 * Plain samples: those of a trace with one event and no variable fields, in our byte order. They
 * are nine records in ten of an ordinary trace and all alike, so they get a path of their own.
 */
#pragma once

#include "trace/event.h"

struct plain_layout {
    size_t size; /* of the record; 0 if the trace has no plain samples */
    size_t ip_at, task_at, time_at, period_at; /* in the record; `period_at` may be 0 for none */
    size_t cpu_at;                             /* or 0 */
    uint64_t period;                           /* for samples that carry none */
};

static inline struct plain_layout plain_layout_of(const struct attrs *attrs, bool swap)
{
    const struct attr *attr = attrs->list.items;
    if (swap || attrs->list.count != 1 ||
        attr->sample_type & (SAMPLE_VARIABLE_FIELDS | SAMPLE_ADDR) || attr->ip_at < 0 ||
        attr->task_at < 0 || attr->time_at < 0)
        return (struct plain_layout){0};
    const size_t body = RECORD_HEADER_SIZE;
    return (struct plain_layout){body + (size_t)attr->fixed_size,
                                 body + (size_t)attr->ip_at,
                                 body + (size_t)attr->task_at,
                                 body + (size_t)attr->time_at,
                                 attr->period_at < 0 ? 0 : body + (size_t)attr->period_at,
                                 attr->cpu_at < 0 ? 0 : body + (size_t)attr->cpu_at,
                                 attr->period};
}

static inline uint64_t plain_u64(const unsigned char *record, size_t at)
{
    uint64_t value;
    memcpy(&value, record + at, sizeof value);
    return value;
}

/* Samples of tid -1 do not count: perf gives that thread to whichever process comes first. */
static inline bool plain_is_next(const struct plain_layout *layout, const unsigned char *bytes,
                                 size_t left)
{
    if (!layout->size || left < layout->size)
        return false;
    struct record record = record_at(bytes, false);
    return record.type == RECORD_SAMPLE && record.size == layout->size &&
           plain_u64(bytes, layout->task_at) >> 32 != UINT32_MAX;
}

struct plain_sample {
    int32_t pid, tid, cpu;
    enum cpumode mode;
    uint64_t time_ns, ip, period;
};

static inline struct plain_sample plain_decode(const struct plain_layout *layout,
                                               const unsigned char *record)
{
    uint64_t task = plain_u64(record, layout->task_at);
    return (struct plain_sample){
        .pid = (int32_t)task,
        .tid = (int32_t)(task >> 32),
        .cpu = layout->cpu_at ? (int32_t)plain_u64(record, layout->cpu_at) : -1,
        .mode = (enum cpumode)(record_at(record, false).misc & MISC_CPUMODE),
        .time_ns = plain_u64(record, layout->time_at),
        .ip = plain_u64(record, layout->ip_at),
        .period = layout->period_at ? plain_u64(record, layout->period_at) : layout->period,
    };
}

/* Undecoded plain samples, one after another. */
struct plain_samples {
    struct plain_layout layout;
    const unsigned char *bytes;
    size_t count;
};

/*
 * Puts records in time order, ties in the order read.
 *
 * perf writes each CPU's buffer in one piece, so a trace is mostly sorted runs. The queue holds
 * runs, not records, and merges them. A run in a plain file is only remembered by its place, and
 * read again when its turn comes; any other run is kept in memory.
 */
#pragma once

#include "trace/plain.h"

struct run {
    uint64_t time_ns; /* of its first undelivered record */
    uint64_t serial;
    uint64_t barrier_ns; /* no later than its next record that is not a plain sample */
    union {
        uint64_t offset;      /* while fd >= 0 */
        unsigned char *bytes; /* otherwise */
    };
    int fd;
    uint16_t at, size;
};

struct queue {
    const struct attrs *attrs;
    bool swap;
    struct plain_layout plain;
    ARRAY(struct run) heap;
    struct run open; /* still growing; its size is 0 if there is none */
    uint64_t open_last_ns, serials;
    unsigned char *scratch; /* the open run's bytes, or a record of a run too many to load */
    uint64_t held_bytes;    /* in runs in memory */
    uint64_t records, bytes, newest_ns;
    struct run spent; /* holds the latest record popped */
};

void queue_free(struct queue *queue);

/* `fd` is a file that has the record at `offset`, or -1. Fails past LIMIT_QUEUE_BYTES. */
bool queue_push(struct queue *queue, const struct record *record, uint64_t time_ns, int fd,
                uint64_t offset, struct error *error);

/* Pushes the plain samples that directly follow the latest record, as far as they continue its
 * run. Returns their size. */
size_t queue_push_plain(struct queue *queue, const unsigned char *bytes, size_t size);

/*
 * The oldest record if it is no newer than `limit_ns`; it lasts until the next call. A `burst`
 * gets the plain samples after it in its run that need overtake only other plain samples.
 */
enum step queue_pop(struct queue *queue, uint64_t limit_ns, struct record *record,
                    struct cursor *burst, struct error *error);

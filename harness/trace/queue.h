/*
 * Puts records in time order, ties in the order read.
 *
 * perf writes each CPU's buffer in one piece, so a trace is mostly sorted runs. The queue holds
 * runs, not records, and merges them. A run in a plain file is only remembered by its place, and
 * read again when its turn comes; any other run is kept in memory.
 *
 * A queue can also let plain samples overtake each other, so that they leave by the hundred. Any
 * other record is a barrier that none may pass. A second heap holds each run's next barrier.
 */
#pragma once

#include "trace/plain.h"

struct run {
    uint64_t time_ns; /* of its first undelivered record */
    uint64_t serial;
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
    bool lets_samples_overtake;
    ARRAY(struct run) heap;
    ARRAY(uint64_t) barriers;
    struct run open; /* still growing; its size is 0 if there is none */
    uint64_t open_last_ns, open_barrier_ns, serials;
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

/* The oldest record if it is no newer than `limit_ns`. It lasts until the next pop of either kind.
 */
enum step queue_pop(struct queue *queue, uint64_t limit_ns, struct record *record,
                    struct error *error);

/* Plain samples of one run that are older than `limit_ns` and every barrier; possibly none. */
struct plain_samples queue_pop_plain(struct queue *queue, uint64_t limit_ns);

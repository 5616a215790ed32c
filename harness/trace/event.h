/* A decoded record. Its text and cursors borrow from the record. */
#pragma once

#include "base/build_id.h"
#include "trace/attrs.h"

enum event_kind {
    EVENT_OTHER, /* nothing that the model needs */
    EVENT_SAMPLE,
    EVENT_MMAP,
    EVENT_COMM,
    EVENT_FORK,
    EVENT_EXIT,
    EVENT_KSYMBOL,
    EVENT_BUILD_ID,
    EVENT_DEFERRED_CALLCHAIN,
    EVENT_LOST,
};

/* What DWARF unwinding starts from. */
struct user_state {
    uint64_t abi;
    struct cursor registers; /* a u64 for each in the attr's set */
    struct cursor stack;     /* from the stack pointer up */
    size_t at, size;         /* of all this in the record's body */
};

struct sample_event {
    uint32_t attr; /* position among the trace's attrs */
    int32_t cpu;   /* -1 if not recorded */
    uint64_t ip, period;
    uint64_t data_address;   /* or 0 */
    struct cursor callchain; /* u64 addresses and context markers, innermost first */
    struct cursor branches;  /* u64 from, to and flags */
    struct cursor readings;  /* u64 value and id of each counter read with the sample */
    uint32_t reading_id_at, reading_size; /* where the id lies in one reading, and its size */
    struct cursor raw;                    /* a tracepoint's fields */
    size_t callchain_at;                  /* in the record's body */
    bool has_user_stack;
    struct user_state user; /* set if the attr has either part */
};

/* What tells two files of one path apart: device, inode and generation, or a build-id. */
struct identity {
    uint64_t words[IDENTITY_SIZE / 8]; /* in the file's byte order; only ever compared */
};

struct mmap_event {
    uint64_t start, length, pgoff;
    uint32_t prot, flags;
    struct identity identity;
    struct build_id build_id; /* set if the identity is one */
    const char *path;
};

struct comm_event {
    const char *name;
    bool exec;
};

struct fork_event {
    int32_t parent_pid, parent_tid;
    bool flagged; /* FORK_EXEC: the child's own mmaps follow */
};

struct ksymbol_event {
    uint64_t start, length;
    const char *name;
    bool removed;
};

struct build_id_event {
    struct build_id id;
    const char *path;
};

/* The user part of the callchains of this thread's samples that ended in `cookie`. */
struct deferred_event {
    uint64_t cookie;
    struct cursor callchain;
};

struct event {
    enum event_kind kind;
    enum cpumode mode;
    int32_t pid, tid; /* -1 if not recorded */
    uint64_t time_ns; /* 0 if not recorded */
    union {
        struct sample_event sample;
        struct mmap_event mmap;
        struct comm_event comm;
        struct fork_event fork;
        struct ksymbol_event ksymbol;
        struct build_id_event build_id;
        struct deferred_event deferred;
        uint64_t lost;
    };
    struct record record; /* no bytes if the event comes from the file's header */
    size_t trailer_size;
};

/* Decodes `event->record`. False if that is too short for what it says that it holds. */
bool event_decode(struct event *event, const struct attrs *attrs);

/* The record's time, or 0, without decoding the rest. */
uint64_t event_time(const struct record *record, const struct attrs *attrs);

/* The same, but only for a sample that is sure to decode: a whole one with no variable fields. */
uint64_t event_plain_sample_time(const struct record *record, const struct attrs *attrs);

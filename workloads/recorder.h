/* Plays perf record's part for a made-up machine: per-CPU buffers, emptied in rounds. */
#pragma once

#include "trace/writer.h"

enum {
    RECORDER_CPUS = 4
};

struct task_id {
    int32_t pid, tid;
};

struct recorder {
    struct writer writer;
    struct draft draft;
    ARRAY(unsigned char) buffers[RECORDER_CPUS];
    size_t buffered;
    bool has_callchains;
    uint64_t time_ns; /* 0 until recorder_start_clock, as in the records that perf makes up */
    uint64_t forks, samples;
};

void recorder_open(struct recorder *recorder, FILE *file, bool pipe_mode, bool has_callchains);
void recorder_start_clock(struct recorder *recorder);
void recorder_close(struct recorder *recorder);

void record_fork(struct recorder *recorder, struct task_id parent, struct task_id child,
                 bool flagged);
void record_exit(struct recorder *recorder, struct task_id task);
void record_comm(struct recorder *recorder, struct task_id task, const char *name, bool exec);
void record_mmap(struct recorder *recorder, struct task_id task, enum cpumode mode,
                 const struct mmap_event *mmap);

/* `chain` is as the kernel gives it, with context markers. */
void record_sample(struct recorder *recorder, struct task_id task, enum cpumode mode, uint64_t ip,
                   const uint64_t *chain, size_t length);

/* Page faults as perf events: each with its address, registers and the top of its stack. */
#pragma once

#include "trace/event.h"

#include <sys/types.h>

enum {
    STACK_COPY_BYTES = 8192,
    FAULT_BYTES_MAX = STACK_COPY_BYTES + 512,
};

/* One for each CPU. */
struct ring {
    int fd;
    struct perf_event_mmap_page *control;
    uint64_t head, tail, next_ns;
};

/* All zero is closed. */
struct rings {
    struct attrs attrs;
    ARRAY(struct ring) list;
    ARRAY(int) events;
    size_t ring_bytes;
    uint64_t lost;
    bool was_full;
};

/* NULL if this process may count its own page faults; else what would allow it. */
const char *rings_obstacle(void);

/* Adds a task, and all that it starts from now on. One that has ended is no failure. */
bool rings_watch(struct rings *rings, pid_t tid, struct error *error);
void rings_close(struct rings *rings);

/* Visits all that has happened so far, in order. */
void rings_drain(struct rings *rings, void (*visit)(const struct event *event, void *context),
                 void *context);

/* Of the page that a fault left at its address. */
uint64_t fault_page_bytes(const struct event *event);

/* A stopped task's registers and stack, laid out as a fault has them. */
struct stopped_state {
    uint64_t registers[33];
    unsigned char stack[STACK_COPY_BYTES];
};

struct user_state stopped_state_read(struct stopped_state *state, pid_t tid);

/* Opens an event that overflows at every `period` faults of one task, or returns -1. */
int fault_counter_open(pid_t tid, uint64_t period);

/* One that overflows as each of its minor faults is over. */
int finished_fault_counter_open(pid_t tid);

/* Where its copy of the stack starts. */
uint64_t user_state_stack_pointer(const struct user_state *user);
